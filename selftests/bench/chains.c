// SPDX-License-Identifier: GPL-2.0-only
/* What the module costs the CPU: for a chain, for another weight, for a wait and for each task. */
#include <ork/chain.h>

#include "bench.h"
#include "meter.h"

#define WEIGHTS 2

/* One core's tasks, which all compute the same product into outputs of their own. */
struct rig {
	struct ork_device *device;
	struct ork_buffer *a, *b[WEIGHTS], *c;
	struct ork_task *tasks;
	uint32_t task_count[DRM_ORK_MAX_CORES];
	struct ork_chain *chain;
	uint32_t weight;
};

static struct ork_buffer *buffer_for(const struct rig *rig, size_t size, uint32_t flags)
{
	struct ork_buffer *buffer;
	struct ork_error err;

	must_work(ork_buffer_create(rig->device, size, 0, flags, &buffer, &err), &err);
	return buffer;
}

static void create_chain(void *state)
{
	struct rig *rig = state;
	struct ork_error err;

	ork_chain_destroy(rig->chain);
	must_work(ork_chain_create(rig->device, rig->tasks, rig->task_count, &rig->chain, &err),
		  &err);
}

/* A is all 1 and each weight all of one value, which needs no layout and still tells them apart. */
static struct rig rig_create(uint32_t k, uint32_t n, uint32_t count)
{
	struct ork_program program = { .form = ORK_FORM_I8, .rows = 1, .k = k, .n = n };
	size_t output = ork_program_extent(&program, DRM_ORK_OUTPUT), weights = (size_t)k * n;
	struct rig rig = { .tasks = must_alloc(count, sizeof(*rig.tasks)),
			   .task_count = { count } };
	struct ork_error err;

	must_work(ork_device_open(&rig.device, &err), &err);
	rig.a = buffer_for(&rig, k, 0);
	memset(ork_buffer_data(rig.a), 1, k);
	for (int i = 0; i < WEIGHTS; i++) {
		rig.b[i] = buffer_for(&rig, weights, 0);
		memset(ork_buffer_data(rig.b[i]), i + 1, weights);
		must_work(ork_buffer_sync(rig.b[i], 0, weights, &err), &err);
	}
	rig.c = buffer_for(&rig, count * output, DRM_ORK_BUFFER_OUTPUT);
	for (uint32_t i = 0; i < count; i++, program.offset[DRM_ORK_OUTPUT] += output)
		rig.tasks[i] = (struct ork_task){ program, { 0, 1, 2 } };
	create_chain(&rig);
	return rig;
}

/* Also grades the last run. */
static void rig_destroy(struct rig *rig)
{
	const struct ork_program *program = &rig->tasks->program;
	const uint32_t *c = ork_buffer_data(rig->c);

	for (size_t i = 0; i < (size_t)rig->task_count[0] * program->n; i++)
		MUST(c[i] == program->k * (rig->weight + 1));
	ork_chain_destroy(rig->chain);
	ork_buffer_destroy(rig->a);
	for (int i = 0; i < WEIGHTS; i++)
		ork_buffer_destroy(rig->b[i]);
	ork_buffer_destroy(rig->c);
	ork_device_close(rig->device);
	free(rig->tasks);
}

static void run_job(const struct rig *rig, bool queued)
{
	const struct drm_ork_binding bindings[] = {
		{ .handle = ork_buffer_handle(rig->a) },
		{ .handle = ork_buffer_handle(rig->b[rig->weight]) },
		{ .handle = ork_buffer_handle(rig->c) },
	};
	struct ork_job job = { .bindings = bindings, .binding_count = COUNT(bindings) };
	struct ork_error err;

	must_work((queued ? ork_chain_submit : ork_chain_run)(rig->chain, &job, &err), &err);
	if (queued)
		must_work(ork_chain_drain(rig->chain, &job, 0, DRM_ORK_FOREVER, &err), &err);
}

static void run(void *rig)
{
	run_job(rig, false);
}

static void queue_and_drain(void *rig)
{
	run_job(rig, true);
}

static void run_other_weight(void *state)
{
	struct rig *rig = state;

	rig->weight = (rig->weight + 1) % WEIGHTS;
	run(rig);
}

/* The kernel links a chain's programs at its first run. */
static void run_new_chain(void *rig)
{
	create_chain(rig);
	run(rig);
}

static double cpu_us(void (*work)(void *), struct rig *rig, int calls)
{
	return meter_settled(work, rig, calls).of[TOTAL] / 1000;
}

void bench_reuse(void)
{
	static const uint32_t counts[] = { 3, 12, 512 };

	printf("\n%-22s %10s %10s\n", "reuse", "create us", "bind us");
	for (size_t i = 0; i < COUNT(counts); i++) {
		struct rig rig = rig_create(32, 32, counts[i]);
		/* Binding a short chain costs less than one timer tick, so it needs many calls. */
		int calls = (int)(10 + 1200 / counts[i]);
		double warm = cpu_us(run, &rig, calls);
		double create = cpu_us(run_new_chain, &rig, 20) - warm;
		double bind = cpu_us(run_other_weight, &rig, calls) - warm;

		printf("  %4u tasks %20.1f %10.1f\n", counts[i], create, bind);
		target_at_most(bind / create, 0.05, "reuse: binding a weight / creating, %u tasks",
			       counts[i]);
		rig_destroy(&rig);
	}
}

/* Each task streams 16 MiB of weights, which takes a core 1.5 ms. */
void bench_waiting(void)
{
	struct rig rig = rig_create(4096, 4096, 66);
	struct reading cost = meter_settled(queue_and_drain, &rig, 1);

	printf("\n%-22s %10s %10s\n", "waiting", "elapsed us", "total us");
	printf("  %-20s %10.1f %10.1f\n", "one long job", cost.of[ELAPSED] / 1000,
	       cost.of[TOTAL] / 1000);
	target_at_most(cost.of[TOTAL] / cost.of[ELAPSED], 0.05, "waiting: share of a core");
	rig_destroy(&rig);
}

void bench_scaling(void)
{
	static const uint32_t counts[] = { 400, 4000 };
	double check[2], drain[2];

	printf("\n%-22s %10s %10s\n", "scaling", "check us", "drain us");
	for (size_t i = 0; i < COUNT(counts); i++) {
		struct rig rig = rig_create(32, 32, counts[i]);

		check[i] = cpu_us(create_chain, &rig, 4);
		drain[i] = cpu_us(queue_and_drain, &rig, 4);
		printf("  %4u tasks %20.1f %10.1f\n", counts[i], check[i], drain[i]);
		rig_destroy(&rig);
	}
	target_at_most(check[1] / check[0], 11, "scaling: checking ten times the tasks");
	target_at_most(drain[1] / drain[0], 11, "scaling: draining ten times the tasks");
}
