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
static uint64_t signature(struct ork_range rows, struct ork_range k, struct ork_range columns)
{
	return (scramble(1, ork_range_end(rows)) - scramble(1, rows.first)) *
	       (scramble(2, ork_range_end(k)) - scramble(2, k.first)) *
	       (scramble(3, ork_range_end(columns)) - scramble(3, columns.first));
}

/* Finds a program's place in the matmul from its input offsets alone. */
static uint64_t locate(const struct ork_block *block, const struct ork_program *p)
{
	const struct ork_block_key *g = &block->key;
	const struct ork_layout *layout = &g->layout;
	struct ork_rect part = g->part;
	size_t bits = ork_form_get(p->form)->input_bits, row_bytes = p->k * bits / 8;
	size_t a = p->offset[DRM_ORK_ACTIVATION] - g->a_offset, b = p->offset[DRM_ORK_WEIGHT];
	uint32_t slice = part.slices.first, rows = block->rows.count * g->split, row;

	for (;; slice++) {
		size_t bytes = ork_slice_k(layout, slice) * bits / 8;

		if (b < bytes * part.columns.count)
			break;
		b -= bytes * part.columns.count;
		a -= slice >= g->rect.slices.first ? bytes * g->rows : 0;
	}
	assert_int_equal(p->k, ork_slice_k(layout, slice));
	assert_true(a % row_bytes == 0 && b % row_bytes == 0);
	row = MIN(a / row_bytes, rows);
	return signature(
		(struct ork_range){ block->rows.first * g->split + row, MIN(p->rows, rows - row) },
		(struct ork_range){ ork_slice_start(layout, slice), p->k },
		(struct ork_range){ part.columns.first + b / row_bytes, p->n });
}

static uint32_t forms_planned;

static void assert_proven_geometry(const struct ork_program *p)
{
	const struct ork_form_desc *form = ork_form_get(p->form);
	uint32_t room = (ORK_CBUF_BANKS - ork_form_set_up(p).data_banks) * ORK_CBUF_BANK_BYTES;

	assert_true(room >= 2 * ORK_CBUF_BANK_BYTES);
	assert_true(room >= form->n_align * ork_program_row_bytes(p));
	if (p->form == ORK_FORM_I4_PANEL && p->rows > 256)
		assert_true(room >= ork_form_extent(p, DRM_ORK_WEIGHT));
	forms_planned |= 1U << p->form;
	assert_in_range(p->n, 1, p->form == ORK_FORM_I4 && p->rows > 16 ? 1024 : 4096);
	if (p->form == ORK_FORM_I4_BATCH && p->n > 64)
		assert_true(p->rows > 1 && p->k <= 1024);
}

static uint64_t check_chain(const struct ork_chain_plan *plan, const struct ork_limits *limits)
{
	static struct ork_task tasks[4095];
	uint64_t total = 0, written = 0;
	struct ork_schedule schedule;
	struct ork_chain *chain;
	struct ork_error error;

	assert_true(plan->a_bytes <= limits->staging_bytes &&
		    plan->c_bytes <= limits->staging_bytes);
	assert_in_range(plan->programs, 1, plan->blocks->key.layout.type == ORK_F16 ? 512 : 4095);
	MUST(ork_schedule(plan, &schedule, tasks));
	free(schedule.patches);
	assert_in_range(schedule.programs, 1, plan->programs);
	if (ork_chain_create(ork_context_device(context), tasks, schedule.task_count, &chain,
			     &error))
		fail_msg("%s", error.message);
	ork_chain_destroy(chain);

	for (const struct ork_task *task = tasks; task < tasks + schedule.programs; task++) {
		const struct ork_block *block = plan->blocks + plan->count - 1;
		const struct ork_program *p = &task->program;
		size_t output = ork_form_extent(p, DRM_ORK_OUTPUT);

		while (block->key.c_offset > p->offset[DRM_ORK_OUTPUT])
			block--;
		assert_proven_geometry(p);
		assert_true(p->offset[DRM_ORK_OUTPUT] + output <= plan->c_bytes);
		assert_true(p->offset[DRM_ORK_ACTIVATION] +
				    ork_form_extent(p, DRM_ORK_ACTIVATION) <=
			    plan->a_bytes);
		written += output;
		total += locate(block, p);
	}
	/* The checker refuses overlaps, so the outputs tile the staging. */
	assert_int_equal(written, plan->c_bytes);
	return total;
}

static void check_random_plan(struct rng *rng)
{
	static const uint32_t routed_rows[1];
	static struct ork_pack pack;
	struct ork_options options = { .cores = rng_range(rng, 1, 3) };
	struct ork_packed_b b = { .desc.type = rng_range(rng, 0, 2) };
	const struct ork_b_type *type = &ork_b_types[b.desc.type];
	struct ork_source own;
	struct ork_layout *layout = &b.layout;
	struct drm_ork_query device = query();
	struct ork_gemm gemm = { .b = &b };
	struct ork_planner planner;
	struct ork_limits limits;
	uint64_t total = 0;

	do {
		gemm.m = log_uniform(rng, 13);
		b.desc.k = log_uniform(rng, 17);
		b.desc.n = log_uniform(rng, 18);
	} while ((uint64_t)(gemm.m + 32) * (b.desc.k + 512) * (b.desc.n + 256) > 1ULL << 31);
	b.desc.rotated = rng_range(rng, 0, 1);
	b.desc.group = rng_range(rng, 0, 5) ? 0 : 256 * rng_range(rng, 1, 20);
	MUST(!ork_layout_init(layout, &b.desc, NULL));
	if (layout->type == ORK_I4)
		ork_layout_set_slice(layout, 32 * rng_range(rng, 15, 64));
	gemm.type = rng_range(rng, 0, 1) ? &type->same : &type->wide;
	gemm.a.index = rng_range(rng, 0, 5) ? NULL : routed_rows;
	b.source = rng_range(rng, 0, 5) ? NULL : &own;
	gemm.m_padded = gemm.a.index || b.source ? ork_padded_rows(gemm.m) : gemm.m;
	device.space_size >>= rng_range(rng, 0, 1) * rng_range(rng, 8, 10);
	limits = ork_limits_of(&device);
	ork_layout_cut(layout, b.source ? limits.staging_bytes / 2 : limits.part_bytes,
		       b.source ? UINT32_MAX : ORK_MAX_SLICE);
	ork_planner_init(&planner, &gemm, 1, &limits, &options);
	if (rng_range(rng, 0, 1))
		gemm.level =
			rng_range(rng, 0, layout->type == ORK_I4 ? ORK_LEVEL_ROW : ORK_LEVEL_BASIC);

	while (!ork_planner_done(&planner)) {
		assert_int_equal(ork_plan_pack(&planner, &pack, NULL), 0);
		while (pack.chained < pack.count) {
			struct ork_chain_plan plan;

			ork_plan_chain(&planner, &pack, &plan);
			total += check_chain(&plan, &limits);
		}
	}
	assert_int_equal(total, signature((struct ork_range){ 0, gemm.m * gemm.type->split },
					  (struct ork_range){ 0, layout->k_padded },
					  (struct ork_range){ 0, layout->n_padded }));
}

static void random_plans_cover_each_output_once(void **state)
{
	struct rng rng = { 5 };

	for (int i = 0; i < 5000; i++)
		check_random_plan(&rng);
	assert_int_equal(forms_planned, EVERY_FORM);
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

/* The most rows that a program takes: one more makes two bands. */
static void rows_are_those_of_boards(void **state)
{
	static const struct {
		uint32_t type, k, n, rows;
	} cases[] = {
		{ ORK_I8, 512, 256, 640 },   { ORK_I8, 1024, 256, 320 },
		{ ORK_I8, 1536, 256, 192 },  { ORK_I8, 2560, 256, 64 },
		{ ORK_I8, 4096, 4096, 64 },  { ORK_I8, 96, 256, 256 },
		{ ORK_F16, 1024, 64, 128 },  { ORK_F16, 512, 16, 320 },
		{ ORK_F16, 128, 1024, 128 }, { ORK_I4, 2048, 1024, 128 },
	};
	const struct ork_options one_core = { .flags = ORK_OPTION_BASIC_FORMS, .cores = 1 };
	uint32_t busiest;

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct ork_shape shape = { .type = cases[i].type,
					   .m = cases[i].rows,
					   .k = cases[i].k,
					   .n = cases[i].n,
					   .k_slice = cases[i].type == ORK_I4 ? cases[i].k : 0 };
		struct ork_program p = first_program(shape, one_core, &busiest);

		if (p.rows != shape.m || p.k != shape.k || p.n != shape.n)
			fail_msg("case %zu gives %ux%ux%u", i, p.rows, p.k, p.n);
		shape.m++;
		assert_int_equal(first_program(shape, one_core, &busiest).rows, shape.m / 2 + 1);
	}
}

static void batched_tiles_are_those_of_boards(void **state)
{
	static const struct {
		uint32_t m, k, rows, columns;
	} cases[] = {
		{ 128, 2048, 8, 64 },
		/* A short tail is worth one more band, unless it is of one row. */
		{ 128, 512, 31, 320 },
		{ 130, 512, 32, 320 },
		{ 129, 512, 31, 320 },
		{ 132, 768, 21, 320 },
		{ 11, 512, 11, 64 },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct ork_shape shape = { .type = ORK_I4,
					   .m = cases[i].m,
					   .k = cases[i].k,
					   .n = 2048,
					   .k_slice = cases[i].k };
		uint32_t busiest;
		struct ork_program p = first_program(
			shape, (struct ork_options){ .flags = ORK_OPTION_BATCH_FORM }, &busiest);

		if (p.rows != cases[i].rows || p.k != shape.k || p.n != cases[i].columns)
			fail_msg("case %zu gives %ux%ux%u", i, p.rows, p.k, p.n);
	}
}

static void plans_and_reports_name_the_form_that_runs(void **state)
{
	static const uint32_t fast[] = { ORK_FORM_I8_NATIVE, ORK_FORM_F16_NATIVE,
					 ORK_FORM_I4_PANEL };
	static const struct {
		struct ork_options options;
		bool fast;
	} cases[] = {
		{ { 0 }, true },
		{ { .flags = ORK_OPTION_NO_RECOVERY }, true },
		{ { .tile_rows = 16, .tile_columns = 64 }, true },
		{ { .flags = ORK_OPTION_BASIC_FORMS }, false },
	};

	for (uint32_t i = 0; i < 3 * COUNT(cases); i++) {
		struct ork_shape shape = { .type = i % 3, .m = 256, .k = 256, .n = 128 };
		struct trial t = TRIAL(shape.type, shape.m, shape.k, shape.n);
		uint32_t form = cases[i / 3].fast ? fast[t.type] : ork_form_get(fast[t.type])->base;
		uint32_t busiest;

		assert_int_equal(first_program(shape, cases[i / 3].options, &busiest).form, form);
		MUST(!ork_context_configure(context, &cases[i / 3].options, NULL));
		trial_pack(&t, context);
		assert_exact(&t);
		assert_int_equal(t.report.form, form);
		trial_free(&t);
	}
}

static void forced_rows_take_a_form_that_fits_them(void **state)
{
	for (uint32_t i = 0; i < 3 * 128; i++) {
		struct ork_shape shape = { .type = i % 3, .m = 512, .k = 256, .n = 256 };
		struct ork_options options = { .tile_rows = i / 3 + 1 };
		uint32_t busiest;

		assert_int_equal(first_program(shape, options, &busiest).rows, options.tile_rows);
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
		cmocka_unit_test(rows_are_those_of_boards),
		cmocka_unit_test(batched_tiles_are_those_of_boards),
		FIXTURE_TEST(plans_and_reports_name_the_form_that_runs),
		cmocka_unit_test(forced_rows_take_a_form_that_fits_them),
		cmocka_unit_test(unpadded_int4_needs_a_tenth_of_the_programs),
		cmocka_unit_test(absurd_shapes_are_refused),
	};

	return cmocka_run_group_tests_name("libork plans", tests, NULL, NULL);
}
