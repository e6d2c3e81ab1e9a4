// SPDX-License-Identifier: GPL-2.0-only
/* Each violation fires, and its nearest harmless neighbour does not. */
#include "fixture.h"

/* For what happens in the middle of a job. */
static struct job *running;

static struct job *small_job(void)
{
	return job_single(ORK_FORM_I8, 4, 64, 32);
}

static void expect_hang(struct job *job, const char *violation)
{
	assert_int_equal(job_submit(job), -ETIMEDOUT);
	claim_violation(violation);
}

static void expect_refusal(struct job *job, const char *violation)
{
	assert_int_equal(job_submit(job), -EINVAL);
	claim_violation(violation);
}

static void one_atom_beyond_any_buffer(void **state)
{
	static const char *const names[] = {
		[DRM_ORK_ACTIVATION] = "its activation",
		[DRM_ORK_WEIGHT] = "its weights",
		[DRM_ORK_OUTPUT] = "its output",
	};
	u32 form, operand;

	(void)state;
	for (form = 0; form < ORK_FORM_COUNT; form++) {
		for (operand = 0; operand < DRM_ORK_OPERANDS; operand++) {
			/* Whole pages, so that the overrun is into a neighbour. */
			struct job *job = job_single(form, 32, 256, 64);
			struct task *task = &job->tasks[0][0];

			task_set(task, ork_operand_reg(operand),
				 task->program.offset[operand] + 16);
			expect_hang(job, names[operand]);
		}
	}
}

static void buffers_in_another_domain(void **state)
{
	struct job *job = small_job();

	(void)state;
	job->args.iommu_domain_id = 1;
	expect_hang(job, "its program");
}

static void a_chain_that_ends_too_soon(void **state)
{
	struct job *job = small_job();

	(void)state;
	job->args.subcore_task[0].count = 2;
	((struct sim_task_descriptor *)job->descriptors.cpu)[1].int_mask = 0x300;
	expect_hang(job, "task 1: no valid link");

	job = small_job();
	((struct sim_task_descriptor *)job->descriptors.cpu)->regcfg_amount = 106;
	expect_hang(job, "never starts");
}

/* So no register can change the extents behind the model's back. */
static void any_changed_word_is_unsafe_or_understood(void **state)
{
	u32 form, word, bit;

	(void)state;
	for (form = 0; form < ORK_FORM_COUNT; form++) {
		u64 *words = job_single(form, 24, 256, 128)->tasks[0][0].words;
		struct sim_program before, after;

		assert_null(sim_decode(words, ORK_LINKED_WORDS, &before));
		for (word = 0; word < ORK_PROGRAM_WORDS; word++) {
			u32 reg = ork_word_reg(words[word]);

			for (bit = 0; bit < 64; bit++) {
				words[word] ^= 1ULL << bit;
				if (!sim_decode(words, ORK_LINKED_WORDS, &after) && reg != 0x107c &&
				    reg != 0x1080)
					assert_memory_equal(after.extent, before.extent,
							    sizeof(after.extent));
				words[word] ^= 1ULL << bit;
			}
		}
	}
}

static void programs_that_no_board_has_run(void **state)
{
	struct job *job = small_job();

	(void)state;
	task_set(&job->tasks[0][0], 0x4034, 4);
	expect_hang(job, "0x4034 disagrees");
	job = small_job();
	task_set(&job->tasks[0][0], 0x4070, 0x3c3);
	expect_hang(job, "0x4070 has a value");
	job = small_job();
	job->tasks[0][0].words[ORK_WORD_OUTPUT] = 0;
	expect_hang(job, "0x4020 is left");
	job = small_job();
	job->tasks[0][0].words[0] = ork_word(0x2001, 0x5018, 0);
	expect_hang(job, "0x5018 is not part");
}

static void hanging_bank_splits(void **state)
{
	struct job *job = small_job();

	(void)state;
	task_set(&job->tasks[0][0], 0x1040, 0x0c);
	expect_hang(job, "no bank");
	expect_hang(job_single(ORK_FORM_F16, 176, 1024, 16), "a single bank");
}

/* What boards have done with these splits, and the two beside them that the kernel refuses. */
static void weights_that_stream_through_too_few_banks(void **state)
{
	static const struct {
		u32 form, k, banks;
		bool hangs;
	} cases[] = {
		{ ORK_FORM_F16, 384, 1, true },	 { ORK_FORM_F16, 896, 1, true },
		{ ORK_FORM_F16, 1152, 1, true }, { ORK_FORM_F16, 512, 1, false },
		{ ORK_FORM_I8, 1120, 2, true },	 { ORK_FORM_I8, 1376, 2, true },
		{ ORK_FORM_I8, 1120, 3, false }, { ORK_FORM_I8, 1376, 3, false },
		{ ORK_FORM_I8, 2080, 3, false }, { ORK_FORM_I8, 3072, 3, false },
		{ ORK_FORM_I8, 2048, 2, false }, { ORK_FORM_I8, 512, 1, true },
		{ ORK_FORM_I8, 2560, 2, true },
	};
	u32 i;

	(void)state;
	for (i = 0; i < SIM_COUNT(cases); i++) {
		struct job *job = job_single(cases[i].form, 4, cases[i].k, 256);

		task_set(&job->tasks[0][0], 0x1040, cases[i].banks << 4 | (12 - cases[i].banks));
		if (cases[i].hangs)
			expect_hang(job, "too few banks");
		else
			assert_int_equal(job_run(job), 0);
	}
}

static void six_overfull_batched_jobs(void **state)
{
	struct job *job = job_single(ORK_FORM_I4_BATCH, 9, 2048, 64);
	u32 i;

	(void)state;
	for (i = 0; i < 6; i++)
		assert_int_equal(job_submit(job), 0);
	claim_violation("six batched jobs");
}

static void fp16_again_on_several_cores_after_a_miss(void **state)
{
	struct job *job =
		job_create((struct ork_program){ ORK_FORM_F16, 1, 32, 16, { 0 } }, 2, 1, false);

	(void)state;
	command("fault drop core=1 times=2");
	assert_int_equal(job_submit(job), 0);
	reset();
	assert_int_equal(job_run(small_job()), 0);
	assert_int_equal(job_submit(job), 0);
	reset();
	assert_int_equal(job_submit(job), 0);
	claim_violation("fp16 is resubmitted");
}

static void fp16_on_several_cores_with_weights_in_two_buffers(void **state)
{
	u32 form, cores;

	(void)state;
	for (form = 0; form < ORK_FORM_COUNT; form++) {
		for (cores = 1; cores <= 3; cores++) {
			struct job *job = job_create((struct ork_program){ form, 8, 32, 64, { 0 } },
						     cores, 2, false);

			task_set(&job->tasks[cores - 1][1], 0x1110,
				 buffer_create(4096, CACHED, 0).args.dma_addr);
			assert_int_equal(job_submit(job), 0);
			if (cores > 1 && (form == ORK_FORM_F16 || form == ORK_FORM_F16_NATIVE))
				claim_violation("several buffers");
		}
	}
}

static void free_weights(void)
{
	sim_object_destroy(sim, running->tasks[0][0].buffers[DRM_ORK_WEIGHT].object);
}

static void a_buffer_freed_under_a_job(void **state)
{
	(void)state;
	running = small_job();
	meanwhile = free_weights;
	expect_hang(running, "freed under");
}

static void an_output_freed_under_trailing_writes(void **state)
{
	(void)state;
	running = small_job();
	command("fault late");
	assert_int_equal(job_submit(running), 0);
	free_weights();
	sim_object_destroy(sim, running->tasks[0][0].buffers[DRM_ORK_OUTPUT].object);
	claim_violation("freed under");
}

static void nothing_trails_once_the_last_atom_has_landed(void **state)
{
	u32 i;

	(void)state;
	command("fault late times=always");
	for (i = 0; i < 40; i++) {
		u32 form = i % ORK_FORM_COUNT;
		struct job *job = job_single(form, ork_form_get(form)->row_align, 32, 64);

		assert_int_equal(job_submit(job), 0);
		while (task_missing(&job->tasks[0][0]))
			now += SIM_MS;
		sim_power_cut(sim);
		assert_int_equal(sim_violations(sim), 0);
	}
}

static void rewrite_programs(void)
{
	/* A clean with nothing new, and the bytes just after the program, are harmless. */
	running->programs.cpu[ORK_LINKED_WORDS * sizeof(u64)]++;
	buffer_clean(&running->programs);
	assert_int_equal(sim_violations(sim), 0);
	running->programs.cpu[ORK_LINKED_WORDS * sizeof(u64) - 1]++;
	buffer_clean(&running->programs);
}

static void a_buffer_rewritten_under_a_job(void **state)
{
	(void)state;
	running = small_job();
	meanwhile = rewrite_programs;
	assert_int_equal(job_submit(running), 0);
	claim_violation("rewritten under");
}

static void a_reseed_under_trailing_writes(void **state)
{
	struct job *job = small_job();
	const struct buffer *output = &job->tasks[0][0].buffers[DRM_ORK_OUTPUT];

	(void)state;
	command("fault late");
	assert_int_equal(job_submit(job), 0);
	memset(output->cpu, 1, output->args.size);
	buffer_clean(output);
	claim_violation("rewritten under");
}

static void a_domain_switch_or_suspend_under_trailing_writes(void **state)
{
	struct job *job = small_job();

	(void)state;
	command("fault late times=2");
	assert_int_equal(job_submit(job), 0);
	buffer_create(1, CACHED, 1);
	claim_violation("domain changes");
	assert_int_equal(job_submit(job), 0);
	sim_power_cut(sim);
	claim_violation("power is cut");
}

static void submit_in_vain(void)
{
	assert_int_equal(job_submit(running), -EINVAL);
}

static void a_job_for_a_high_core_during_a_reset(void **state)
{
	(void)state;
	running = small_job();
	meanwhile = submit_in_vain;
	reset();
	running->args.core_mask = 2;
	running->args.subcore_task[1] = running->args.subcore_task[0];
	assert_int_equal(job_run(running), 0);
	meanwhile = submit_in_vain;
	reset();
	claim_violation("mask 2 is freed");
	running->args.core_mask = 5;
	expect_refusal(running, "mask 5");
}

/* The first job fails harmlessly on core 0. Its tasks stay counted there, so the next goes to
 * core 1. */
static void jobs_for_any_core_during_resets(void **state)
{
	(void)state;
	running = small_job();
	running->args.subcore_task[1] = running->args.subcore_task[0];
	for (u32 core = 0; core < 2; core++) {
		running->args.core_mask = 0;
		meanwhile = submit_in_vain;
		reset();
		assert_int_equal(running->args.core_mask, 1U << core);
	}
	claim_violation("mask 2 is freed");
}

static void old_drivers_change_the_domain_under_a_job(void **state)
{
	struct sim_action select = { SIM_SET_DOMAIN, 0 };

	(void)state;
	command("hold 1 1000");
	assert_int_equal(sim_action(sim, &select), 0);
	command("rknpu 907");
	command("hold 1 1000");
	assert_int_equal(sim_action(sim, &select), 0);
	claim_violation("under another client's job");
}

static void old_drivers_free_with_the_power_off(void **state)
{
	struct buffer buffer = buffer_create(4096, CACHED, 0);

	(void)state;
	command("rknpu 906");
	now += 4000 * SIM_MS;
	sim_object_destroy(sim, buffer.object);
	claim_violation("with the power off");
}

static void an_interrupt_that_cannot_end_the_job(void **state)
{
	struct job *job = small_job();

	(void)state;
	((struct sim_task_descriptor *)job->descriptors.cpu)->int_mask = 0x100;
	expect_refusal(job, "interrupt mask");
	job->args.subcore_task[0].count = 4096;
	expect_refusal(job, "not one kick");
	job->args.subcore_task[0].count = 0;
	expect_refusal(job, "not one kick");
}

static void submit_in_domain_1(void)
{
	struct job other = *running;

	other.args.iommu_domain_id = 1;
	/* Choosing the domain first fails harmlessly. */
	assert_int_equal(sim_action(sim, &(struct sim_action){ SIM_SET_DOMAIN, 1 }), -EINVAL);
	assert_int_equal(sim_submit(sim, &other.args), -EINVAL);
}

static void a_domain_hold_released_once_too_often(void **state)
{
	(void)state;
	running = small_job();
	running->args.timeout = 0;
	expect_hang(running, "ends during its abort");

	running->args.timeout = 20000;
	command("fault stall");
	meanwhile = submit_in_domain_1;
	expect_hang(running, "never held");
}

static void a_non_blocking_job(void **state)
{
	struct job *job = small_job();

	(void)state;
	job->args.flags |= SIM_JOB_NONBLOCK;
	expect_refusal(job, "non-blocking");
}

static void submit_behind(void)
{
	assert_int_equal(sim_submit_neighbour(sim, &running->args), -EINVAL);
}

static void a_job_for_a_high_core_behind_a_hang(void **state)
{
	struct job *hung = small_job();

	(void)state;
	running = small_job();
	running->args.core_mask = 4;
	running->args.timeout = 6000;
	running->args.subcore_task[2] = running->args.subcore_task[0];
	command("fault stall");
	/* It arrives while rknpu resets by itself. The VM has those that arrive sooner. */
	meanwhile = submit_behind;
	meanwhile_at = now + 1150 * SIM_MS;
	assert_int_equal(job_submit(hung), -ETIMEDOUT);
	claim_violation("mask 4 is freed");
}

static void a_reset_under_a_neighbours_non_blocking_job(void **state)
{
	struct job *job = small_job();

	(void)state;
	assert_int_equal(job_run(job), 0);
	command("fault drop");
	job->args.flags |= SIM_JOB_NONBLOCK;
	for (u32 ms = 100; ms <= 200; ms += 100) {
		command(ms == 100 ? "lag 100" : "lag 200");
		assert_int_equal(sim_submit_neighbour(sim, &job->args), 0);
		assert_int_equal(sim_violations(sim), 0);
		reset();
	}
	claim_violation("destroys another client's job");
	assert_int_equal(sim_faults_armed(sim), 1);
}

/* The reaper takes a job's timeout for microseconds. */
static void a_non_blocking_job_behind_an_old_one(void **state)
{
	struct job *job = small_job();

	(void)state;
	assert_int_equal(job_run(job), 0);
	job->args.flags |= SIM_JOB_NONBLOCK;
	for (u32 old = 0; old < 2; old++) {
		command("lag 100");
		assert_int_equal(sim_submit_neighbour(sim, &job->args), 0);
		sim_host_sleep_until(now + (u64)old * job->args.timeout * SIM_US);
		assert_int_equal(sim_violations(sim), 0);
		sim_submit_neighbour(sim, &job->args);
	}
	claim_violation("reaps the one that is running");
}

static void an_import_outside_domain_0(void **state)
{
	struct sim_mem_create args = { .size = 64 };
	struct sim_object *object;
	static u8 memory[2][64];

	(void)state;
	assert_int_equal(sim_object_import(sim, &args, memory[0], &object), 0);
	buffer_create(64, CACHED, 3);
	assert_int_equal(sim_object_import(sim, &args, memory[1], &object), 0);
	claim_violation("mapped in domain 3");
}

static void a_huge_contiguous_buffer(void **state)
{
	(void)state;
	buffer_create(1 << 20, SIM_MEM_EXACT_IOVA, 0);
	buffer_create(129 << 20, SIM_MEM_EXACT_IOVA, 0);
	claim_violation("contiguous");
}

static void arguments_that_the_vendor_trusts(void **state)
{
	struct job *job = small_job();

	(void)state;
	job->args.subcore_task[0].start = 4096 / sizeof(struct sim_task_descriptor);
	expect_refusal(job, "in the array");
	job->args.task_obj_addr = job->programs.args.obj_addr;
	expect_refusal(job, "no kernel mapping");
	job->args.task_obj_addr += 8;
	expect_refusal(job, "no object");
	job->args.flags = 0;
	expect_refusal(job, "PC flag");
	assert_int_equal(sim_mem_sync(sim, &(struct sim_mem_sync){ .obj_addr = 8 }), -EINVAL);
	claim_violation("no object");
}

static void mistakes_of_the_host(void **state)
{
	(void)state;
	sim_cache_invalidate(sim, buffer_create(64, CACHED, 0).object, 1, 64);
	claim_violation("cache maintenance");
	sim_power_hold(sim, -1);
	claim_violation("dropped twice");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SIM_TEST(one_atom_beyond_any_buffer),
		SIM_TEST(buffers_in_another_domain),
		SIM_TEST(a_chain_that_ends_too_soon),
		SIM_TEST(any_changed_word_is_unsafe_or_understood),
		SIM_TEST(programs_that_no_board_has_run),
		SIM_TEST(hanging_bank_splits),
		SIM_TEST(weights_that_stream_through_too_few_banks),
		SIM_TEST(six_overfull_batched_jobs),
		SIM_TEST(fp16_again_on_several_cores_after_a_miss),
		SIM_TEST(fp16_on_several_cores_with_weights_in_two_buffers),
		SIM_TEST(a_buffer_freed_under_a_job),
		SIM_TEST(an_output_freed_under_trailing_writes),
		SIM_TEST(nothing_trails_once_the_last_atom_has_landed),
		SIM_TEST(a_buffer_rewritten_under_a_job),
		SIM_TEST(a_reseed_under_trailing_writes),
		SIM_TEST(a_domain_switch_or_suspend_under_trailing_writes),
		SIM_TEST(a_job_for_a_high_core_during_a_reset),
		SIM_TEST(jobs_for_any_core_during_resets),
		SIM_TEST(old_drivers_change_the_domain_under_a_job),
		SIM_TEST(old_drivers_free_with_the_power_off),
		SIM_TEST(an_interrupt_that_cannot_end_the_job),
		SIM_TEST(a_domain_hold_released_once_too_often),
		SIM_TEST(a_non_blocking_job),
		SIM_TEST(a_job_for_a_high_core_behind_a_hang),
		SIM_TEST(a_reset_under_a_neighbours_non_blocking_job),
		SIM_TEST(a_non_blocking_job_behind_an_old_one),
		SIM_TEST(an_import_outside_domain_0),
		SIM_TEST(a_huge_contiguous_buffer),
		SIM_TEST(arguments_that_the_vendor_trusts),
		SIM_TEST(mistakes_of_the_host),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
