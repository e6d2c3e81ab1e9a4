// SPDX-License-Identifier: MIT
/* Chains: programs that the kernel has checked, and the jobs that run them. */
#include "base/util.h"
#include "device/device.h"

#define RESERVED_CAUSE "the job's reserved fields are not zero"

struct ork_chain {
	struct ork_device *device;
	uint32_t handle;
	uint32_t task_count[DRM_ORK_MAX_CORES];
};

int ork_program_build(const struct ork_program *program, __u64 words[ORK_PROGRAM_WORDS],
		      struct ork_error *err)
{
	struct drm_ork_refusal why = {
		.core = DRM_ORK_NOWHERE,
		.task = DRM_ORK_NOWHERE,
		.slot = DRM_ORK_NOWHERE,
	};

	if (!ork_form_admits(program, &why))
		return ork_fail_refusal(err, -EINVAL, &why, "build a program");
	ork_form_emit(program, words);
	return 0;
}

/* The kernel would refuse the same, but a program must be valid before it can be built. */
static int check_tasks(const struct ork_device *device, const struct ork_task *tasks,
		       const uint32_t *task_count, struct ork_error *err)
{
	struct drm_ork_refusal why = { .slot = DRM_ORK_NOWHERE };

	for (why.core = 0; why.core < DRM_ORK_MAX_CORES; why.core++) {
		why.task = DRM_ORK_NOWHERE;
		if (task_count[why.core] > device->max_tasks) {
			ork_program_refuse(&why, DRM_ORK_REFUSED_TASKS, DRM_ORK_NOWHERE,
					   task_count[why.core], device->max_tasks);
			return ork_fail_refusal(err, -E2BIG, &why, "create a chain");
		}
		for (why.task = 0; why.task < task_count[why.core]; why.task++, tasks++)
			if (!ork_form_admits(&tasks->program, &why))
				return ork_fail_refusal(err, -EINVAL, &why, "create a chain");
	}
	return 0;
}

static int load_tasks(struct ork_chain *chain, const struct ork_task *tasks, struct ork_error *err)
{
	struct drm_ork_chain_create args = { .task_stride = sizeof(struct drm_ork_task) };
	struct drm_ork_task *built;
	size_t count = 0;
	__u64 *words;
	int ret;

	for (int core = 0; core < DRM_ORK_MAX_CORES; core++) {
		args.task_count[core] = chain->task_count[core];
		count += chain->task_count[core];
	}
	/* One spare byte, so that an empty chain reaches the kernel's refusal. */
	built = malloc(count * (sizeof(*built) + ORK_PROGRAM_WORDS * sizeof(*words)) + 1);
	if (!built)
		return ork_fail_errno(err, -ENOMEM, "create a chain");
	words = (__u64 *)(built + count);
	for (size_t i = 0; i < count; i++, words += ORK_PROGRAM_WORDS) {
		ork_form_emit(&tasks[i].program, words);
		built[i].words = (uintptr_t)words;
		built[i].word_count = ORK_PROGRAM_WORDS;
		memcpy(built[i].slots, tasks[i].slots, sizeof(built[i].slots));
	}
	args.tasks = (uintptr_t)built;
	ret = ork_device_ioctl(chain->device, DRM_IOCTL_ORK_CHAIN_CREATE, &args);
	free(built);
	chain->handle = args.handle;
	return ret ? ork_fail_refusal(err, ret, &args.refusal, "create a chain") : 0;
}

int ork_chain_create(struct ork_device *device, const struct ork_task *tasks,
		     const uint32_t task_count[DRM_ORK_MAX_CORES], struct ork_chain **chain,
		     struct ork_error *err)
{
	int ret = check_tasks(device, tasks, task_count, err);
	struct ork_chain *new;

	*chain = NULL;
	if (ret)
		return ret;
	new = malloc(sizeof(*new));
	if (!new)
		return ork_fail_errno(err, -ENOMEM, "create a chain");
	new->device = device;
	memcpy(new->task_count, task_count, sizeof(new->task_count));
	ret = load_tasks(new, tasks, err);
	if (ret) {
		free(new);
		return ret;
	}
	*chain = new;
	return 0;
}

void ork_chain_destroy(struct ork_chain *chain)
{
	struct drm_ork_chain_destroy args = { 0 };

	if (!chain)
		return;
	args.handle = chain->handle;
	ork_device_ioctl(chain->device, DRM_IOCTL_ORK_CHAIN_DESTROY, &args);
	free(chain);
}

static struct drm_ork_chain_drain drain_args(const struct ork_job *job, uint64_t id,
					     uint32_t progress, int64_t deadline_ns)
{
	return (struct drm_ork_chain_drain){
		.job = id,
		.deadline_ns = deadline_ns,
		.counts = (uintptr_t)job->counts,
		.count_capacity = job->counts ? job->count_capacity : 0,
		.progress = progress,
	};
}

static void copy_outputs(struct ork_job *job, const struct drm_ork_chain_drain *drain)
{
	job->id = drain->job;
	job->device_ns = drain->device_ns;
	job->attempt = drain->attempt;
	job->miss = drain->miss;
	job->resets = drain->resets;
	memcpy(job->frontier, drain->frontier, sizeof(job->frontier));
}

static int submit(struct ork_chain *chain, struct ork_job *job, uint32_t flags,
		  struct ork_error *err)
{
	struct drm_ork_chain_submit args = {
		.chain = chain->handle,
		.flags = flags,
		.bindings = (uintptr_t)job->bindings,
		.binding_count = job->binding_count,
		.binding_stride = sizeof(*job->bindings),
		.reruns = job->reruns,
		.drain = drain_args(job, 0, 0, DRM_ORK_FOREVER),
	};
	int ret;

	job->id = 0;
	if (RESERVED_USED(job, 0))
		return ork_fail(err, -EINVAL, RESERVED_CAUSE);
	ret = ork_device_ioctl(chain->device, DRM_IOCTL_ORK_CHAIN_SUBMIT, &args);
	copy_outputs(job, &args.drain);
	if (!ret)
		return 0;
	if (!job->id)
		return ork_fail_refusal(err, ret, &args.refusal, "submit a job");
	return ork_fail_verdict(err, ret, job, chain->task_count);
}

int ork_chain_run(struct ork_chain *chain, struct ork_job *job, struct ork_error *err)
{
	return submit(chain, job, job->flags | DRM_ORK_SUBMIT_DRAIN, err);
}

int ork_chain_submit(struct ork_chain *chain, struct ork_job *job, struct ork_error *err)
{
	return submit(chain, job, job->flags & ~DRM_ORK_SUBMIT_DRAIN, err);
}

int ork_chain_drain(struct ork_chain *chain, struct ork_job *job, uint32_t progress,
		    int64_t deadline_ns, struct ork_error *err)
{
	struct drm_ork_chain_drain args = drain_args(job, job->id, progress, deadline_ns);
	int ret;

	if (RESERVED_USED(job, 0))
		return ork_fail(err, -EINVAL, RESERVED_CAUSE);
	ret = ork_device_ioctl(chain->device, DRM_IOCTL_ORK_CHAIN_DRAIN, &args);
	copy_outputs(job, &args);
	return ret ? ork_fail_verdict(err, ret, job, chain->task_count) : 0;
}
