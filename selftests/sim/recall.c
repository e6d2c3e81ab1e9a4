// SPDX-License-Identifier: GPL-2.0-only
/*
 * Sums that have been computed before. A benchmark repeats its matmuls hundreds
 * of times, and in the VM the arithmetic of one takes seconds. Every input byte
 * is still read, so this changes no result and no simulated time.
 */
#include "device.h"

struct sim_result {
	struct sim_result *next;
	u64 key;
	u8 output[];
};

static u64 absorb(u64 sum, u64 word)
{
	return (word ^ (sum >> 29 | sum << 35)) * 0x9e3779b97f4a7c15ULL;
}

/* Operands are whole atoms. */
static u64 digest(u64 sum, const u8 *data, u64 bytes)
{
	const u64 *word = (const u64 *)data, *end = word + bytes / sizeof(*word);

	for (; word < end; word += 2)
		sum = absorb(absorb(sum, word[0]), word[1]);
	return sim_mix(sum);
}

static u64 key_of(const struct sim_program *p, const u8 *activation, const u8 *weight)
{
	const u32 shape[] = { p->type,
			      p->width,
			      p->rows,
			      p->k,
			      p->n,
			      p->fetch_lines,
			      p->fetch_line_step,
			      p->fetch_atom_step,
			      p->store_group_step,
			      p->store_row_step,
			      p->store_atom_step };
	u64 sum = 0;
	u32 i;

	for (i = 0; i < SIM_COUNT(shape); i++)
		sum = sim_mix(sum + shape[i]);
	sum = digest(sum, activation, p->extent[SIM_ACTIVATION]);
	return digest(sum, weight, p->extent[SIM_WEIGHT]);
}

void sim_recall_or_compute(struct sim *sim, const struct sim_program *p, const u8 *activation,
			   const u8 *weight, u8 *output)
{
	u64 bytes = p->extent[SIM_OUTPUT], key;
	struct sim_result **list, *result;

	if (!sim->recall.limit) {
		sim_compute(p, activation, weight, output, sim->scratch);
		return;
	}
	key = key_of(p, activation, weight);
	list = &sim->recall.lists[key % SIM_COUNT(sim->recall.lists)];
	for (result = *list; result; result = result->next) {
		if (result->key == key) {
			memcpy(output, result->output, bytes);
			return;
		}
	}

	sim_compute(p, activation, weight, output, sim->scratch);
	if (sim->recall.used + sizeof(*result) + bytes > sim->recall.limit)
		return;
	result = sim_host_alloc(sizeof(*result) + bytes);
	if (!result)
		return;
	sim->recall.used += sizeof(*result) + bytes;
	result->next = *list;
	result->key = key;
	memcpy(result->output, output, bytes);
	*list = result;
}

void sim_recall_restart(struct sim *sim, u64 limit)
{
	struct sim_result *result;
	u32 i;

	for (i = 0; i < SIM_COUNT(sim->recall.lists); i++) {
		while ((result = sim->recall.lists[i])) {
			sim->recall.lists[i] = result->next;
			sim_host_free(result);
		}
	}
	sim->recall.used = 0;
	sim->recall.limit = limit;
}
