// SPDX-License-Identifier: MIT
/*
 * Usage: fuzz-ioctls [SECONDS [SEED]]
 *
 * Two threads make nearly valid calls on one file while a third rewrites their arguments. The
 * debug kernel and the simulator are the judges, so this runs on the simulated NPU alone.
 */
#include <pthread.h>
#include <stddef.h>
#include <time.h>
#include <unistd.h>

#include "lib/must.h"
#include "lib/rig.h"
#include "lib/sim.h"

#define CALLERS 2
#define CALLS_A_FILE 100
#define HANDLES 8

enum call {
	QUERY,
	BUFFER,
	SYNC,
	CHAIN,
	DESTROY,
	SUBMIT,
	DRAIN,
	CLOSE,
	CALLS
};

static const struct {
	const char *name;
	unsigned long request;
	unsigned int weight;
} calls[CALLS] = {
	{ "QUERY", DRM_IOCTL_ORK_QUERY2, 1 },
	{ "BUFFER_CREATE", DRM_IOCTL_ORK_BUFFER_CREATE, 3 },
	{ "BUFFER_SYNC", DRM_IOCTL_ORK_BUFFER_SYNC, 4 },
	{ "CHAIN_CREATE", DRM_IOCTL_ORK_CHAIN_CREATE, 8 },
	{ "CHAIN_DESTROY", DRM_IOCTL_ORK_CHAIN_DESTROY, 2 },
	{ "CHAIN_SUBMIT", DRM_IOCTL_ORK_CHAIN_SUBMIT, 16 },
	{ "CHAIN_DRAIN", DRM_IOCTL_ORK_CHAIN_DRAIN, 12 },
	{ "GEM_CLOSE", DRM_IOCTL_GEM_CLOSE, 1 },
};

union arguments {
	struct drm_ork_query2 query;
	struct drm_ork_buffer_create buffer;
	struct drm_ork_buffer_sync sync;
	struct drm_ork_chain_create chain;
	struct drm_ork_chain_destroy destroy;
	struct drm_ork_chain_submit submit;
	struct drm_ork_chain_drain drain;
	struct drm_gem_close close;
};

static struct caller {
	pthread_t thread;
	struct rng rng;
	union arguments live;
	struct drm_ork_binding bindings[DRM_ORK_OPERANDS];
} callers[CALLERS];

static struct rig *rig;
static _Atomic uint64_t last_chain, last_job, made[CALLS], passed[CALLS];
static _Atomic bool calling;

static uint32_t any_handle(struct rng *rng)
{
	return rng_range(rng, 1, HANDLES);
}

static void prepare_submit(struct caller *caller)
{
	struct rng *rng = &caller->rng;
	struct drm_ork_chain_submit *args = &caller->live.submit;

	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		caller->bindings[i] = rig->bindings[i];
		if (!rng_range(rng, 0, 7))
			caller->bindings[i].handle = any_handle(rng);
	}
	*args = rig->submit;
	args->chain = rng_range(rng, 0, 3) ? last_chain : any_handle(rng);
	args->bindings = (uintptr_t)caller->bindings;
	args->flags = rng_next(rng) & (DRM_ORK_SUBMIT_DRAIN | DRM_ORK_SUBMIT_SERIAL);
}

static void prepare(struct caller *caller, enum call call)
{
	union arguments *args = &caller->live;
	struct rng *rng = &caller->rng;

	memset(args, 0, sizeof(*args));
	switch (call) {
	case BUFFER:
		args->buffer.size = rng_range(rng, 1, 2 * rig->sizes[DRM_ORK_OUTPUT]);
		args->buffer.flags = rng_range(rng, 0, 1);
		break;
	case SYNC:
		args->sync = (struct drm_ork_buffer_sync){ any_handle(rng), rng_range(rng, 0, 1),
							   64 * rng_range(rng, 0, 2),
							   64 * rng_range(rng, 0, 64) };
		break;
	case CHAIN:
		args->chain = rig->create;
		break;
	case SUBMIT:
		prepare_submit(caller);
		break;
	case DRAIN:
		args->drain = rig->submit.drain;
		args->drain.job = last_job - !rng_range(rng, 0, 7);
		args->drain.progress = rng_range(rng, 0, 2);
		break;
	case DESTROY:
	case CLOSE:
		args->close.handle = any_handle(rng);
		break;
	default:
		break;
	}
}

static void *make_calls(void *argument)
{
	struct caller *caller = argument;

	for (int i = 0; i < CALLS_A_FILE; i++) {
		enum call call;
		int ret;

		do
			call = rng_range(&caller->rng, 0, CALLS - 1);
		while (rng_range(&caller->rng, 1, 16) > calls[call].weight);
		prepare(caller, call);
		ret = npu_ioctl(rig->fd, calls[call].request, &caller->live);
		made[call]++;
		passed[call] += !ret;
		if (call == CHAIN && !ret)
			last_chain = caller->live.chain.handle;
		if (call == SUBMIT && !ret)
			last_job = caller->live.submit.drain.job;
	}
	return NULL;
}

/*
 * The kernel writes through the counts pointer, which must stay ours. And a buffer of up to 2 GiB
 * is legal, but only tests the OOM killer.
 */
static bool spared(size_t offset)
{
	size_t field = offset & ~(size_t)7;

	return field == offsetof(union arguments, drain.counts) ||
	       field == offsetof(union arguments, submit.drain.counts) ||
	       offset == offsetof(union arguments, buffer.size) + 3;
}

static volatile uint8_t *any_byte(struct rng *rng)
{
	struct caller *caller = &callers[rng_range(rng, 0, CALLERS - 1)];
	uint32_t task = rng_range(rng, 0, rig->task_count - 1);
	__u64 *words = rig->tasks[task].words;
	size_t offset;

	switch (rng_range(rng, 0, 4)) {
	case 0:
		return (uint8_t *)words + rng_range(rng, 0, 8 * ORK_PROGRAM_WORDS - 1);
	case 1:
		/* An address, where most changes are legal. */
		return (uint8_t *)&words[ork_operand_word(rng_range(rng, 0, 2))] +
		       rng_range(rng, 2, 5);
	case 2:
		return (uint8_t *)&rig->descriptors[task] +
		       rng_next(rng) % sizeof(*rig->descriptors);
	case 3:
		return (uint8_t *)caller->bindings + rng_next(rng) % sizeof(caller->bindings);
	default:
		do
			offset = rng_next(rng) % sizeof(caller->live.submit);
		while (spared(offset));
		return (uint8_t *)&caller->live + offset;
	}
}

static void *rewrite(void *rng)
{
	while (calling) {
		volatile uint8_t *byte = any_byte(rng);
		uint8_t flips = rng_range(rng, 0, 3) ? 1U << rng_range(rng, 0, 7) : rng_next(rng);

		*byte ^= flips;
		usleep(rng_range(rng, 0, 200));
		*byte ^= flips;
		usleep(rng_range(rng, 0, 200));
	}
	return NULL;
}

static void fuzz_one_file(struct rng *rng)
{
	struct ork_program shape = { .form = rng_range(rng, 0, ORK_FORM_COUNT - 1),
				     .rows = rng_range(rng, 1, 4),
				     .k = 64,
				     .n = 64 };
	int fd = npu_open();
	pthread_t rewriter;

	MUST(fd >= 0);
	shape.rows *= ork_form_get(shape.form)->row_align;
	rig = rig_build(rig_plan(fd, shape, rng_range(rng, 1, 3), rng_range(rng, 1, 3)));
	/* Whatever the last file did, this one gets exact results. */
	MUST(!rig_run(rig, 0) && rig_exact(rig));
	rig_prepare(rig, 0, 1);
	for (int i = 0; i < CALLERS; i++) {
		callers[i].rng.state = rng_next(rng);
		MUST(!pthread_create(&callers[i].thread, NULL, make_calls, &callers[i]));
	}
	calling = true;
	MUST(!pthread_create(&rewriter, NULL, rewrite, rng));
	for (int i = 0; i < CALLERS; i++)
		MUST(!pthread_join(callers[i].thread, NULL));
	calling = false;
	MUST(!pthread_join(rewriter, NULL));
	rig->fd = -1;
	rig_free(rig);
	close(fd);
}

int main(int argc, char **argv)
{
	time_t end = time(NULL) + (argc > 1 ? strtol(argv[1], NULL, 0) : 120);
	struct rng rng = { argc > 2 ? strtoull(argv[2], NULL, 0) : 1 };
	bool good = true;

	if (!sim_present()) {
		puts("1..0 # SKIP needs the simulator");
		return 0;
	}
	do
		fuzz_one_file(&rng);
	while (time(NULL) < end);

	printf("1..%d\n", CALLS);
	MUST(!sim_stat("violations") && !sim_stat("objects"));
	for (int i = 0; i < CALLS; i++) {
		printf("%s %d - %s: %ju calls, of which %ju succeeded\n",
		       passed[i] ? "ok" : "not ok", i + 1, calls[i].name, (uintmax_t)made[i],
		       (uintmax_t)passed[i]);
		good &= passed[i] > 0;
	}
	return !good;
}
