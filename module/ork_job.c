// SPDX-License-Identifier: GPL-2.0-only
/* Making a job: holding a chain's extents against real buffers, and readying those. */
#include <linux/err.h>
#include <linux/minmax.h>
#include <linux/overflow.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "ork_client.h"
#include "ork_device.h"
#include "ork_health.h"
#include "ork_image.h"
#include "ork_job.h"
#include "ork_refusal.h"

static void ork_job_release(struct kref *ref)
{
	struct ork_kjob *job = container_of(ref, struct ork_kjob, ref);
	u32 i;

	for (i = 0; i < job->run.chain->slot_count; i++) {
		if (job->holds[i].buffer)
			ork_buffer_put(job->holds[i].buffer);
	}
	ork_client_put_chain(job->run.chain);
	kvfree(job->bindings);
	kvfree(job);
}

void ork_job_put(struct ork_kjob *job)
{
	kref_put(&job->ref, ork_job_release);
}

static void ork_job_blame(const struct ork_kjob *job, u32 index, struct drm_ork_refusal *why)
{
	const struct ork_slot *slot = &job->run.chain->slots[index];

	ork_chain_blame_operand(job->run.chain, slot->task, slot->operand, why);
}

static int ork_job_bind_slot(struct ork_kjob *job, u32 index, struct drm_ork_chain_submit *args)
{
	const struct ork_slot *slot = &job->run.chain->slots[index];
	u32 align = ork_operand_align(slot->operand);
	struct drm_ork_refusal *why = &args->refusal;
	struct drm_ork_binding from;
	struct ork_bo *buffer;
	u64 present;
	int ret;

	ret = copy_struct_from_user(&from, sizeof(from),
				    u64_to_user_ptr(args->bindings + index * args->binding_stride),
				    args->binding_stride);
	if (ret)
		return ret;
	if (from.pad)
		return -EINVAL;
	buffer = ork_buffer_lookup(job->client->file, from.handle);
	if (!buffer)
		return ork_refuse(why, DRM_ORK_REFUSED_HANDLE, 0, 0);
	job->holds[index].buffer = buffer;

	/* As no buffer is both, no output can overlap an input. */
	if (buffer->output != ork_slot_is_output(slot))
		return ork_refuse(why, DRM_ORK_REFUSED_DIRECTION, 0, 0);
	if (job->run.space == DRM_ORK_NOWHERE)
		job->run.space = buffer->mem.space;
	if (buffer->mem.space != job->run.space)
		return ork_refuse(why, DRM_ORK_REFUSED_SPACE, job->run.space, buffer->mem.space);
	if (from.offset % align)
		return ork_refuse(why, DRM_ORK_REFUSED_ALIGNMENT, align, from.offset);

	present = buffer->size - min(buffer->size, from.offset);
	if (from.size)
		present = min(present, from.size);
	if (slot->touched.end > present)
		return ork_refuse(why, DRM_ORK_REFUSED_EXTENT, slot->touched.end, present);

	job->bindings[index].mem = &buffer->mem;
	job->bindings[index].offset = from.offset;
	return 0;
}

static int ork_job_bind(struct ork_kjob *job, struct drm_ork_chain_submit *args)
{
	const struct ork_kchain *chain = job->run.chain;
	int ret;
	u32 i;

	if (args->binding_count != chain->slot_count)
		return ork_refuse(&args->refusal, DRM_ORK_REFUSED_BINDINGS, chain->slot_count,
				  args->binding_count);
	job->bindings = kvcalloc(chain->slot_count, sizeof(*job->bindings), GFP_KERNEL_ACCOUNT);
	if (!job->bindings)
		return -ENOMEM;
	job->run.space = DRM_ORK_NOWHERE;
	for (i = 0; i < chain->slot_count; i++) {
		ret = chain->slots[i].touched.end ? ork_job_bind_slot(job, i, args) : 0;
		if (ret) {
			ork_job_blame(job, i, &args->refusal);
			return ret;
		}
	}
	return 0;
}

/* fp16 on several cores at once has hung boards when its weights lay in several buffers. */
static bool ork_job_needs_one_core(const struct ork_kjob *job)
{
	const struct ork_kchain *chain = job->run.chain;
	const struct ork_bo *first = job->holds[chain->tasks[0].slot[DRM_ORK_WEIGHT]].buffer;
	u32 i;

	if (ork_form_get(ork_chain_form(chain))->base != ORK_FORM_F16)
		return false;
	for (i = 1; i < chain->task_count; i++) {
		if (job->holds[chain->tasks[i].slot[DRM_ORK_WEIGHT]].buffer != first)
			return true;
	}
	return false;
}

/* Here first, so that the client pays for the memory and hears at once if there is no room. */
static int ork_job_prepare_image(struct ork_kjob *job)
{
	struct ork_dev *odev = job->client->odev;
	int ret;

	if (READ_ONCE(job->run.chain->images[job->run.space]))
		return 0;
	ret = mutex_lock_killable(&odev->hw_lock);
	if (ret)
		return ret;
	ret = ork_health_error(odev);
	if (!ret)
		ret = ork_image_prepare(job->run.chain, job->run.space, false);
	mutex_unlock(&odev->hw_lock);
	return ret;
}

static int ork_job_claim_slot(struct ork_kjob *job, u32 index, struct drm_ork_refusal *why)
{
	struct ork_span span = job->run.chain->slots[index].touched;
	struct ork_binding *binding = &job->bindings[index];
	struct ork_hold *hold = &job->holds[index];
	struct ork_bo *buffer = hold->buffer;
	const struct ork_claim *other;

	span.start += binding->offset;
	span.end += binding->offset;
	other = ork_buffer_find_claim(buffer, span);
	if (other) {
		ork_job_blame(job, index, why);
		return ork_refuse(why, other->owner == job ? DRM_ORK_REFUSED_OVERLAP :
							     DRM_ORK_REFUSED_IN_FLIGHT, 0, 0);
	}
	hold->claim.span = span;
	hold->claim.owner = job;
	list_add(&hold->claim.node, &buffer->claims);
	binding->seeded = ork_buffer_is_seeded(buffer, span);
	binding->seed = buffer->seed;
	return 0;
}

static void ork_job_drop_claims(struct ork_kjob *job)
{
	u32 i;

	for (i = 0; i < job->run.chain->slot_count; i++) {
		if (job->holds[i].claim.owner)
			list_del(&job->holds[i].claim.node);
	}
}

static int ork_job_claim(struct ork_kjob *job, struct drm_ork_refusal *why)
{
	const struct ork_kchain *chain = job->run.chain;
	struct ork_client *client = job->client;
	int ret = 0;
	u32 i;

	down_write(&client->lock);
	if (client->job_count == ORK_MAX_JOBS)
		ret = ork_refuse(why, DRM_ORK_REFUSED_JOBS, ORK_MAX_JOBS + 1, ORK_MAX_JOBS);
	for (i = 0; i < chain->slot_count && !ret; i++) {
		if (ork_slot_is_output(&chain->slots[i]))
			ret = ork_job_claim_slot(job, i, why);
	}
	if (ret) {
		ork_job_drop_claims(job);
	} else {
		client->job_count++;
		/* A seed serves once: this job's results are about to replace it. */
		for (i = 0; i < chain->slot_count; i++) {
			if (job->holds[i].claim.owner)
				ork_buffer_forget_seed(job->holds[i].buffer);
		}
	}
	up_write(&client->lock);
	return ret;
}

/* Frees the outputs for other jobs. Called once, when the job is collected. */
void ork_job_unclaim(struct ork_kjob *job)
{
	down_write(&job->client->lock);
	ork_job_drop_claims(job);
	job->client->job_count--;
	up_write(&job->client->lock);
}

static void ork_job_clean_activations(const struct ork_kjob *job)
{
	const struct ork_kchain *chain = job->run.chain;
	u32 i;

	for (i = 0; i < chain->slot_count; i++) {
		struct ork_span span = chain->slots[i].activations;

		if (span.end)
			ork_mem_clean(job->bindings[i].mem, job->bindings[i].offset + span.start,
				      span.end - span.start);
	}
}

/* A job that is ready to kick. Its caches and seeds are seen to while others run. */
struct ork_kjob *ork_job_create(struct ork_client *client, struct drm_ork_chain_submit *args)
{
	struct ork_kchain *chain = ork_client_get_chain(client, args->chain);
	struct ork_kjob *job;
	int ret;

	if (!chain)
		return ERR_PTR(-ENOENT);
	job = kvzalloc(struct_size(job, holds, chain->slot_count), GFP_KERNEL_ACCOUNT);
	if (!job) {
		ork_client_put_chain(chain);
		return ERR_PTR(-ENOMEM);
	}
	kref_init(&job->ref);
	job->client = client;
	job->verdict = ORK_RUNNING;
	job->run.chain = chain;
	job->run.flags = args->flags;
	job->run.reruns = min_t(u32, args->reruns, ORK_MAX_RERUNS);

	ret = ork_job_bind(job, args);
	if (!ret && ork_run_is_barred(chain))
		ret = ork_refuse(&args->refusal, DRM_ORK_REFUSED_SHARED, 0, 0);
	if (!ret)
		ret = ork_job_prepare_image(job);
	if (!ret)
		ret = ork_job_claim(job, &args->refusal);
	if (ret) {
		ork_job_put(job);
		return ERR_PTR(ret);
	}
	if (ork_job_needs_one_core(job))
		job->run.flags |= DRM_ORK_SUBMIT_SERIAL;
	ork_job_clean_activations(job);
	ork_drain_init(&job->run.drain, chain, job->bindings);
	return job;
}
