// SPDX-License-Identifier: GPL-2.0-only
/* What the silicon gets wrong by itself: on every board, and on particular ones. */
#include "device.h"

#define ANY 0xffff

/*
 * Batched int4 races with its weight fetch. In the first row that a program
 * matches, it is lost with fewer than @erratic useful rows, lost every other
 * time with fewer than @safe, and else lands.
 */
struct race {
	u16 max_k, max_n;
	u16 erratic, safe;
};

static const struct race lpddr4x_races[] = {
	{ ANY, 64, 0, 0 },   { 256, ANY, 0, 0 },  { 512, 192, 0, 0 },	  { 512, ANY, 3, 4 },
	{ 768, 128, 4, 5 },  { 768, ANY, 6, 8 },  { 1024, 128, 7, 8 },	  { 1024, 192, 8, 9 },
	{ 1024, 256, 4, 5 }, { 1024, ANY, 6, 7 }, { ANY, ANY, ANY, ANY },
};

static const struct race lpddr5_races[] = {
	{ ANY, 64, 0, 0 },    { 256, 256, 0, 0 },     { 512, 128, 0, 0 },     { 512, ANY, 12, 16 },
	{ 768, 128, 10, 17 }, { 1024, 128, 16, ANY }, { ANY, ANY, ANY, ANY },
};

struct sim_board {
	const char *name;
	const struct race *races; /* none on the ideal board */
	u32 long_k; /* from here to 4095, chains of more than four useful rows lose tasks */
	bool loses_one_row_tails;
	bool harsh;
};

static const struct sim_board boards[] = {
	{ "ideal", NULL, 0, false, false },
	{ "lpddr4x", lpddr4x_races, 2560, false, false },
	{ "lpddr5", lpddr5_races, 2048, true, false },
	{ "harsh", lpddr5_races, 2048, true, true },
};

const struct sim_board *sim_board_find(const char *name)
{
	u32 i;

	for (i = 0; i < SIM_COUNT(boards); i++) {
		if (!strcmp(name, boards[i].name))
			return &boards[i];
	}
	return NULL;
}

const char *sim_board_name(const struct sim *sim)
{
	return sim->board->name;
}

bool sim_board_trails(const struct sim *sim)
{
	return sim->board->races;
}

u32 sim_rows_that_fit(const struct sim_program *p)
{
	return sim_min(SIM_BANK_ENTRIES * p->data_banks / p->line_entries, p->height) * p->width;
}

/* The chance, in percent, that the board loses a batched program. */
static u32 batch_loss(const struct sim_board *board, const struct sim_program *p)
{
	const struct race *race = board->races;
	u32 useful = p->rows / 4;

	if (p->n == 64 && p->k >= board->long_k && p->k < 4096 && useful > 4)
		return 40;
	if (p->reuses_weights) {
		if (!board->loses_one_row_tails || useful > 1 || p->n == 64 || p->k < 512)
			return 0;
		return p->k < 768 ? 50 : 100;
	}
	while (p->k > race->max_k || p->n > race->max_n)
		race++;
	if (useful < race->erratic)
		return 100;
	return useful < race->safe ? 50 : 0;
}

static void judge_board(struct sim *sim, struct sim_task *task)
{
	const struct sim_program *p = &task->program;
	const struct sim_board *board = sim->board;

	if (p->batched && board->races && sim_random(&sim->chance, 100) < batch_loss(board, p))
		task->faults |= SIM_FAULT(DROP);
	if (board->harsh && p->type == SIM_INT4 && !p->batched && p->rows > 1)
		task->faults |= SIM_FAULT(DROP);
	if (board->harsh && (sim->stats.kicks == 1 || sim->now < sim->ready_at))
		task->faults |= SIM_FAULT(STALL);
}

/* What earlier programs do to this one, and what it leaves for later ones. */
static void judge_residue(struct sim *sim, struct sim_task *task)
{
	const struct sim_program *p = &task->program;

	task->wrong |= sim->residue.missed;
	if (p->type == SIM_INT8) {
		task->wrong |= sim->residue.batched || sim->residue.wide_int4;
		if (sim->residue.wide_fp16)
			task->faults |= SIM_FAULT(STALL);
	}
	sim->residue.batched |= p->batched;
	sim->residue.wide_int4 |= p->type == SIM_INT4 && p->n > 4096;
	sim->residue.wide_fp16 |= p->type == SIM_FP16 && p->n > 4096;
}

/*
 * The native layouts fail beyond these bounds, or have never run there. Nobody knows the laws
 * behind them, so the first step outside is taken to go wrong.
 */
static bool leaves_native_bounds(const struct sim_program *p)
{
	u32 bytes = p->k * p->input_bits / 8;
	u32 two_banks = (sim_div_up(2 * SIM_BANK_BYTES, p->width * bytes) + 1) & ~1U;

	if (p->type == SIM_FP16)
		return p->grains != p->rows + 1 ||
		       p->weight_banks < sim_max(2, sim_div_up(p->k, 512));
	/* mtx512's int8, which is a column of rows like its fp16. */
	if (p->fetch_lines == 4 && p->height > 1)
		return p->grains != p->rows + 1;
	if (p->data_banks > 8 || (p->height > 1 && p->width > 1 && bytes > 256 * p->width))
		return true;
	if (p->type == SIM_INT8 && p->k > 4096 && p->rows >= 16)
		return p->grains != 30 || p->rows > (p->k > 6144 ? 16 : 32);
	if (p->type == SIM_INT8 && p->k > 3072 && p->k < 4096 && p->rows > 4)
		return true;
	return p->grains != sim_min(p->height + 1, two_banks);
}

/*
 * Weights that stream through too few banks never finish. Where a group of columns does not divide
 * the banks, one has hung fp16 and two have hung int8, though the group fitted.
 */
static bool starves_weights(const struct sim_program *p)
{
	u64 group = (u64)p->group * p->k * p->input_bits / 8;
	u64 window = p->weight_banks * SIM_BANK_BYTES;

	if (p->type == SIM_INT4)
		return false;
	if (group > window || (p->type == SIM_INT8 && p->weight_banks == 1))
		return true;
	if (p->type == SIM_INT8)
		return p->weight_banks == 2 && group > SIM_BANK_BYTES && window % group;
	return p->weight_banks == 1 && window % group;
}

const char *sim_board_judge(struct sim *sim, struct sim_task *task)
{
	const struct sim_program *p = &task->program;
	u64 banks_needed = sim_div_up(p->extent[SIM_WEIGHT], SIM_BANK_BYTES);

	if (!p->weight_banks || !p->data_banks)
		return "gives one operand no bank";
	if (p->type == SIM_FP16 && p->weight_banks == 1 && banks_needed <= 4)
		return "gives narrow fp16 weights a single bank";
	if (starves_weights(p))
		return "gives the weights too few banks";

	/* The weights wrap onto the activation. */
	task->wrong = p->data_banks + sim_min(p->weight_banks, banks_needed) > SIM_BANKS;
	task->wrong |= p->batched && p->grains != p->rows + 1;
	task->wrong |= p->native_output && leaves_native_bounds(p);
	judge_residue(sim, task);
	judge_board(sim, task);
	return NULL;
}
