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

#define PAGE 4096ULL
#define TOP (1ULL << 32)
#define NEW_LINE 0

struct line {
	u64 word[SIM_LINE / 8];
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
	for (i = 0; i < SIM_LINE / 8; i++)
		dram_line(object, index)->word[i] = sim_mix(object->address + index * SIM_LINE + i);
}

/* Returns the bytes that this changed in DRAM. */
static struct sim_range write_back(struct sim_object *object, u64 index, bool to_the_byte)
{
	/* A copy, since other CPUs go on storing. */
	struct line line = *cpu_line(object, index);
	const u8 *now = (const u8 *)&line, *before = (const u8 *)dram_line(object, index);
	u32 from = 0, to = SIM_LINE;
	u64 sum = hash(&line);

	if (sum == object->lines[index])
		return (struct sim_range){ object, 0, 0 };
	object->lines[index] = sum;
	if (same(&line, dram_line(object, index)))
		return (struct sim_range){ object, 0, 0 };
	while (to_the_byte && now[from] == before[from])
		from++;
	while (to_the_byte && now[to - 1] == before[to - 1])
		to--;
	*dram_line(object, index) = line;
	return (struct sim_range){ object, index * SIM_LINE + from, to - from };
}

static u64 end_line(const struct sim_range *range)
{
	return range->object->lines && range->bytes
		       ? sim_div_up(range->offset + range->bytes, SIM_LINE)
		       : 0;
}

u8 *sim_memory_dram(const struct sim_range *range)
{
	u64 i, end = end_line(range);

	for (i = range->offset / SIM_LINE; i < end; i++)
		expose(range->object, i);
	return range->object->dram + range->offset;
}

void sim_memory_evict(const struct sim_range *range)
{
	u64 i, end = end_line(range);

	for (i = range->offset / SIM_LINE; i < end; i++)
		write_back(range->object, i, false);
}

struct sim_range sim_memory_evict_line(struct sim_object *object, u64 offset)
{
	return object->lines ? write_back(object, offset / SIM_LINE, true)
			     : (struct sim_range){ object, 0, 0 };
}

void sim_memory_refill(const struct sim_range *range)
{
	struct sim_object *object = range->object;
	u64 i, end = end_line(range);

	for (i = range->offset / SIM_LINE; i < end; i++) {
		expose(object, i);
		if (!same(cpu_line(object, i), dram_line(object, i)))
			*cpu_line(object, i) = *dram_line(object, i);
		object->lines[i] = hash(dram_line(object, i));
	}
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
	u64 lines = sim_div_up(args->size, SIM_LINE);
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
		object->dram = sim_host_alloc(lines * SIM_LINE);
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
