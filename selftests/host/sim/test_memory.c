// SPDX-License-Identifier: GPL-2.0-only
/* The cache, and the vendor's address spaces. */
#include "fixture.h"

#define TOP (1ULL << 32)
#define CELLS (4 * 32)

static struct job *small_job(void)
{
	return job_single(ORK_FORM_I8, 4, 64, 32);
}

static void the_device_sees_only_what_was_cleaned(void **state)
{
	struct job *job = small_job();
	struct task *task = &job->tasks[0][0];
	const struct buffer *a = &task->buffers[DRM_ORK_ACTIVATION];

	(void)state;
	memset(task->a, 0, a->args.size);
	memset(a->cpu, 0, a->args.size);
	assert_int_equal(job_run(job), CELLS);
	/* Each row is one line, and touching one byte of it is enough. */
	sim_cache_clean(sim, a->object, 127, 2);
	assert_int_equal(job_run(job), CELLS / 2);
	buffer_clean(a);
	assert_int_equal(job_run(job), 0);
}

static void the_cpu_sees_only_what_was_invalidated(void **state)
{
	struct job *job = small_job();
	const struct task *task = &job->tasks[0][0];
	const struct buffer *c = &task->buffers[DRM_ORK_OUTPUT];

	(void)state;
	assert_int_equal(job_submit(job), 0);
	buffer_clean(c);
	assert_int_equal(layout_wrong(&task->program, task->a, task->b, c->cpu), CELLS);
	sim_cache_invalidate(sim, c->object, 64, 64);
	assert_int_equal(layout_wrong(&task->program, task->a, task->b, c->cpu), CELLS - 16);
	assert_int_equal(job_wrong(job), 0);
}

static void a_dirty_line_is_evicted_over_a_result(void **state)
{
	struct job *job = small_job();

	(void)state;
	assert_int_equal(job_run(job), 0);
	memset(job->tasks[0][0].buffers[DRM_ORK_OUTPUT].cpu + 128, SEED_BYTE, 64);
	assert_int_equal(sim_submit(sim, &job->args), 0);
	assert_int_equal(task_missing(&job->tasks[0][0]), 4);
}

static void a_new_buffers_zeros_are_evicted_over_a_result(void **state)
{
	struct job *job = small_job();

	(void)state;
	buffer_clean(&job->programs);
	assert_int_equal(sim_submit(sim, &job->args), 0);
	assert_int_equal(job_wrong(job), CELLS);
}

static void a_new_buffer_is_rubbish_until_it_is_cleaned(void **state)
{
	struct buffer buffer = buffer_create(128, CACHED, 0);
	const u64 *words = (const u64 *)buffer.cpu;

	(void)state;
	sim_cache_clean(sim, buffer.object, 0, 64);
	buffer_invalidate(&buffer);
	assert_int_equal(words[0], 0);
	assert_int_not_equal(words[8], 0);
}

static void invalidating_discards_stores_except_in_partial_lines(void **state)
{
	struct buffer buffer = buffer_create(192, CACHED, 0);

	(void)state;
	buffer_clean(&buffer);
	memset(buffer.cpu, 1, 192);
	sim_cache_invalidate(sim, buffer.object, 1, 190);
	assert_int_equal(buffer.cpu[63], 1);
	assert_int_equal(buffer.cpu[64], 0);
	assert_int_equal(buffer.cpu[128], 1);
	assert_int_equal(statistic("cache_bytes"), 192 + 190);
}

static void mem_sync_is_clamped_and_needs_a_cached_buffer(void **state)
{
	struct buffer cached = buffer_create(4096, CACHED, 0), plain = buffer_create(4096, 0, 0);
	struct sim_mem_sync sync = { SIM_SYNC_TO_DEVICE, 0, cached.args.obj_addr, 1024, 1 << 20 };

	(void)state;
	cached.cpu[2000] = 7;
	assert_int_equal(sim_mem_sync(sim, &sync), 0);
	assert_int_equal(sim_cache_bytes(sim), 3072);
	cached.cpu[2000] = 8;
	sync.flags = SIM_SYNC_FROM_DEVICE;
	assert_int_equal(sim_mem_sync(sim, &sync), 0);
	assert_int_equal(cached.cpu[2000], 7);
	sync.obj_addr = plain.args.obj_addr;
	assert_int_equal(sim_mem_sync(sim, &sync), -EINVAL);
}

static void addresses_go_downwards_with_no_gaps(void **state)
{
	struct buffer first = buffer_create(5000, CACHED, 0);

	(void)state;
	assert_int_equal(first.args.dma_addr, TOP - 8192);
	assert_int_equal(buffer_create(1, CACHED, 0).args.dma_addr, TOP - 12288);
	assert_int_equal(buffer_create(1, CACHED, 5).args.dma_addr, TOP - 4096);
	/* Without the flag, three pages take four, aligned. */
	assert_int_equal(buffer_create(12288, 0, 0).args.dma_addr, TOP - 32768);
	sim_object_destroy(sim, first.object);
	assert_int_equal(buffer_create(4096, CACHED, 0).args.dma_addr, TOP - 4096);
	assert_int_equal(statistic("objects"), 4);
	assert_int_equal(statistic("mapped_bytes"), 7 * 4096);
}

static void a_full_window_refuses_more(void **state)
{
	struct sim_mem_create args = { .flags = CACHED, .size = 1 };
	struct sim_object *object;
	u64 line[8] = { 0 };

	(void)state;
	command("space-mib 1");
	buffer_create(1 << 20, CACHED, 0);
	assert_int_equal(sim_object_create(sim, &args, line, &object), -EFAULT);
	args.iommu_domain_id = 16;
	assert_int_equal(sim_object_create(sim, &args, line, &object), -EINVAL);
	args.iommu_domain_id = 15;
	assert_int_equal(sim_object_create(sim, &args, line, &object), 0);
}

static void a_result_is_recalled_only_for_the_same_inputs(void **state)
{
	struct job *job = small_job();
	const struct task *task = &job->tasks[0][0];

	(void)state;
	command("recall-mib 1");
	for (int operand = DRM_ORK_ACTIVATION; operand <= DRM_ORK_WEIGHT; operand++) {
		const struct buffer *input = &task->buffers[operand];

		for (u64 byte = 0; byte < input->args.size; byte += 7) {
			assert_int_equal(job_run(job), 0);
			input->cpu[byte] ^= 0x80;
			buffer_clean(input);
			assert_int_not_equal(job_run(job), 0);
			input->cpu[byte] ^= 0x80;
			buffer_clean(input);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(the_device_sees_only_what_was_cleaned),
		SIM_TEST(the_cpu_sees_only_what_was_invalidated),
		SIM_TEST(a_dirty_line_is_evicted_over_a_result),
		SIM_TEST(a_new_buffers_zeros_are_evicted_over_a_result),
		SIM_TEST(a_new_buffer_is_rubbish_until_it_is_cleaned),
		SIM_TEST(invalidating_discards_stores_except_in_partial_lines),
		SIM_TEST(mem_sync_is_clamped_and_needs_a_cached_buffer),
		SIM_TEST(addresses_go_downwards_with_no_gaps),
		SIM_TEST(a_full_window_refuses_more),
		SIM_TEST(a_result_is_recalled_only_for_the_same_inputs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
