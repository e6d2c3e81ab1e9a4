// SPDX-License-Identifier: GPL-2.0-only
/*
 * Address spaces, and memory that is not coherent.
 *
 * The host's memory stands for a cache that holds every line for ever; the
 * device has its own copy. Stores cannot be seen as they happen, so each line
 * has a hash of what it held when it was last clean, and is dirty when it no
 * longer matches. A new line has none: it is dirty, over DRAM full of rubbish.
 */
#include "device.h"

#define LINE 64
#define PAGE 4096ULL
#define TOP (1ULL << 32)
#define NEW_LINE 0

struct line {
	u64 word[LINE / 8];
};

static u64 hash(const struct line *line)
{
	u64 sum = 0;
	u32 i;

	for (i = 0; i < SIM_COUNT(line->word); i++) {
		sum = (sum ^ line->word[i]) * 0x9e3779b97f4a7c15ULL;
		sum ^= sum >> 32;
	}
	return sum | 1;
}

static struct line *cpu_line(const struct sim_object *object, u64 index)
{
	return (struct line *)object->cpu + index;
}

static struct line *dram_line(const struct sim_object *object, u64 index)
{
	return (struct line *)object->dram + index;
}

static bool same(const struct line *a, const struct line *b)
{
	u64 difference = 0;
	u32 i;

	for (i = 0; i < SIM_COUNT(a->word); i++)
		difference |= a->word[i] ^ b->word[i];
	return !difference;
}

/* Rubbish is made only when somebody looks, so that untouched DRAM costs nothing. */
static void expose(const struct sim_object *object, u64 index)
{
	u32 i;

	if (object->lines[index] != NEW_LINE)
		return;
	for (i = 0; i < LINE / 8; i++)
		dram_line(object, index)->word[i] = sim_mix(object->address + index * LINE + i);
}

/* Whether the write-back of a line would change bytes that the NPU still needs. */
static bool disturbs(const struct sim *sim, struct sim_object *object, u64 index,
		     const struct line *line)
{
	const u8 *now = (const u8 *)line, *before = (const u8 *)dram_line(object, index);
	u32 from = 0, to = LINE;

	while (now[from] == before[from])
		from++;
	while (now[to - 1] == before[to - 1])
		to--;
	return sim_npu_uses(sim, &(struct sim_range){ object, index * LINE + from, to - from });
}

/* Returns whether that disturbed the job of @sim, which may be NULL. */
static bool write_back(const struct sim *sim, struct sim_object *object, u64 index)
{
	/* A copy, since other CPUs go on storing. */
	struct line line = *cpu_line(object, index);
	u64 sum = hash(&line);
	bool disturbed;

	if (sum == object->lines[index])
		return false;
	object->lines[index] = sum;
	if (same(&line, dram_line(object, index)))
		return false;
	disturbed = sim && disturbs(sim, object, index, &line);
	*dram_line(object, index) = line;
	return disturbed;
}

static u64 end_line(const struct sim_range *range)
{
	return range->object->lines && range->bytes ? sim_div_up(range->offset + range->bytes, LINE)
						    : 0;
}

static void clean(struct sim *sim, const struct sim_range *range)
{
	const struct sim *job = sim_npu_uses(sim, range) ? sim : NULL;
	u64 i, end = end_line(range);

	for (i = range->offset / LINE; i < end; i++) {
		if (!write_back(job, range->object, i))
			continue;
		sim_violation(sim, "address %#llx is rewritten under a running job",
			      range->object->address + i * LINE);
		job = NULL;
	}
}

/* Returns false if the range is not in the object. */
static bool begin_maintenance(struct sim *sim, const struct sim_range *range)
{
	u64 size = sim_div_up(range->object->size, LINE) * LINE;

	sim_catch_up(sim);
	if (range->offset > size || range->bytes > size - range->offset) {
		sim_violation(sim, "cache maintenance of %llu bytes at %llu in a buffer of %llu",
			      range->bytes, range->offset, size);
		return false;
	}
	sim->stats.cache_bytes += range->bytes;
	return true;
}

void sim_cache_clean(struct sim *sim, struct sim_object *object, u64 offset, u64 bytes)
{
	struct sim_range range = { object, offset, bytes };

	if (begin_maintenance(sim, &range))
		clean(sim, &range);
}

void sim_cache_invalidate(struct sim *sim, struct sim_object *object, u64 offset, u64 bytes)
{
	struct sim_range range = { object, offset, bytes };
	u64 i, end;

	if (!begin_maintenance(sim, &range))
		return;
	/* As in arm64's routine, a line that is only partly in the range is cleaned first. */
	if (bytes && offset % LINE)
		clean(sim, &(struct sim_range){ object, offset, 1 });
	if (bytes && (offset + bytes) % LINE)
		clean(sim, &(struct sim_range){ object, offset + bytes - 1, 1 });

	for (i = offset / LINE, end = end_line(&range); i < end; i++) {
		expose(object, i);
		if (!same(cpu_line(object, i), dram_line(object, i)))
			*cpu_line(object, i) = *dram_line(object, i);
		object->lines[i] = hash(dram_line(object, i));
	}
}

u64 sim_cache_bytes(const struct sim *sim)
{
	return sim->stats.cache_bytes;
}

u8 *sim_memory_dram(const struct sim_range *range)
{
	u64 i, end = end_line(range);

	for (i = range->offset / LINE; i < end; i++)
		expose(range->object, i);
	return range->object->dram + range->offset;
}

void sim_memory_evict(const struct sim_range *range)
{
	u64 i, end = end_line(range);

	for (i = range->offset / LINE; i < end; i++)
		write_back(NULL, range->object, i);
}

bool sim_memory_find(const struct sim *sim, u64 address, u64 bytes, struct sim_range *range)
{
	struct sim_object *object = sim->objects[sim->domain];

	while (object && object->address > address)
		object = object->next;
	if (!object || address + bytes > object->address + object->size)
		return false;
	*range = (struct sim_range){ object, address - object->address, bytes };
	return true;
}

struct sim_object *sim_memory_by_cookie(const struct sim *sim, u64 obj_addr)
{
	struct sim_object *object;
	u32 i;

	for (i = 0; i < SIM_DOMAINS; i++) {
		for (object = sim->objects[i]; object; object = object->next) {
			if ((uintptr_t)object == obj_addr)
				return object;
		}
	}
	return NULL;
}

/* The highest gap that fits. Returns the link to insert at, or NULL. */
static struct sim_object **place(struct sim *sim, struct sim_object *object)
{
	struct sim_object **link = &sim->objects[object->domain];
	u64 bottom = sim_max(TOP - sim->window, PAGE), top = TOP, align = PAGE;

	object->span = sim_div_up(object->size, PAGE) * PAGE;
	if (!(object->flags & SIM_MEM_EXACT_IOVA)) {
		while (align < object->span)
			align *= 2;
		if (object->span < 32 * PAGE)
			object->span = align;
	}
	for (; top >= bottom + object->span; link = &(*link)->next) {
		object->address = (top - object->span) & ~(align - 1);
		if (object->address < bottom)
			break;
		if (!*link || object->address >= (*link)->address + (*link)->span)
			return link;
		top = (*link)->address;
	}
	return NULL;
}

static void free_object(struct sim_object *object)
{
	if (object->dram != object->cpu)
		sim_host_free(object->dram);
	sim_host_free(object->lines);
	sim_host_free(object);
}

int sim_memory_map(struct sim *sim, struct sim_mem_create *args, void *memory,
		   struct sim_object **result)
{
	u64 lines = sim_div_up(args->size, LINE);
	struct sim_object *object, **link;

	if (args->size > sim->window)
		return -EFAULT;
	object = sim_host_alloc(sizeof(*object));
	if (!object)
		return -ENOMEM;
	object->domain = args->iommu_domain_id;
	object->flags = args->flags;
	object->size = args->size;
	object->cpu = memory;
	object->dram = memory;
	if (args->flags & SIM_MEM_CACHEABLE) {
		object->dram = sim_host_alloc(lines * LINE);
		object->lines = sim_host_alloc(lines * sizeof(*object->lines));
		if (!object->dram || !object->lines) {
			free_object(object);
			return -ENOMEM;
		}
	}
	link = place(sim, object);
	if (!link) {
		free_object(object);
		return -EFAULT;
	}
	object->next = *link;
	*link = object;
	sim->stats.objects++;
	sim->stats.mapped_bytes += object->span;

	/* Ordinary DMA mapping cleans; the path for exact addresses forgets to. */
	if (!(args->flags & SIM_MEM_EXACT_IOVA))
		sim_memory_evict(&(struct sim_range){ object, 0, object->size });
	args->dma_addr = object->address;
	args->obj_addr = (uintptr_t)object;
	*result = object;
	return 0;
}

void sim_memory_unmap(struct sim *sim, struct sim_object *object)
{
	struct sim_object **link = &sim->objects[object->domain];

	while (*link != object)
		link = &(*link)->next;
	*link = object->next;
	sim->stats.objects--;
	sim->stats.mapped_bytes -= object->span;
	free_object(object);
}
