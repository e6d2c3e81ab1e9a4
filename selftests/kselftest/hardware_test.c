// SPDX-License-Identifier: MIT
/*
 * What the design takes the silicon to do, although nobody has shown it. The simulator shares
 * those assumptions, so only a board can settle them. docs/hardware-questions.md lists them.
 */
#include <math.h>
#include <sys/sysinfo.h>

#include "fixture.h"

#define SHAPE(name, r, depth, width) \
	((struct ork_program){ .form = ORK_FORM_##name, .rows = (r), .k = (depth), .n = (width) })

#define MARGIN 32768

/* The simulator is slow and has no luck to run out of, so it gets the second figure. */
#define ON_BOARD(figure, simulated_figure) (dut.simulated ? (simulated_figure) : (figure))

/* No rerun may hide a failure here. But healthy boards lose a job in 500, so a few may miss. */
static void expect_reliable(struct __test_metadata *_metadata, struct rig *rig, unsigned int runs)
{
	const struct ork_program *p = &rig->tasks[0].program;
	unsigned int misses = 0;

	while (runs--) {
		int ret = rig_run(rig, 0);

		/* Bad jobs add up to a stuck core, so stop at the first sign. */
		ASSERT_TRUE(ret ? ret == -EIO && ++misses < ON_BOARD(3, 1) : rig_exact(rig))
		TH_LOG("%s %ux%ux%u: verdict %d", ork_form_get(p->form)->name, p->rows, p->k, p->n,
		       ret);
	}
}

static void expect_shape_works(struct __test_metadata *_metadata, struct ork_program shape)
{
	struct rig *rig = rig_build(rig_plan(dut.fd, shape, 1, ON_BOARD(2, 1)));

	expect_reliable(_metadata, rig, ON_BOARD(4, 1));
	rig_free(rig);
}

TEST_F(form, several_cores_need_no_rerun)
{
	for (uint32_t cores = 1; cores <= dut.cores; cores++)
		expect_reliable(_metadata, dut_rig(self->shape, cores, 8), ON_BOARD(100, 2));
}

TEST_F(npu, unpadded_int4_with_the_low_nibble_first)
{
	static const uint32_t rows[] = { 1, 2, 3, 7, 32, 100, 128 };

	for (size_t i = 0; i < ARRAY_SIZE(rows); i++)
		expect_shape_works(_metadata, SHAPE(I4, rows[i], 480, 64));
	expect_shape_works(_metadata, SHAPE(I4, 128, 2048, ON_BOARD(1024, 64)));
}

/* The sources write fewer words than we do, so the others have not run with these layouts. */
TEST_F(npu, native_int8_with_every_register_written)
{
	expect_shape_works(_metadata, SHAPE(I8_NATIVE, 8, 96, 96));
	expect_shape_works(_metadata, SHAPE(I8_NATIVE, 128, 1024, ON_BOARD(8192, 32)));
}

TEST_F(npu, native_fp16_with_every_register_written)
{
	expect_shape_works(_metadata, SHAPE(F16_NATIVE, 4, 32, 16));
	expect_shape_works(_metadata, SHAPE(F16_NATIVE, 384, 384, ON_BOARD(4096, 16)));
}

/* It works in one project and not in another, whose surface stride differs. */
TEST_F(npu, native_fp16_with_one_row)
{
	expect_shape_works(_metadata, SHAPE(F16_NATIVE, 1, 64, 64));
	expect_shape_works(_metadata, SHAPE(F16_NATIVE, 1, 4096, ON_BOARD(4096, 16)));
}

/* Each K leaves another number of atoms in a row's last entry. */
TEST_F(npu, panels_with_the_low_nibble_first)
{
	for (uint32_t k = 128; k < 256; k += 32)
		expect_shape_works(_metadata, SHAPE(I4_PANEL, 24, k, 64));
	expect_shape_works(_metadata, SHAPE(I4_PANEL, 256, 1472, ON_BOARD(4096, 64)));
}

TEST_F(form, rows_up_to_the_data_bank_law)
{
	/* From K = 2048 on, boards lose batched programs that the law allows. */
	uint32_t last_k =
		variant->form == ORK_FORM_I4_BATCH ? 2016 : ork_form_get(variant->form)->max_k;
	struct drm_ork_refusal why;

	REQUIRE_RISKY();
	for (uint32_t k = 32; k <= last_k; k += ON_BOARD(32, 992)) {
		struct ork_program shape = { .form = variant->form, .rows = 704, .k = k, .n = 64 };

		while (!ork_form_admits(&shape, &why))
			shape.rows--;
		expect_shape_works(_metadata, shape);
	}
}

TEST_F(npu, fp16_with_one_weight_bank)
{
	REQUIRE_RISKY();
	/* Down from the width that is known to work, to the least that the checker accepts. */
	for (uint32_t n = ON_BOARD(1024, 80); n >= 80; n -= 16)
		expect_shape_works(_metadata, SHAPE(F16, 176, 1024, n));
}

TEST_F(form, the_widest_program_spoils_no_later_job)
{
	const struct ork_form_desc *rules = ork_form_get(variant->form);
	struct rig *after = dut_rig(small[ORK_FORM_I8], 1, 1);

	REQUIRE_RISKY();
	REQUIRE(variant->form != ORK_FORM_I4_BATCH, "a reset always follows batched int4");
	expect_shape_works(_metadata,
			   (struct ork_program){
				   .form = variant->form, .rows = 8, .k = 128, .n = rules->max_n });
	expect_reliable(_metadata, after, 4);
}

TEST_F(npu, changes_of_type_need_no_reset)
{
	struct rng rng = { 1 };
	struct rig *rigs[] = { dut_rig(SHAPE(I8, 16, 512, 64), dut.cores, 2),
			       dut_rig(SHAPE(F16, 16, 256, 32), dut.cores, 2),
			       dut_rig(SHAPE(I4, 16, 480, 64), dut.cores, 2),
			       dut_rig(SHAPE(I8_NATIVE, 16, 512, 64), dut.cores, 2),
			       dut_rig(SHAPE(F16_NATIVE, 16, 256, 32), dut.cores, 2),
			       dut_rig(SHAPE(I4_PANEL, 16, 480, 64), dut.cores, 2) };

	for (int run = 0; run < ON_BOARD(1000, 12); run++)
		expect_reliable(_metadata, rigs[rng_range(&rng, 0, ARRAY_SIZE(rigs) - 1)], 1);
}

TEST_F(form, the_first_run_in_new_buffers_is_right)
{
	for (int run = 0; run < ON_BOARD(100, 2); run++) {
		struct rig *rig = rig_build(rig_plan(dut.fd, self->shape, 1, 4));

		expect_reliable(_metadata, rig, 1);
		rig_free(rig);
	}
}

/*
 * Counts the atoms that the NPU writes, from now on, to @rig's output buffer at @offset. A
 * client's own loads could come from the cache. So @watcher is bound there, and the kernel counts
 * its atoms while it still waits for its reset, which follows @resets_ahead others. Returns -1 if
 * this thread was too slow for that.
 */
static int64_t stray_atoms(const struct rig *rig, struct rig *watcher, size_t offset,
			   int resets_ahead)
{
	int64_t start = now_ns() + resets_ahead * 100 * MS, atoms;
	int ret;

	watcher->bindings[DRM_ORK_OUTPUT].handle = rig->buffers[DRM_ORK_OUTPUT].handle;
	watcher->bindings[DRM_ORK_OUTPUT].offset = offset;
	MUST(!rig_submit(watcher, DRM_ORK_SUBMIT_RESET, RIG_ALL_RERUNS));
	ret = rig_drain(watcher, 0, start + 60 * MS);
	atoms = now_ns() < start + 90 * MS ? (int64_t)watcher->counts[0].landed : -1;
	MUST(!(ret == -ETIME ? rig_wait(watcher) : ret));
	return atoms;
}

/* An int8 task whose output has @size bytes. It has run, so that its next submit is quick. */
static struct rig *new_watcher(size_t size)
{
	struct rig *watcher = dut_rig(SHAPE(I8, size / 512, 32, 128), 1, 1);

	MUST(!rig_run(watcher, RIG_ALL_RERUNS));
	return watcher;
}

/* Noise follows the inputs, and a watcher the output. */
TEST_F(form, only_the_extents_matter)
{
	struct rig *rig = dut_plan(self->shape, 1, 1), *watcher = new_watcher(MARGIN);
	size_t end = rig->sizes[DRM_ORK_OUTPUT];
	int64_t atoms;

	REQUIRE_ALONE();
	REQUIRE_KERNEL();
	for (int i = 0; i < DRM_ORK_OPERANDS; i++)
		rig->sizes[i] += MARGIN;
	rig_build(rig);
	for (int i = DRM_ORK_ACTIVATION; i <= DRM_ORK_WEIGHT; i++) {
		rng_fill_i8(&rig->rng, (int8_t *)rig->buffers[i].data, rig->sizes[i]);
		rig_upload(rig, i);
		ASSERT_EQ(0, npu_buffer_sync(dut.fd, rig->buffers[i].handle, 0, 0, rig->sizes[i]));
	}
	EXPECT_RUNS(rig);
	do {
		/* The reset holds the job back until the watcher has been seeded. */
		ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_RESET, RIG_ALL_RERUNS));
		atoms = stray_atoms(rig, watcher, end, 1);
		EXPECT_ENDS_WELL(rig);
	} while (atoms < 0);
	EXPECT_EQ(0, atoms);
}

/* A read of an unmapped page would hang the NPU. rknpu hands out addresses from the top down. */
TEST_F(form, prefetch_ends_within_the_guard)
{
	REQUIRE_RISKY();
	for (int i = DRM_ORK_ACTIVATION; i <= DRM_ORK_WEIGHT; i++) {
		struct npu_buffer topmost = npu_buffer_create(dut.fd, 1 << 16, 0, 0);
		struct rig *rig = rig_build(rig_plan(dut.fd, self->shape, 1, 1));

		npu_buffer_free(dut.fd, &rig->buffers[i]);
		rig->buffers[i] = topmost;
		rig->bindings[i].handle = topmost.handle;
		rig->bindings[i].offset = topmost.size - rig->sizes[i];
		rig_upload(rig, i);
		expect_reliable(_metadata, rig, 4);
		rig_free(rig);
	}
}

TEST_F(form, nothing_lands_after_the_verdict)
{
	struct rig *rig =
		dut_rig((struct ork_program){ .form = variant->form, .rows = 32, .k = 32, .n = 64 },
			dut.cores, 4);
	struct rig *watcher = new_watcher(rig->sizes[DRM_ORK_OUTPUT]);

	REQUIRE_ALONE();
	REQUIRE_KERNEL();
	for (int watched = 0; watched < ON_BOARD(100, 2);) {
		int64_t atoms;

		ASSERT_EQ(0, rig_run(rig, RIG_ALL_RERUNS));
		atoms = stray_atoms(rig, watcher, 0, 0);
		ASSERT_LE(atoms, 0);
		watched += !atoms;
	}
}

/* The counts of a failed job are read after its reset, so slower writes than 50 ms show in them. */
TEST_F(npu, no_write_trails_by_50_ms)
{
	struct rig *rig = dut_rig(SHAPE(I4_BATCH, 64, 256, 256), dut.cores, 2);
	unsigned int misses = 0, runs = ON_BOARD(2000, 2);

	REQUIRE_ALONE();
	for (unsigned int run = 0; run < runs; run++) {
		int ret = rig_run(rig, 0);
		uint32_t missing = 0;

		for (uint32_t i = 0; i < rig->task_count; i++)
			missing += rig->counts[i].total - rig->counts[i].landed;
		if (ret && rig->submit.drain.miss == DRM_ORK_MISS_OUTPUT)
			EXPECT_GT(missing, 0);
		ASSERT_TRUE(ret ? ret == -EIO && ++misses < 40 : rig_exact(rig));
	}
	TH_LOG("%u of %u jobs missed", misses, runs);
}

TEST_F(npu, weight_reuse_up_to_eight_banks)
{
	struct rig *rig = dut_plan(SHAPE(I4_BATCH, 2, 8192, 64), 1, 2);

	REQUIRE_ALONE();
	rig_add(rig, 0, SHAPE(I4_BATCH, 1, 8192, 64), true);
	rig_build(rig);
	for (int run = 0; run < 3; run++) {
		rig_refresh(rig, DRM_ORK_WEIGHT);
		expect_reliable(_metadata, rig, 1);
	}
}

/* 585 products of 7 and -8 make 32760 of either sign, in a slice longer than 480. */
TEST_F(npu, int4_sums_are_exact_up_to_the_column_bound)
{
	REQUIRE_ALONE();
	for (uint32_t form = ORK_FORM_I4; form <= ORK_FORM_I4_BATCH; form++) {
		struct rig *rig = dut_rig(
			(struct ork_program){ .form = form, .rows = 2, .k = 1024, .n = 64 }, 1, 1);
		int8_t *a = rig->tasks[0].plain[DRM_ORK_ACTIVATION];
		int8_t *b = rig->tasks[0].plain[DRM_ORK_WEIGHT];

		memset(a, -8, 1024);
		memset(a + 1024, 7, 1024);
		memset(b, 0, 1024 * 64);
		for (int i = 0; i < 585 * 64; i++)
			b[i] = i % 2 ? 7 : -7;
		rig_upload(rig, DRM_ORK_ACTIVATION);
		rig_upload(rig, DRM_ORK_WEIGHT);
		ASSERT_EQ(0, rig_submit(rig, 0, RIG_ALL_RERUNS));
		EXPECT_ENDS_WELL(rig);
	}
}

TEST_F(npu, fp16_keeps_subnormal_inputs)
{
	struct rig *rig = dut_rig(SHAPE(F16, 4, 256, 32), 1, 1);
	uint16_t *a = rig->tasks[0].plain[DRM_ORK_ACTIVATION];

	for (int i = 0; i < 4 * 256; i++)
		a[i] &= 0x83ff;
	rig_upload(rig, DRM_ORK_ACTIVATION);
	ASSERT_EQ(0, rig_submit(rig, 0, RIG_ALL_RERUNS));
	EXPECT_ENDS_WELL(rig);
}

TEST_F(npu, fp16_infinities_and_nans_land)
{
	struct rig *rig = dut_rig(SHAPE(F16, 3, 32, 16), 1, 1);
	const float *c = (const float *)rig->buffers[DRM_ORK_OUTPUT].data;
	uint16_t *a = rig->tasks[0].plain[DRM_ORK_ACTIVATION];

	a[0] = 0x7c00;
	a[32] = 0x7e00;
	rig_upload(rig, DRM_ORK_ACTIVATION);
	ASSERT_EQ(0, rig_submit(rig, DRM_ORK_SUBMIT_DRAIN, RIG_ALL_RERUNS));
	for (int i = 0; i < 3 * 16; i++)
		EXPECT_EQ(i >= 2 * 16, !!isfinite(c[i]));
}

TEST_F(form, the_longest_chain)
{
	struct ork_program shape = { .form = variant->form, .rows = 2, .k = 32, .n = 64 };

	shape.rows *= ork_form_get(shape.form)->row_align;
	REQUIRE_RISKY();
	expect_reliable(_metadata, dut_rig(shape, dut.cores, ON_BOARD(dut.limits.max_tasks, 100)),
			ON_BOARD(10, 1));
}

/* Each core streams 32 MiB of weights for each task, which takes a board several seconds. */
TEST_F(npu, a_slow_chain_does_not_time_out)
{
	struct ork_program shape = SHAPE(I8, 1, 4096, ON_BOARD(8192, 32));
	struct rig *rig = dut_keep(rig_new(dut.fd, 1));

	REQUIRE_RISKY();
	for (uint32_t i = 0; i < dut.cores * ON_BOARD(400, 4); i++)
		rig_add(rig, i / ON_BOARD(400, 4), shape, i > 0);
	expect_reliable(_metadata, rig_build(rig), 1);
	TH_LOG("it took %llu ms", rig->submit.drain.device_ns / MS);
}

/* rknpu cuts the power 3 s after a call, whatever has been called since. */
TEST_F(npu, jobs_across_the_power_deadline)
{
	struct rig *rig = dut_rig(small[ORK_FORM_I4_BATCH], dut.cores, 4);

	REQUIRE_ALONE();
	REQUIRE_KERNEL();
	for (int64_t end = now_ns() + ON_BOARD(10000, 3500) * MS; now_ns() < end;)
		EXPECT_RUNS(rig);
	sleep_ms(ON_BOARD(4000, 0));
	expect_reliable(_metadata, rig, 4);
}

/* Both boards that have been measured lose this shape. */
TEST_F(npu, a_reset_cures_a_miss)
{
	struct rig *lost = dut_rig(SHAPE(I4_BATCH, 2, 1024, 128), 1, 2);
	struct rig *after = dut_rig(small[ORK_FORM_I4_BATCH], dut.cores, 2);
	int ret;

	REQUIRE_RISKY();
	if (dut.simulated)
		sim_command("fault drop");
	ret = rig_run(lost, 0);
	REQUIRE(ret || !rig_exact(lost), "this board does not lose the shape");
	EXPECT_EQ(-EIO, ret);
	expect_reliable(_metadata, after, 4);
}

/* A kernel without CONFIG_NO_GKI accepts the number of a space, and ignores it. */
TEST_F(npu, each_space_has_addresses_of_its_own)
{
	struct npu_buffer buffers[6] = { 0 };
	struct sysinfo memory;

	REQUIRE_SPACES();
	REQUIRE_RISKY();
	ASSERT_EQ(0, sysinfo(&memory));
	REQUIRE(dut.simulated || (uint64_t)memory.freeram * memory.mem_unit > 6ULL << 30,
		"needs 6 GiB of free memory");
	if (dut.simulated)
		sim_command("space-mib 4");
	/* Three fifths of each of two spaces. */
	for (uint32_t i = 0; i < 6; i++)
		EXPECT_EQ(0, npu_buffer_try(dut.fd, ON_BOARD(4ULL << 30, 4 << 20) / 5, i % 2, 0,
					    &buffers[i]));
	for (int i = 0; i < 6; i++)
		npu_buffer_free(dut.fd, &buffers[i]);
	if (dut.simulated)
		sim_command("space-mib 4096");
}

TEST_HARNESS_MAIN
