// SPDX-License-Identifier: GPL-2.0-only
/*
 * A chain: each core's checked programs, and the bytes that they need from
 * each slot. It holds no addresses, so any weight of its shape can use it.
 */
#include <linux/err.h>
#include <linux/minmax.h>
#include <linux/overflow.h>
#include <linux/sched.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/uaccess.h>

#include "ork_chain.h"
#include "ork_check.h"
#include "ork_device.h"
#include "ork_refusal.h"
#include "ork_vendor.h"

/* A shorter timeout can meet a late interrupt, which corrupts rknpu's counts. */
#define ORK_MIN_TIMEOUT_MS	1000

/* About a tenth of what one core has been measured at. */
#define ORK_SLOW_MACS_PER_MS	(1ULL << 25)
#define ORK_SLOW_BYTES_PER_MS	(1ULL << 20)

struct ork_output {
	u64 start;		/* slot << 40 | offset, so that one comparison orders both */
	u32 size;
	u32 task;
};

void ork_chain_blame(const struct ork_kchain *chain, u32 task, struct drm_ork_refusal *why)
{
	why->core = ork_chain_core(chain, task);
	why->task = task - chain->first[why->core];
}

void ork_chain_blame_operand(const struct ork_kchain *chain, u32 task,
			     enum drm_ork_operand operand, struct drm_ork_refusal *why)
{
	ork_chain_blame(chain, task, why);
	why->reg = ork_operand_reg(operand);
	why->slot = chain->tasks[task].slot[operand];
}

struct ork_kchain *ork_chain_alloc(struct ork_dev *odev, const u32 count[DRM_ORK_MAX_CORES])
{
	struct ork_kchain *chain;
	u32 core;

	chain = kvzalloc(struct_size(chain, tasks, count[0] + count[1] + count[2]),
			 GFP_KERNEL_ACCOUNT);
	if (!chain)
		return NULL;
	kref_init(&chain->ref);
	chain->odev = odev;
	for (core = 0; core < DRM_ORK_MAX_CORES && count[core]; core++) {
		chain->first[core] = chain->task_count;
		chain->count[core] = count[core];
		chain->task_count += count[core];
		chain->tasks[chain->task_count - 1].last = true;
	}
	chain->cores = core;
	return chain;
}

/* It must have no image. */
void ork_chain_free(struct ork_kchain *chain)
{
	kvfree(chain->slots);
	kvfree(chain);
}

static void ork_span_add(struct ork_span *span, u64 start, u64 end)
{
	span->start = span->end ? min(span->start, start) : start;
	span->end = max(span->end, end);
}

static int ork_chain_add_extent(struct ork_kchain *chain, u32 index, enum drm_ork_operand operand,
				struct drm_ork_refusal *why)
{
	const struct ork_ktask *task = &chain->tasks[index];
	struct ork_slot *slot = &chain->slots[task->slot[operand]];
	u64 start = task->program.offset[operand];
	u64 end = start + ork_form_extent(&task->program, operand);

	if (slot->touched.end && ork_slot_is_output(slot) != (operand == DRM_ORK_OUTPUT)) {
		ork_chain_blame_operand(chain, index, operand, why);
		return ork_refuse(why, DRM_ORK_REFUSED_SLOT_ROLE, 0, 0);
	}
	if (end > slot->touched.end) {
		slot->task = index;
		slot->operand = operand;
	}
	ork_span_add(&slot->touched, start, end);
	if (operand == DRM_ORK_ACTIVATION)
		ork_span_add(&slot->activations, start, end);
	return 0;
}

static int ork_output_compare(const void *left, const void *right)
{
	const struct ork_output *a = left, *b = right;

	if (a->start != b->start)
		return a->start < b->start ? -1 : 1;
	return (int)a->task - (int)b->task;
}

/* Where outputs overlap, one task's writes would vouch for another's. */
static int ork_chain_check_overlap(const struct ork_kchain *chain, struct drm_ork_refusal *why)
{
	struct ork_output *outputs;
	bool sorted = true;
	int ret = 0;
	u32 i;

	outputs = kvmalloc_array(chain->task_count, sizeof(*outputs), GFP_KERNEL_ACCOUNT);
	if (!outputs)
		return -ENOMEM;
	for (i = 0; i < chain->task_count; i++) {
		const struct ork_ktask *task = &chain->tasks[i];

		outputs[i].start = (u64)task->slot[DRM_ORK_OUTPUT] << 40 |
				   task->program.offset[DRM_ORK_OUTPUT];
		outputs[i].size = ork_form_extent(&task->program, DRM_ORK_OUTPUT);
		outputs[i].task = i;
		sorted &= !i || outputs[i - 1].start <= outputs[i].start;
	}
	if (!sorted)
		sort(outputs, chain->task_count, sizeof(*outputs), ork_output_compare, NULL);

	for (i = 1; i < chain->task_count && !ret; i++) {
		if (outputs[i].start < outputs[i - 1].start + outputs[i - 1].size) {
			ork_chain_blame_operand(chain, outputs[i].task, DRM_ORK_OUTPUT, why);
			ret = ork_refuse(why, DRM_ORK_REFUSED_OVERLAP, 0, 0);
		}
	}
	kvfree(outputs);
	return ret;
}

static void ork_chain_estimate(struct ork_kchain *chain)
{
	u64 macs = 0, bytes = 0;
	u32 i;

	chain->timeout_ms = ORK_MIN_TIMEOUT_MS;
	for (i = 0; i < chain->task_count; i++) {
		const struct ork_program *p = &chain->tasks[i].program;
		u32 output = ork_form_extent(p, DRM_ORK_OUTPUT);

		chain->output_bytes += output;
		macs += (u64)p->rows * ork_form_get(p->form)->row_factor * p->k * p->n;
		bytes += output + ork_form_extent(p, DRM_ORK_ACTIVATION) +
			 ork_form_extent(p, DRM_ORK_WEIGHT);
		if (!chain->tasks[i].last)
			continue;
		chain->timeout_ms = max_t(u64, chain->timeout_ms, macs / ORK_SLOW_MACS_PER_MS +
					  bytes / ORK_SLOW_BYTES_PER_MS);
		macs = 0;
		bytes = 0;
	}
}

/* Derives everything else from the tasks. */
int ork_chain_seal(struct ork_kchain *chain, struct drm_ork_refusal *why)
{
	u32 i, operand;
	int ret;

	for (i = 0; i < chain->task_count; i++) {
		for (operand = 0; operand < DRM_ORK_OPERANDS; operand++)
			chain->slot_count = max(chain->slot_count,
						chain->tasks[i].slot[operand] + 1U);
	}
	chain->slots = kvcalloc(chain->slot_count, sizeof(*chain->slots), GFP_KERNEL_ACCOUNT);
	if (!chain->slots)
		return -ENOMEM;

	for (i = 0; i < chain->task_count; i++) {
		for (operand = 0; operand < DRM_ORK_OPERANDS; operand++) {
			ret = ork_chain_add_extent(chain, i, operand, why);
			if (ret)
				return ret;
		}
	}
	ork_chain_estimate(chain);
	return ork_chain_check_overlap(chain, why);
}

/* rknpu needs cores 0 to n, with a task on each. */
static int ork_chain_check_counts(const struct ork_dev *odev, const u32 *count,
				  struct drm_ork_refusal *why)
{
	u32 core, cores = DRM_ORK_MAX_CORES, offered = READ_ONCE(odev->core_count);

	while (cores > 1 && !count[cores - 1])
		cores--;
	if (cores > offered)
		return ork_refuse(why, DRM_ORK_REFUSED_CORES, cores, offered);
	for (core = 0; core < cores; core++) {
		if (count[core] && count[core] <= ORK_MAX_TASKS)
			continue;
		why->core = core;
		if (!count[core])
			return ork_refuse(why, DRM_ORK_REFUSED_EMPTY_CORE, 0, 0);
		return ork_refuse(why, DRM_ORK_REFUSED_TASKS, count[core], ORK_MAX_TASKS);
	}
	return 0;
}

/* Each byte of the client's is read once, and only what it decodes to is kept. */
static int ork_chain_copy_task(struct ork_kchain *chain, u32 index, u64 *words,
			       struct drm_ork_chain_create *args)
{
	struct drm_ork_refusal *why = &args->refusal;
	struct ork_ktask *task = &chain->tasks[index];
	struct drm_ork_task from;
	u32 operand;
	int ret;

	ret = copy_struct_from_user(&from, sizeof(from),
				    u64_to_user_ptr(args->tasks + (u64)index * args->task_stride),
				    args->task_stride);
	if (ret)
		return ret;
	if (from.word_count != ORK_PROGRAM_WORDS)
		return ork_refuse(why, DRM_ORK_REFUSED_LENGTH, ORK_PROGRAM_WORDS, from.word_count);
	if (copy_from_user(words, u64_to_user_ptr(from.words), ORK_PROGRAM_WORDS * sizeof(*words)))
		return -EFAULT;
	if (!ork_check(words, &task->program, why))
		return -EINVAL;
	if (task->program.form != ork_chain_form(chain))
		return ork_refuse(why, DRM_ORK_REFUSED_MIXED_FORMS, 0, 0);

	for (operand = 0; operand < DRM_ORK_OPERANDS; operand++) {
		if (from.slots[operand] >= ORK_MAX_SLOTS) {
			why->slot = from.slots[operand];
			return ork_refuse(why, DRM_ORK_REFUSED_SLOTS, from.slots[operand] + 1ULL,
					  ORK_MAX_SLOTS);
		}
		task->slot[operand] = from.slots[operand];
	}
	return 0;
}

static int ork_chain_copy_tasks(struct ork_kchain *chain, struct drm_ork_chain_create *args)
{
	u64 *words = kmalloc_array(ORK_PROGRAM_WORDS, sizeof(*words), GFP_KERNEL);
	int ret = words ? 0 : -ENOMEM;
	u32 i;

	for (i = 0; i < chain->task_count && !ret; i++) {
		ret = ork_chain_copy_task(chain, i, words, args);
		if (ret)
			ork_chain_blame(chain, i, &args->refusal);
		cond_resched();
	}
	kfree(words);
	return ret;
}

struct ork_kchain *ork_chain_from_user(struct ork_dev *odev, struct drm_ork_chain_create *args)
{
	struct ork_kchain *chain;
	int ret;

	ret = ork_chain_check_counts(odev, args->task_count, &args->refusal);
	if (ret)
		return ERR_PTR(ret);
	chain = ork_chain_alloc(odev, args->task_count);
	if (!chain)
		return ERR_PTR(-ENOMEM);

	ret = ork_chain_copy_tasks(chain, args);
	if (!ret)
		ret = ork_chain_seal(chain, &args->refusal);
	if (ret) {
		ork_chain_free(chain);
		return ERR_PTR(ret);
	}
	return chain;
}
