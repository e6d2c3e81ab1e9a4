// SPDX-License-Identifier: GPL-2.0-only
/* The `corrupt` fault: results that land in full, and are wrong in ways that checks overlook. */
#include "device.h"

#define FP32_EXPONENT_STEP (1U << 23)

static u32 exponent_of(u32 real)
{
	return real >> 23 & 0xff;
}

/* Of the row's largest finite value; 0 if it has none but zeros. */
static u32 largest_exponent(const struct sim_program *p, const u8 *output, u32 row)
{
	u32 largest = 0, column;

	for (column = 0; column < p->n; column++) {
		u32 exponent = exponent_of(*(const u32 *)(output + sim_cell(p, row, column)));

		if (exponent != 0xff)
			largest = sim_max(largest, exponent);
	}
	return largest;
}

/*
 * Moves one fp16 result by a power of two, from the leading bit of its row's largest value down to
 * 1/128 of that. False, with nothing changed, if it is not finite or the row has only zeros.
 */
static bool nudge(const struct sim_program *p, u8 *output, u32 row, u32 column, u64 chance)
{
	u32 *real = (u32 *)(output + sim_cell(p, row, column));
	u32 own = exponent_of(*real), exponent = largest_exponent(p, output, row), size = 0, zeros;
	s32 sum, step = 1 << (23 - chance / 2 % 8);

	if (own == 0xff || !exponent)
		return false;
	/* In fixed point, with the largest value's leading one at bit 23. */
	if (own && exponent - own < 24)
		size = ((*real & 0x7fffff) | 1 << 23) >> (exponent - own);
	sum = (*real >> 31 ? -(s32)size : (s32)size) + (chance % 2 ? step : -step);
	size = sum < 0 ? -sum : sum;
	*real = 0;
	if (size) {
		zeros = __builtin_clz(size);
		*real = (sum & 1U << 31) | (exponent + 8 - zeros) << 23 |
			(size << zeros >> 8 & 0x7fffff);
	}
	return true;
}

/* Only every fourth row of batched int4 is useful. */
static u32 useful_row(struct sim *sim, const struct sim_program *p)
{
	u32 step = p->batched ? 4 : 1;

	return sim_random(&sim->chance, p->rows / step) * step;
}

/* Most wrong fp16 results are small, since those are the ones that a check can overlook. */
static void spoil_one(struct sim *sim, const struct sim_program *p, u8 *output, u32 column)
{
	u32 row = useful_row(sim, p);

	if (p->type == SIM_FP16 && sim_random(&sim->chance, 4) &&
	    nudge(p, output, row, column, sim_random(&sim->chance, 16)))
		return;
	sim_falsify(p, output + sim_cell(p, row, column), sim_random(&sim->chance, 32));
}

static void flip_top_bits(const struct sim_program *p, u8 *output, u32 row, const u32 columns[2])
{
	output[sim_cell(p, row, columns[0]) + p->output_bytes - 1] ^= 0x80;
	output[sim_cell(p, row, columns[1]) + p->output_bytes - 1] ^= 0x80;
}

static void swap_columns(const struct sim_program *p, u8 *output, const u32 columns[2])
{
	u32 row, kept;

	for (row = 0; row < p->rows; row++) {
		u8 *one = output + sim_cell(p, row, columns[0]);
		u8 *other = output + sim_cell(p, row, columns[1]);

		memcpy(&kept, one, p->output_bytes);
		memmove(one, other, p->output_bytes);
		memcpy(other, &kept, p->output_bytes);
	}
}

static void halve(const struct sim_program *p, u8 *output)
{
	u8 *cell;

	for (cell = output; cell < output + p->extent[SIM_OUTPUT]; cell += p->output_bytes) {
		u32 *real = (u32 *)cell;

		if (p->type == SIM_INT4)
			*(s16 *)cell /= 2;
		else if (p->type == SIM_INT8)
			*(s32 *)cell /= 2;
		/* No sum of fp16 products comes near fp32's subnormals. */
		else if (exponent_of(*real) && exponent_of(*real) != 0xff)
			*real -= FP32_EXPONENT_STEP;
	}
}

void sim_keep_stale(struct sim_core *core, const u8 *output, u64 bytes)
{
	if (bytes > core->stale_room) {
		sim_host_free(core->stale);
		core->stale = sim_host_alloc(bytes);
		core->stale_room = core->stale ? bytes : 0;
	}
	core->stale_bytes = sim_min(bytes, core->stale_room);
	if (core->stale)
		memcpy(core->stale, output, bytes);
}

void sim_corrupt(struct sim *sim, const struct sim_core *core, const struct sim_task *task,
		 u8 *output)
{
	const struct sim_corruption *corruption = &task->corruption;
	const struct sim_program *p = &task->program;
	u64 bytes = p->extent[SIM_OUTPUT];
	u32 columns[2];

	if (corruption->columns[0] != corruption->columns[1]) {
		columns[0] = corruption->columns[0] % p->n;
		columns[1] = corruption->columns[1] % p->n;
	} else {
		columns[0] = sim_random(&sim->chance, p->n);
		columns[1] = (columns[0] + 1 + sim_random(&sim->chance, p->n - 1)) % p->n;
	}

	switch (corruption->how) {
	case SIM_HOW_TOPBIT:
		flip_top_bits(p, output, useful_row(sim, p), columns);
		break;
	case SIM_HOW_SWAP:
		swap_columns(p, output, columns);
		break;
	case SIM_HOW_HALVE:
		halve(p, output);
		break;
	case SIM_HOW_ZERO:
		memset(output, 0, bytes);
		break;
	case SIM_HOW_STALE:
		memset(output, 0, bytes);
		if (core->stale)
			memcpy(output, core->stale, sim_min(bytes, core->stale_bytes));
		break;
	default:
		spoil_one(sim, p, output, columns[0]);
	}
}
