// SPDX-License-Identifier: GPL-2.0-only
/* One task: what it computes, and when and whether each atom of that lands. */
#include "device.h"

#define WAVES 8
/* Late writes end 16 ms after the interrupt. */
#define LATE_WAVE_NS (2 * SIM_MS)
/* Those of batched int4 end after 160 us, which is what checking them has cost on a board. */
#define TRAILING_WAVE_NS (20 * SIM_US)
/* Batched int4 stores 64 columns of a useful row, then of three padding rows. */
#define BATCH_ROW_ATOMS 8
#define BATCH_PADDING_ATOMS (3 * BATCH_ROW_ATOMS)

/* A task's output on its way to DRAM. Wave 0 lands as the task ends, the others later. */
struct sim_flight {
	struct sim_flight *next;
	struct sim_range range;
	u64 start, wave_ns, shuffle;
	bool batched, last;
	u32 wave, hole;
	u8 data[];
};

static u32 wave_of(const struct sim_flight *flight, u32 atom)
{
	u32 atoms = flight->range.bytes / SIM_ATOM;

	if (flight->batched && atom / BATCH_ROW_ATOMS % 4) {
		if (!flight->last)
			return 0;
		if (atom >= atoms - BATCH_PADDING_ATOMS)
			return WAVES;
	}
	if (flight->shuffle)
		return 1 + sim_mix(flight->shuffle + atom) % WAVES;
	return 1 + (u64)atom * (WAVES - 1) / atoms;
}

/* Lands every wave up to @wave that has not landed yet. */
static void land(struct sim_flight *flight, u32 wave)
{
	u8 *dram = sim_memory_dram(&flight->range);
	bool more = false;
	u64 atom;

	for (atom = 0; atom < flight->range.bytes / SIM_ATOM; atom++) {
		u32 own = wave_of(flight, atom);

		more |= own > wave;
		if (own >= flight->wave && own <= wave && atom != flight->hole)
			memcpy(dram + atom * SIM_ATOM, flight->data + atom * SIM_ATOM, SIM_ATOM);
	}
	sim_memory_evict(&flight->range);
	flight->wave = more ? wave + 1 : WAVES + 1;
}

void sim_flights_land(struct sim *sim, u64 until)
{
	struct sim_flight **link = &sim->flights, *flight;

	while ((flight = *link)) {
		if (until >= flight->start + flight->wave * flight->wave_ns)
			land(flight, sim_min((until - flight->start) / flight->wave_ns, WAVES));
		if (flight->wave <= WAVES) {
			link = &flight->next;
			continue;
		}
		*link = flight->next;
		sim_host_free(flight);
	}
}

bool sim_flights_use(const struct sim *sim, const struct sim_range *range)
{
	const struct sim_flight *flight;

	for (flight = sim->flights; flight; flight = flight->next) {
		if (sim_ranges_overlap(&flight->range, range))
			return true;
	}
	return false;
}

void sim_flights_drop(struct sim *sim)
{
	while (sim->flights) {
		struct sim_flight *flight = sim->flights;

		sim->flights = flight->next;
		sim_host_free(flight);
	}
}

/* Counts only the useful atoms, and returns the index among all. */
static u32 useful_atom(struct sim *sim, const struct sim_program *p, u32 wanted)
{
	u32 atoms = p->extent[SIM_OUTPUT] / SIM_ATOM / (p->batched ? 4 : 1);
	u32 atom = wanted == SIM_ANY_ATOM ? sim_random(&sim->chance, atoms)
					  : sim_min(wanted, atoms - 1);

	return p->batched ? atom + atom / BATCH_ROW_ATOMS * BATCH_PADDING_ATOMS : atom;
}

static void falsify(const struct sim_program *p, u8 *output, u32 first_row, u32 columns)
{
	u32 row, column;

	for (row = first_row; row < p->rows; row++) {
		for (column = 0; column < columns; column++) {
			u64 cell = sim_cell(p, row, column);

			sim_falsify(p, output + cell, sim_mix(cell));
		}
	}
}

static void produce(struct sim *sim, struct sim_core *core, const struct sim_task *task, u8 *output)
{
	const struct sim_program *p = &task->program;
	u64 bytes = p->extent[SIM_WEIGHT], window = p->weight_banks * SIM_BANK_BYTES;
	const u8 *weights = sim_memory_dram(&task->range[SIM_WEIGHT]);

	if (core->keeps_weights && !p->reuses_weights)
		memcpy(core->weights, weights, sim_min(bytes, window));
	if (p->reuses_weights && bytes <= window)
		weights = core->weights;
	sim_recall_or_compute(sim, p, sim_memory_dram(&task->range[SIM_ACTIVATION]), weights,
			      output);

	if (task->wrong)
		falsify(p, output, 0, p->n);
	else if (p->reuses_weights && bytes > window)
		falsify(p, output, 0, p->n - window * p->n / bytes);
	else
		falsify(p, output, sim_rows_that_fit(p), p->n);
	if (task->faults & SIM_FAULT(CORRUPT))
		sim_corrupt(sim, core, task, output);
	else if (task == core->tasks)
		sim_keep_stale(core, output, p->extent[SIM_OUTPUT]);
}

/* NULL if the task's writes land as it ends. */
static struct sim_flight *delay(struct sim *sim, const struct sim_core *core,
				const struct sim_task *task)
{
	bool late = task->faults & (SIM_FAULT(LATE) | SIM_FAULT(POWEROFF));
	bool last = task == &core->tasks[core->count - 1];
	struct sim_flight *flight;

	if (!late && !(last && task->program.batched && sim_board_trails(sim)))
		return NULL;
	flight = sim_host_alloc(sizeof(*flight) + task->range[SIM_OUTPUT].bytes);
	if (!flight) {
		sim_host_log("no memory to hold back a task's writes");
		return NULL;
	}
	flight->range = task->range[SIM_OUTPUT];
	flight->start = late ? sim->job_end : task->end;
	flight->wave_ns = late ? LATE_WAVE_NS : TRAILING_WAVE_NS;
	flight->shuffle = late ? 1 + sim_random(&sim->chance, ~0U) : 0;
	flight->batched = task->program.batched;
	flight->last = last;
	return flight;
}

void sim_task_run(struct sim *sim, struct sim_core *core, const struct sim_task *task)
{
	u32 hole = SIM_ANY_ATOM;
	struct sim_flight *flight;
	u8 *dram, kept[SIM_ATOM];

	sim->stats.tasks++;
	if (task->faults & SIM_FAULT(DROP))
		return;
	if (task->faults & SIM_FAULT(HOLE))
		hole = useful_atom(sim, &task->program, task->atom);

	flight = delay(sim, core, task);
	if (flight) {
		produce(sim, core, task, flight->data);
		flight->hole = hole;
		land(flight, 0);
		flight->next = sim->flights;
		sim->flights = flight;
		return;
	}

	dram = sim_memory_dram(&task->range[SIM_OUTPUT]);
	if (hole != SIM_ANY_ATOM)
		memcpy(kept, dram + (u64)hole * SIM_ATOM, SIM_ATOM);
	produce(sim, core, task, dram);
	if (hole != SIM_ANY_ATOM)
		memcpy(dram + (u64)hole * SIM_ATOM, kept, SIM_ATOM);
	sim_memory_evict(&task->range[SIM_OUTPUT]);
}
