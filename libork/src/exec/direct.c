// SPDX-License-Identifier: MIT
#include "exec/direct.h"

/* From the last program on, since they tend to grow, each goes to the core with the least work. */
static int get_chain(struct ork_run *run, struct ork_direct_job *job)
{
	uint32_t cores[ORK_DIRECT_PROGRAMS], task_count[ORK_MAX_CORES] = { 0 };
	struct ork_task tasks[ORK_DIRECT_PROGRAMS], *task = tasks;
	uint64_t work[ORK_MAX_CORES] = { 0 };

	for (uint32_t i = job->count; i--;) {
		const struct ork_program *program = &job->programs[i];

		cores[i] = 0;
		for (uint32_t core = 1; core < run->planner.goal.cores; core++)
			if (work[core] < work[cores[i]])
				cores[i] = core;
		work[cores[i]] += (uint64_t)program->rows * program->k * program->n;
		task_count[cores[i]]++;
	}
	for (uint32_t core = 0; core < ORK_MAX_CORES; core++)
		for (uint32_t i = 0; i < job->count; i++)
			if (cores[i] == core)
				*task++ = (struct ork_task){
					job->programs[i],
					{ DRM_ORK_ACTIVATION, DRM_ORK_WEIGHT, DRM_ORK_OUTPUT },
				};
	return ork_cache_get_tasks(&run->context->chains, tasks, task_count, &job->cached,
				   &run->error);
}

static void release(struct ork_direct_job *job)
{
	ork_cache_put(job->cached);
	job->cached = NULL;
}

static int submit(struct ork_run *run, struct ork_direct_job *job, bool again)
{
	int ret = get_chain(run, job);

	if (ret)
		return ret;
	job->kernel = (struct ork_job){
		.bindings = job->bindings,
		.binding_count = DRM_ORK_OPERANDS,
		.counts = job->counts,
		.count_capacity = job->count,
	};
	ork_set_terms(run, &job->kernel, again);
	ret = ork_chain_submit(job->cached->chain, &job->kernel, &run->error);
	if (!ret) {
		run->report.submits++;
		return 0;
	}
	if (job->kernel.flags & DRM_ORK_SUBMIT_RESET)
		run->context->reset_due = true;
	release(job);
	return ret;
}

int ork_direct_submit(struct ork_run *run, struct ork_direct_job *job)
{
	return submit(run, job, false);
}

static int drain(struct ork_run *run, struct ork_direct_job *job, struct ork_error *err)
{
	int ret = ork_chain_drain(job->cached->chain, &job->kernel, 0, DRM_ORK_FOREVER, err);

	ork_report_job(&run->report, &job->kernel);
	return ret;
}

int ork_direct_complete(struct ork_run *run, struct ork_direct_job *job, bool (*take)(void *arg),
			void *arg)
{
	for (uint32_t tries = 1;; tries++) {
		int ret = drain(run, job, &run->error);
		bool wrong = !ret && !take(arg);

		run->report.checks += !ret && run->options.check != ORK_CHECK_NEVER;
		if (!wrong || !ork_judge_wrong(run, tries, job->programs)) {
			ork_report_chain(&run->report, job->programs->form, job->cached,
					 &job->kernel, ret);
			release(job);
			return wrong ? -EIO : ret;
		}
		release(job);
		ret = submit(run, job, true);
		if (ret)
			return ret;
	}
}

void ork_direct_abandon(struct ork_run *run, struct ork_direct_job *job)
{
	if (job->cached)
		drain(run, job, NULL);
	release(job);
}
