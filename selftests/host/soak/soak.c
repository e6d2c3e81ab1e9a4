// SPDX-License-Identifier: MIT
/*
 * Usage: chain-soak [PERCENT [FIRST_SEED]]
 *
 * Random chains under random faults: 100,000 in the emulator or 2,000 in the VM, or PERCENT of
 * that. Each chain's verdict, attempt and counts are forecast before it runs, and the result of
 * each that is done is graded against the CPU. A chain follows from its seed alone.
 */
#include <inttypes.h>
#include <unistd.h>

#include "lib/must.h"
#include "lib/sim.h"
#include "forecast.h"

#define EMULATOR_CHAINS 100000
#define VM_CHAINS 2000

static const char *const kind_names[] = { "drop",  "hole",  "late", "poweroff",
					  "stall", "noirq", "reset" };

static struct {
	uint64_t done, recovered, failed;
} tally;

static bool one_in(struct rng *rng, uint32_t chances)
{
	return rng_range(rng, 1, chances) == 1;
}

/* Only shapes that no board profile loses by itself. */
static struct ork_program any_shape(struct rng *rng, uint32_t form)
{
	uint32_t n_align = ork_form_get(form)->n_align, row_align = ork_form_get(form)->row_align;

	return (struct ork_program){
		.form = form,
		.rows = row_align * rng_range(rng, 1, one_in(rng, 16) ? 64 / row_align : 6),
		.k = 32 * rng_range(rng, 1, one_in(rng, 8) ? 8 : 2),
		.n = n_align * rng_range(rng, 1, one_in(rng, 8) ? 256 / n_align : 2),
	};
}

static struct rig *any_chain(int fd, struct rng *rng)
{
	uint32_t form = rng_range(rng, 0, ORK_FORM_COUNT - 1);
	uint32_t cores = rng_range(rng, 1, npu_query(fd).core_count);
	struct rig *rig = rig_new(fd, rng_next(rng));

	rig->space = one_in(rng, 8);
	for (uint32_t core = 0; core < cores; core++) {
		for (uint32_t left = rng_range(rng, 1, MAX_CORE_TASKS); left; left--) {
			struct ork_program shape = any_shape(rng, form);
			bool share = rig->task_count && one_in(rng, 2);

			if (share) {
				shape.k = rig->tasks[rig->task_count - 1].program.k;
				shape.n = rig->tasks[rig->task_count - 1].program.n;
			}
			rig_add(rig, core, shape, share);
		}
	}
	return rig_build(rig);
}

/* A foreign reset may or may not end as a timeout, so it comes once and without other timeouts. */
static struct ordeal any_ordeal(const struct rig *rig, struct rng *rng)
{
	struct ordeal ordeal = { .fault_count = rng_range(rng, 0, MAX_FAULTS) };
	bool with_timeouts = one_in(rng, 6);

	ordeal.reruns = rng_range(rng, 0, 5);
	ordeal.serial = one_in(rng, 8);
	for (uint32_t i = 0; i < ordeal.fault_count; i++) {
		struct fault *fault = &ordeal.faults[i];

		fault->kind = rng_range(rng, DROP, with_timeouts ? NOIRQ : POWEROFF);
		fault->times = one_in(rng, 4) ? rng_range(rng, 2, 6) : 1;
		if (!with_timeouts && !i && one_in(rng, 10))
			*fault = (struct fault){ .kind = RESET, .times = 1 };
		do
			fault->core = rng_range(rng, 0, DRM_ORK_MAX_CORES - 1);
		while (!rig->create.task_count[fault->core]);
		fault->task = rng_range(rng, 0, rig->create.task_count[fault->core] - 1);
	}
	return ordeal;
}

/* In one call, or queued and then followed frontier by frontier. Returns the verdict. */
static int run(struct rig *rig, const struct ordeal *ordeal, struct rng *rng)
{
	const struct npu_buffer *output = &rig->buffers[DRM_ORK_OUTPUT];
	uint32_t flags = ordeal->serial ? DRM_ORK_SUBMIT_SERIAL : 0, progress = 0;
	int ret;

	rig_refresh(rig, DRM_ORK_ACTIVATION);
	if (one_in(rng, 4))
		MUST(!npu_buffer_sync(rig->fd, output->handle, DRM_ORK_SYNC_SEED, 0, output->size));
	if (one_in(rng, 2))
		return rig_submit(rig, flags | DRM_ORK_SUBMIT_DRAIN, ordeal->reruns);
	MUST(!rig_submit(rig, flags, ordeal->reruns));
	do
		ret = rig_drain(rig, ++progress, DRM_ORK_FOREVER);
	while (ret == -EINPROGRESS);
	return ret;
}

static bool counts_match(const struct rig *rig, const struct forecast *expected)
{
	uint32_t index = 0;

	for (int core = 0; core < DRM_ORK_MAX_CORES; core++) {
		uint32_t frontier = 0;

		for (uint32_t task = 0; task < rig->create.task_count[core]; task++, index++) {
			struct drm_ork_count count = rig->counts[index];
			uint32_t due = expected->landed[index];

			if (count.total != rig_atoms(rig, index) ||
			    (due != ANY_COUNT && due != count.landed)) {
				printf("# task %u has %u of %u atoms, not %u\n", index,
				       count.landed, count.total, due);
				return false;
			}
			frontier += frontier == task && count.landed == count.total;
		}
		if (frontier != rig->submit.drain.frontier[core]) {
			printf("# core %d's frontier disagrees with its counts\n", core);
			return false;
		}
	}
	return true;
}

static bool matches(const struct rig *rig, int verdict, const struct forecast *expected)
{
	if (verdict != expected->verdict || rig->submit.drain.attempt != expected->attempt) {
		printf("# verdict %d at attempt %u, not %d at %u\n", verdict,
		       rig->submit.drain.attempt, expected->verdict, expected->attempt);
		return false;
	}
	return counts_match(rig, expected) && (verdict || rig_exact(rig));
}

/* Faults left over may have hit the probe jobs. An open waits for those, and revives the device. */
static void calm_down(void)
{
	int fd;

	sim_command("clear");
	fd = npu_open();
	MUST(fd >= 0);
	close(fd);
}

static bool soak_one(int fd, uint64_t seed)
{
	static const char *const boards[] = { "ideal", "lpddr4x", "lpddr5" };
	struct rng rng = { seed };
	struct rig *rig = any_chain(fd, &rng);
	struct ordeal ordeal = any_ordeal(rig, &rng);
	struct forecast expected = forecast(rig, ordeal);
	bool good = true;
	int verdict;

	sim_command("board %s", boards[rng_range(&rng, 0, 2)]);
	/* Some find an earlier result in their output. */
	if (one_in(&rng, 4))
		good = !rig_run(rig, 0) && rig_exact(rig);
	for (const struct fault *f = ordeal.faults; f < ordeal.faults + ordeal.fault_count; f++)
		sim_command("fault %s core=%u task=%u times=%u", kind_names[f->kind], f->core,
			    f->task, f->times);
	verdict = run(rig, &ordeal, &rng);
	good = good && matches(rig, verdict, &expected);

	tally.done += !verdict;
	tally.recovered += !verdict && expected.attempt;
	tally.failed += !!verdict;
	calm_down();
	/* Misses in a row would have a core left out, and the forecast knows only one job. */
	if (rig->create.task_count[1] && (ordeal.fault_count || ordeal.serial))
		good = good && !rig_run(rig, 0) && rig_exact(rig);
	rig_free(rig);
	return good && !sim_stat("violations");
}

int main(int argc, char **argv)
{
	uint64_t chains = sim_emulated() ? EMULATOR_CHAINS : VM_CHAINS;
	uint64_t first = argc > 2 ? strtoull(argv[2], NULL, 0) : 1;
	int fd;

	if (!sim_present()) {
		puts("1..0 # SKIP needs the simulator");
		return 0;
	}
	if (argc > 1)
		chains = chains * strtoull(argv[1], NULL, 0) / 100;
	fd = npu_open();
	MUST(fd >= 0 && chains);
	puts("1..1");
	for (uint64_t seed = first; seed < first + chains; seed++) {
		if (!soak_one(fd, seed)) {
			printf("not ok 1 - the chain of seed %" PRIu64 "\n", seed);
			return 1;
		}
	}
	sim_command("board ideal");
	close(fd);
	printf("# %" PRIu64 " faults fired; %" PRIu64 " chains done, %" PRIu64
	       " of them after reruns; %" PRIu64 " failed as forecast\n",
	       sim_stat("faults_fired"), tally.done, tally.recovered, tally.failed);
	printf("ok 1 - %" PRIu64 " chains\n", chains);
	return 0;
}
