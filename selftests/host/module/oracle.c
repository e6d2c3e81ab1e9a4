// SPDX-License-Identifier: GPL-2.0-only
#include "oracle.h"

#include <sys/mman.h>

#include "lib/layout.h"
#include "lib/must.h"
#include "sim/device.h"
#include "module/ork_check.h"

/* More than the largest operand, which is int8 weights of 10752 x 8192. */
#define ARENA_BYTES (96UL << 20)

void sim_host_relax(void)
{
}

/* @size bytes that end where the operand's arena does. */
static u8 *fenced(enum drm_ork_operand operand, size_t size)
{
	static u8 *arenas[DRM_ORK_OPERANDS];

	if (!arenas[operand]) {
		arenas[operand] = mmap(NULL, 2 * ARENA_BYTES, PROT_NONE,
				       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
		MUST(!mprotect(arenas[operand], ARENA_BYTES, PROT_READ | PROT_WRITE));
	}
	MUST(size <= ARENA_BYTES);
	return arenas[operand] + ARENA_BYTES - size;
}

static void run(const struct ork_program *checked, const struct sim_program *model)
{
	static u8 scratch[SIM_SCRATCH_BYTES] __attribute__((aligned(64)));
	u8 *operands[DRM_ORK_OPERANDS];

	for (int i = 0; i < DRM_ORK_OPERANDS; i++)
		operands[i] = fenced(i, ork_form_extent(checked, i));
	sim_compute(model, operands[DRM_ORK_ACTIVATION], operands[DRM_ORK_WEIGHT],
		    operands[DRM_ORK_OUTPUT], scratch);
}

/* It must not hang the silicon, miscompute, or spoil the next job. */
static void judge_as_silicon(struct sim_task *task)
{
	const struct sim_program *p = &task->program;
	struct sim sim = { .board = sim_board_find("ideal") };

	MUST(!sim_board_judge(&sim, task));
	MUST(!task->wrong && !task->faults);
	MUST(!sim.residue.wide_int4 && !sim.residue.wide_fp16);
	MUST(sim_rows_that_fit(p) >= p->rows - (p->batched ? 3 : 0));
	MUST(!p->reuses_weights);
}

bool oracle_accepts(const __u64 words[ORK_PROGRAM_WORDS], uint64_t max_macs)
{
	struct drm_ork_refusal why = { 0 };
	__u64 linked[ORK_MAX_STRIDE_WORDS];
	struct sim_task task = { 0 };
	struct ork_program checked;

	if (!ork_check(words, &checked, &why)) {
		MUST(why.reason != DRM_ORK_REFUSED_NONE);
		return false;
	}
	memcpy(linked, words, ORK_PROGRAM_WORDS * sizeof(*words));
	ork_program_link(checked.form, linked, 0, 0);
	MUST(!sim_decode(linked, ORK_LINKED_WORDS, &task.program));
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		MUST(task.program.address[i] == checked.offset[i]);
		MUST(task.program.extent[i] == ork_form_extent(&checked, i));
		MUST(task.program.extent[i] == layout_size(&checked, i));
	}
	judge_as_silicon(&task);
	if ((uint64_t)task.program.rows * checked.k * checked.n <= max_macs)
		run(&checked, &task.program);
	return true;
}
