// SPDX-License-Identifier: MIT
/* The planner. Only the kernel's checker is needed of the device: nothing runs. */
#include "fixture.h"
#include "plan/partition.h"

static uint64_t scramble(uint64_t axis, uint64_t place)
{
	struct rng rng = { axis << 40 | place };

	return rng_next(&rng);
}

/* Adds up over boxes that tile a larger one; any gap or overlap spoils the total. */
static uint64_t signature(struct ork_span rows, struct ork_span k, struct ork_span columns)
{
	return (scramble(1, ork_span_end(rows)) - scramble(1, rows.first)) *
	       (scramble(2, ork_span_end(k)) - scramble(2, k.first)) *
	       (scramble(3, ork_span_end(columns)) - scramble(3, columns.first));
}

/* Finds a program's place in the matmul from its input offsets alone. */
static uint64_t locate(const struct ork_piece *piece, const struct ork_program *p)
{
	const struct ork_block *block = &piece->block;
	const struct ork_layout *layout = &block->layout;
	size_t bits = ork_form_rules(p->form)->input_bits, row_bytes = p->k * bits / 8;
	size_t a = p->offset[DRM_ORK_ACTIVATION] - block->a_offset;
	size_t b = p->offset[DRM_ORK_WEIGHT];
	uint32_t slice = block->part.slices.first;

	for (;; slice++) {
		size_t bytes = ork_slice_k(layout, slice) * bits / 8;

		if (b < bytes * block->part.columns.count)
			break;
		b -= bytes * block->part.columns.count;
		a -= slice >= block->region.slices.first ? bytes * block->rows : 0;
	}
	assert_int_equal(p->k, ork_slice_k(layout, slice));
	assert_true(a % row_bytes == 0 && b % row_bytes == 0);
	return signature(
		(struct ork_span){ piece->first_row * block->split + a / row_bytes, p->rows },
		(struct ork_span){ ork_slice_start(layout, slice), p->k },
		(struct ork_span){ block->part.columns.first + b / row_bytes, p->n });
}

static void assert_proven_geometry(const struct ork_program *p)
{
	assert_in_range(p->n, 1, p->form == ORK_FORM_I4 ? 1024 : 4096);
	if (p->form == ORK_FORM_I4_BATCH && p->n > 64)
		assert_true(p->rows > 1 && p->k <= 1024);
}

static uint64_t check_kick(const struct ork_kick *kick, const struct ork_limits *limits)
{
	static struct ork_task tasks[4095];
	static struct ork_cell cells[4095];
	struct ork_schedule schedule = { .cells = cells };
	uint32_t done[ORK_MAX_CORES] = { 0 }, *counts = schedule.task_count;
	uint64_t total = 0, written = 0;
	struct ork_chain *chain;
	struct ork_error error;

	assert_true(kick->a_bytes <= limits->staging_bytes &&
		    kick->c_bytes <= limits->staging_bytes);
	assert_in_range(kick->programs, 1,
			kick->pieces[0].block.layout.type == ORK_F16 ? 512 : 4095);
	ork_kick_schedule(kick, &schedule, tasks);
	assert_int_equal(counts[0] + counts[1] + counts[2], kick->programs);
	if (ork_chain_create(ork_context_device(context), tasks, counts, &chain, &error))
		fail_msg("%s", error.message);
	ork_chain_destroy(chain);

	for (const struct ork_cell *cell = cells; cell < cells + schedule.cell_count; cell++) {
		size_t base = (cell->core > 0 ? counts[0] : 0) + (cell->core > 1 ? counts[1] : 0);

		for (; done[cell->core] < cell->end; done[cell->core]++) {
			const struct ork_program *p = &tasks[base + done[cell->core]].program;
			size_t output = ork_program_extent(p, DRM_ORK_OUTPUT);

			assert_proven_geometry(p);
			assert_true(p->offset[DRM_ORK_OUTPUT] + output <= kick->c_bytes);
			assert_true(p->offset[DRM_ORK_ACTIVATION] +
					    ork_program_extent(p, DRM_ORK_ACTIVATION) <=
				    kick->a_bytes);
			written += output;
			total += locate(&kick->pieces[cell->piece], p);
		}
	}
	/* The checker refuses overlaps, so the outputs tile the staging. */
	assert_int_equal(written, kick->c_bytes);
	return total;
}

static void check_random_plan(struct rng *rng)
{
	static struct ork_kick kick;
	struct drm_ork_query device = query();
	struct ork_tiling_goal goal = { .cores = rng_range(rng, 1, 3) };
	uint32_t type = rng_range(rng, 0, 2), k, n;
	struct ork_op op = { 0 };
	struct ork_limits limits;
	struct ork_layout layout;
	struct ork_cursor cursor;
	struct ork_piece piece;
	struct ork_grid grid;
	uint64_t total = 0;

	do {
		op.m = log_uniform(rng, 13);
		k = log_uniform(rng, 18);
		n = log_uniform(rng, 18);
	} while ((uint64_t)(op.m + 32) * (k + 512) * (n + 256) > 1ULL << 32);
	MUST(!ork_layout_init(&layout, type, k, n,
			      rng_range(rng, 0, 5) ? 0 : 256 * rng_range(rng, 1, 20), NULL));
	if (type == ORK_I4) {
		op.flags = rng_range(rng, 0, 1) ? ORK_OP_W4A8 : 0;
		goal.rung = rng_range(rng, 0, 1) * rng_range(rng, 1, ORK_RUNG_SAFE);
		ork_layout_set_slice(&layout, 128 * rng_range(rng, 4, 18));
	}
	device.space_size >>= rng_range(rng, 0, 1) * 8;
	limits = ork_limits_of(&device);
	grid = ork_grid_choose(&layout, limits.part_bytes);
	ork_cursor_start(&cursor, &op, &layout, &grid, &goal);
	ork_kick_start(&kick, goal.cores);
	do {
		assert_int_equal(ork_cursor_peek(&cursor, &limits, &piece, NULL), 0);
		if (ork_kick_add(&kick, &limits, &piece))
			continue;
		total += check_kick(&kick, &limits);
		ork_kick_start(&kick, goal.cores);
		assert_true(ork_kick_add(&kick, &limits, &piece));
	} while (ork_cursor_advance(&cursor));
	assert_int_equal(total + check_kick(&kick, &limits),
			 signature((struct ork_span){ 0, op.m * ork_op_split(&op) },
				   (struct ork_span){ 0, layout.k_padded },
				   (struct ork_span){ 0, layout.n_padded }));
}

static void random_plans_cover_each_output_once(void **state)
{
	struct rng rng = { 5 };

	for (int i = 0; i < 5000; i++)
		check_random_plan(&rng);
}

/* The first program of a plan's first chain, and how many its busiest core has. */
static struct ork_program first_program(struct ork_shape shape, struct ork_options options,
					uint32_t *busiest)
{
	struct ork_plan_chain chain;
	struct ork_program program;
	struct ork_plan *plan;

	assert_int_equal(ork_plan_create(&shape, &options, &plan, NULL), 0);
	assert_int_equal(ork_plan_get_chain(plan, ork_plan_chain_count(plan), &chain, NULL),
			 -EINVAL);
	assert_int_equal(ork_plan_get_chain(plan, 0, &chain, NULL), 0);
	program = chain.tasks->program;
	*busiest = MAX(chain.task_count[0], MAX(chain.task_count[1], chain.task_count[2]));
	ork_plan_destroy(plan);
	return program;
}

static void geometries_are_those_of_boards(void **state)
{
	static const struct {
		uint32_t type, batched, m, k, n;
		uint32_t rows, program_k, program_n;
	} cases[] = {
		{ ORK_I8, 0, 999, 512, 256, 704, 512, 256 },
		{ ORK_I8, 0, 999, 1024, 256, 320, 1024, 256 },
		{ ORK_I8, 0, 999, 1536, 256, 192, 1536, 256 },
		{ ORK_I8, 0, 999, 2560, 256, 128, 2560, 256 },
		{ ORK_I8, 0, 999, 4096, 8192, 64, 4096, 4096 },
		{ ORK_I8, 0, 999, 4608, 256, 320, 1024, 256 },
		{ ORK_I8, 0, 999, 96, 256, 256, 96, 256 },
		{ ORK_F16, 0, 999, 2048, 1024, 176, 1024, 1024 },
		{ ORK_F16, 0, 999, 1024, 64, 128, 1024, 64 },
		{ ORK_F16, 0, 999, 512, 16, 320, 512, 16 },
		{ ORK_F16, 0, 999, 128, 1024, 128, 128, 1024 },
		{ ORK_I4, 0, 999, 2048, 2048, 128, 2048, 1024 },
		{ ORK_I4, 1, 128, 2048, 2048, 8, 2048, 64 },
		/* A short tail is worth one more band, unless it is of one row. */
		{ ORK_I4, 1, 128, 512, 2048, 31, 512, 320 },
		{ ORK_I4, 1, 130, 512, 2048, 32, 512, 320 },
		{ ORK_I4, 1, 129, 512, 2048, 31, 512, 320 },
		{ ORK_I4, 1, 132, 768, 2048, 21, 768, 320 },
		{ ORK_I4, 1, 11, 512, 2048, 11, 512, 64 },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct ork_shape shape = { .type = cases[i].type,
					   .m = cases[i].m,
					   .k = cases[i].k,
					   .n = cases[i].n,
					   .k_slice = cases[i].type == ORK_I4 ? cases[i].k : 0 };
		struct ork_options options = { .cores = cases[i].batched ? 3 : 1,
					       .flags = cases[i].batched * ORK_OPTION_BATCH_FORM };
		uint32_t busiest;
		struct ork_program p = first_program(shape, options, &busiest);

		if (p.rows != cases[i].rows || p.k != cases[i].program_k ||
		    p.n != cases[i].program_n)
			fail_msg("case %zu gives %ux%ux%u", i, p.rows, p.k, p.n);
	}
}

static void unpadded_int4_needs_a_tenth_of_the_programs(void **state)
{
	struct ork_shape shape = { .type = ORK_I4, .m = 128, .k = 2048, .n = 2048 };
	uint32_t busiest;

	first_program(shape, (struct ork_options){ 0 }, &busiest);
	assert_in_range(busiest, 1, 17);
	shape.k_slice = 2048;
	first_program(shape, (struct ork_options){ .flags = ORK_OPTION_BATCH_FORM }, &busiest);
	assert_int_equal(busiest, 176);
}

static void absurd_shapes_are_refused(void **state)
{
	struct ork_shape shape = { .m = 1 << 30, .k = 1 << 27, .n = 1 << 27 };
	struct ork_error error;
	struct ork_plan *plan;

	assert_refused(ork_plan_create(&shape, NULL, &plan, &error), -E2BIG, error, "chains");
	shape.k++;
	assert_refused(ork_plan_create(&shape, NULL, &plan, &error), -EINVAL, error, "134217728");
	shape = (struct ork_shape){ .type = ORK_I4, .m = 1, .k = 4096, .n = 1, .k_slice = 4096 };
	assert_refused(ork_plan_create(&shape, NULL, &plan, &error), -EINVAL, error, "K-slice");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(random_plans_cover_each_output_once),
		cmocka_unit_test(geometries_are_those_of_boards),
		cmocka_unit_test(unpadded_int4_needs_a_tenth_of_the_programs),
		cmocka_unit_test(absurd_shapes_are_refused),
	};

	return cmocka_run_group_tests_name("libork plans", tests, NULL, NULL);
}
