// SPDX-License-Identifier: GPL-2.0-only
/*
 * A chain as the NPU runs it, in one address space: rknpu's task descriptors,
 * then each core's linked programs. No client can map or bind this memory.
 * Any image but the running job's can be evicted, and is made again when needed.
 */
#include <linux/mm.h>
#include <linux/overflow.h>
#include <linux/slab.h>

#include "ork_device.h"
#include "ork_image.h"
#include "ork_npu_program.h"
#include "ork_rknpu.h"

/* Both of the DPU's done bits: rknpu only recognises whole pairs. */
#define ORK_INT_DPU_DONE	0x300
#define ORK_INT_ALL		0x1ffff
/* No interrupt status looks like this. */
#define ORK_INT_MARK		0x4f520000

static u32 ork_image_stride(const struct ork_kchain *chain)
{
	return ork_form_stride(ork_chain_form(chain)) * sizeof(u64);
}

static size_t ork_image_lay_out(struct ork_image *image, const struct ork_kchain *chain)
{
	size_t size = chain->task_count * sizeof(struct rknpu_task);
	u32 core;

	for (core = 0; core < chain->cores; core++) {
		image->list[core] = ALIGN(size, ORK_LINE_BYTES);
		/* A job's first fetch runs four words past the program, into no-ops. */
		size = image->list[core] + chain->count[core] * ork_image_stride(chain) +
		       ORK_TRAILER_WORDS * sizeof(u64);
	}
	return size;
}

static void ork_image_write_list(struct ork_image *image, const struct ork_kchain *chain, u32 core)
{
	struct rknpu_task *descriptor = image->mem.cpu;
	const struct ork_ktask *task = &chain->tasks[chain->first[core]];
	u32 form = ork_chain_form(chain), stride = ork_image_stride(chain);
	u32 offset = image->list[core];
	u32 i;

	descriptor += chain->first[core];
	for (i = 0; i < chain->count[core]; i++, task++, offset += stride) {
		u32 address = image->mem.object->iova + offset;
		u64 *words = image->mem.cpu + offset;
		bool reuse = i && task->slot[DRM_ORK_WEIGHT] == task[-1].slot[DRM_ORK_WEIGHT] &&
			     ork_program_reuses(&task->program, &task[-1].program);

		ork_form_emit(&task->program, words);
		ork_program_link(form, words, reuse, task->last ? 0 : address + stride);
		descriptor[i] = (struct rknpu_task) {
			.enable_mask = ORK_ENABLE_MATMUL,
			.int_mask = ORK_INT_DPU_DONE,
			.int_clear = ORK_INT_ALL,
			/* The amounts that boards have run each form with. */
			.regcfg_amount = ork_form_get(form)->residue_words ? ork_form_stride(form) :
									     ORK_PROGRAM_WORDS,
			.regcmd_addr = address,
		};
	}
}

static void ork_image_destroy(struct ork_image *image)
{
	struct ork_space *room = &image->chain->odev->spaces[image->mem.space];

	WRITE_ONCE(room->programs, room->programs - image->mem.size);
	WRITE_ONCE(image->chain->images[image->mem.space], NULL);
	list_del(&image->node);
	ork_mem_fini(&image->mem);
	kvfree(image);
}

void ork_image_destroy_all(struct ork_kchain *chain)
{
	u32 space;

	for (space = 0; space < DRM_ORK_MAX_SPACES; space++) {
		if (chain->images[space])
			ork_image_destroy(chain->images[space]);
	}
}

static void ork_image_evict(struct ork_dev *odev, u32 space)
{
	ork_image_destroy(list_first_entry(&odev->images[space], struct ork_image, node));
	odev->stats.evictions++;
}

/* ork_mem_init(), at the cost of as many images as stand in its way, of whichever client. */
int ork_image_evict_for(struct ork_dev *odev, struct ork_mem *mem, u32 space, size_t size,
			enum ork_mem_use use)
{
	struct ork_space *room = &odev->spaces[space];
	int ret;

	if (!ork_space_could_fit(room, size, use == ORK_MEM_PROGRAMS))
		return -ENOSPC;
	while (!ork_space_fits(room, size))
		ork_image_evict(odev, space);
	ret = ork_mem_init(odev, mem, space, size, use);
	if (ret != -ENOSPC || !room->programs)
		return ret;

	/* The space is in fragments, or rknpu's other users have taken the rest. */
	while (room->programs)
		ork_image_evict(odev, space);
	return ork_mem_init(odev, mem, space, size, use);
}

/* Makes the chain's image for @space, unless it has one. */
int ork_image_prepare(struct ork_kchain *chain, u32 space, bool for_probe)
{
	struct ork_dev *odev = chain->odev;
	struct ork_image *image = chain->images[space];
	size_t size;
	u32 core;
	int ret;

	if (image) {
		list_move_tail(&image->node, &odev->images[space]);
		return 0;
	}
	image = kvzalloc(struct_size(image, base, chain->slot_count), GFP_KERNEL_ACCOUNT);
	if (!image)
		return -ENOMEM;
	size = PAGE_ALIGN(ork_image_lay_out(image, chain));
	if (for_probe)
		ret = ork_mem_init(odev, &image->mem, space, size, ORK_MEM_PROGRAMS);
	else
		ret = ork_image_evict_for(odev, &image->mem, space, size, ORK_MEM_PROGRAMS);
	if (ret) {
		kvfree(image);
		return ret;
	}
	for (core = 0; core < chain->cores; core++)
		ork_image_write_list(image, chain, core);
	ork_mem_clean(&image->mem, image->list[0], size - image->list[0]);
	image->chain = chain;
	list_add_tail(&image->node, &odev->images[space]);
	WRITE_ONCE(odev->spaces[space].programs, odev->spaces[space].programs + size);
	WRITE_ONCE(chain->images[space], image);
	return 0;
}

/* Only the CPU touches descriptors, so they need no cache maintenance. */
static u32 *ork_image_status(const struct ork_image *image, u32 list)
{
	struct rknpu_task *descriptors = image->mem.cpu;

	return &descriptors[image->chain->first[list] + image->chain->count[list] - 1].int_status;
}

/* rknpu overwrites one of these marks whenever it has started the lists, however that ends. */
void ork_image_mark(struct ork_image *image, u32 lists)
{
	u32 list;

	for (list = 0; list < image->chain->cores; list++) {
		if (lists & BIT(list))
			*ork_image_status(image, list) = ORK_INT_MARK;
	}
}

bool ork_image_is_marked(const struct ork_image *image, u32 lists)
{
	u32 list;

	for (list = 0; list < image->chain->cores; list++) {
		if (lists & BIT(list) && *ork_image_status(image, list) != ORK_INT_MARK)
			return false;
	}
	return true;
}

static u32 ork_binding_address(const struct ork_binding *binding)
{
	return binding->mem ? binding->mem->object->iova + binding->offset : 0;
}

static void ork_image_bind_task(struct ork_image *image, const struct ork_ktask *task, u32 offset,
				const struct ork_binding *bindings)
{
	u64 *words = image->mem.cpu + offset;
	u32 operand;

	for (operand = 0; operand < DRM_ORK_OPERANDS; operand++) {
		u32 slot = task->slot[operand], word = ork_operand_word(operand);
		u32 base = ork_binding_address(&bindings[slot]);

		if (base == image->base[slot])
			continue;
		words[word] = ork_write(ork_operand_reg(operand),
					base + task->program.offset[operand]);
		ork_mem_clean(&image->mem, offset + word * sizeof(*words), sizeof(*words));
	}
}

/* Rewrites the addresses that differ from the last job's. The NPU must be idle. */
void ork_image_bind(struct ork_image *image, const struct ork_binding *bindings)
{
	const struct ork_kchain *chain = image->chain;
	u32 stride = ork_image_stride(chain);
	u32 core, i;

	for (core = 0; core < chain->cores; core++) {
		for (i = 0; i < chain->count[core]; i++)
			ork_image_bind_task(image, &chain->tasks[chain->first[core] + i],
					    image->list[core] + i * stride, bindings);
	}
	for (i = 0; i < chain->slot_count; i++)
		image->base[i] = ork_binding_address(&bindings[i]);
}
