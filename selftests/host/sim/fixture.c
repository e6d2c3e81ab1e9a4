// SPDX-License-Identifier: GPL-2.0-only
#include "fixture.h"

#include <stdlib.h>

#include "lib/must.h"

struct sim *sim;
u64 now;
void (*meanwhile)(void);
u64 meanwhile_at;

static char last_line[256];
static u64 claimed;
static struct rng rng;

/* What the test has allocated. The padding keeps the data aligned. */
static struct block {
	struct block *next;
	u64 padding;
} * blocks;

void *sim_host_alloc(u64 bytes)
{
	return calloc(1, bytes);
}

void sim_host_free(void *memory)
{
	free(memory);
}

u64 sim_host_now(void)
{
	return now;
}

void sim_host_sleep_until(u64 ns)
{
	void (*interruption)(void) = meanwhile;

	if (interruption && meanwhile_at <= ns) {
		meanwhile = NULL;
		now = sim_max(now, meanwhile_at);
		interruption();
	}
	now = sim_max(now, ns);
}

void sim_host_relax(void)
{
}

void sim_host_log(const char *line)
{
	(void)snprintf(last_line, sizeof(last_line), "%s", line);
}

static void *allocate(size_t bytes)
{
	struct block *block = must_alloc(1, sizeof(*block) + bytes);

	block->next = blocks;
	blocks = block;
	return block + 1;
}

int fixture_setup(void **state)
{
	now = 0;
	claimed = 0;
	meanwhile = NULL;
	meanwhile_at = 0;
	rng.state = 1;
	sim = sim_create(*state);
	return !sim;
}

int fixture_teardown(void **state)
{
	bool unclaimed = sim_violations(sim) != claimed;

	(void)state;
	if (unclaimed)
		print_error("%s\n", last_line);
	sim_destroy(sim);
	while (blocks) {
		struct block *block = blocks;

		blocks = block->next;
		free(block);
	}
	return unclaimed;
}

u64 statistic(const char *name)
{
	char text[SIM_STATS_BYTES];
	const char *line;

	sim_stats(sim, text);
	line = strstr(text, name);
	MUST(line);
	return strtoull(line + strlen(name), NULL, 10);
}

void command(const char *text)
{
	assert_int_equal(sim_command(sim, text), 0);
}

void reset(void)
{
	assert_int_equal(sim_action(sim, &(struct sim_action){ .flags = SIM_RESET }), 0);
}

void claim_violation(const char *part)
{
	assert_int_equal(sim_violations(sim), ++claimed);
	if (!strstr(last_line, "VIOLATION: ") || !strstr(last_line, part))
		fail_msg("\"%s\" lacks \"%s\"", last_line, part);
}

struct buffer buffer_create(u64 size, u32 flags, int domain)
{
	struct buffer buffer = {
		.args = { .size = size, .flags = flags, .iommu_domain_id = domain },
		.cpu = allocate(sim_div_up(size, 64) * 64),
	};

	assert_int_equal(sim_object_create(sim, &buffer.args, buffer.cpu, &buffer.object), 0);
	return buffer;
}

void buffer_clean(const struct buffer *buffer)
{
	sim_cache_clean(sim, buffer->object, 0, buffer->args.size);
}

void buffer_invalidate(const struct buffer *buffer)
{
	sim_cache_invalidate(sim, buffer->object, 0, buffer->args.size);
}

static void *fill_input(struct task *task, enum drm_ork_operand input)
{
	void *plain = allocate(layout_plain_size(&task->program, input));

	layout_randomize(&task->program, input, &rng, plain);
	layout_pack(&task->program, input, plain, task->buffers[input].cpu);
	buffer_clean(&task->buffers[input]);
	return plain;
}

static void task_create(struct task *task, const struct task *lender)
{
	u32 i;

	for (i = 0; i < DRM_ORK_OPERANDS; i++) {
		task->buffers[i] =
			lender && i == DRM_ORK_WEIGHT
				? lender->buffers[i]
				: buffer_create(layout_size(&task->program, i), CACHED, 0);
		task->program.offset[i] = task->buffers[i].args.dma_addr;
	}
	task->a = fill_input(task, DRM_ORK_ACTIVATION);
	task->b = lender ? lender->b : fill_input(task, DRM_ORK_WEIGHT);
	ork_form_emit(&task->program, task->words);
}

struct job *job_create(struct ork_program program, u32 cores, u32 count, bool reuse)
{
	struct job *job = allocate(sizeof(*job));
	u64 stride = ork_form_stride(program.form) * sizeof(u64);
	struct sim_task_descriptor *descriptors;
	u32 i;

	job->cores = cores;
	job->count = count;
	job->programs = buffer_create(3ULL * JOB_TASKS * 1024, CACHED, 0);
	job->descriptors = buffer_create(4096, CACHED | SIM_MEM_KERNEL_MAPPING, 0);
	descriptors = (struct sim_task_descriptor *)job->descriptors.cpu;
	job->args = (struct sim_submit){
		.flags = SIM_JOB_PC | SIM_JOB_PINGPONG,
		.timeout = 1000,
		.task_number = cores * count,
		.task_obj_addr = job->descriptors.args.obj_addr,
		.core_mask = (1U << cores) - 1,
	};
	for (i = 0; i < cores; i++)
		job->args.subcore_task[cores == 3 ? i + 2 : i] =
			(struct sim_task_range){ i * count, count };

	for (i = 0; i < cores * count; i++) {
		struct task *task = &job->tasks[i / count][i % count];
		u64 address = job->programs.args.dma_addr + i * stride;
		bool reuses = reuse && i % count % 2;
		const struct task *lender = reuses ? task - 1 : NULL;

		task->program = program;
		task->words = (u64 *)(job->programs.cpu + i * stride);
		if (i && cores > 1 && ork_form_get(program.form)->base == ORK_FORM_F16)
			lender = &job->tasks[0][0];
		task_create(task, lender);
		ork_program_link(program.form, task->words, reuses,
				 (i + 1) % count ? address + stride : 0);
		descriptors[i].int_mask = 0x300;
		descriptors[i].regcfg_amount = program.form == ORK_FORM_I4_BATCH ? 116 : 108;
		descriptors[i].regcmd_addr = address;
	}
	return job;
}

struct job *job_single(u32 form, u32 rows, u32 k, u32 n)
{
	return job_create((struct ork_program){ form, rows, k, n, { 0 } }, 1, 1, false);
}

int job_submit(struct job *job)
{
	u32 i;

	for (i = 0; i < job->cores * job->count; i++) {
		const struct buffer *output =
			&job->tasks[i / job->count][i % job->count].buffers[DRM_ORK_OUTPUT];

		buffer_invalidate(output);
		memset(output->cpu, SEED_BYTE, output->args.size);
		buffer_clean(output);
	}
	buffer_clean(&job->programs);
	return sim_submit(sim, &job->args);
}

size_t task_wrong(const struct task *task)
{
	buffer_invalidate(&task->buffers[DRM_ORK_OUTPUT]);
	return layout_wrong(&task->program, task->a, task->b, task->buffers[DRM_ORK_OUTPUT].cpu);
}

size_t job_wrong(const struct job *job)
{
	size_t wrong = 0;
	u32 i;

	for (i = 0; i < job->cores * job->count; i++)
		wrong += task_wrong(&job->tasks[i / job->count][i % job->count]);
	return wrong;
}

size_t job_run(struct job *job)
{
	assert_int_equal(job_submit(job), 0);
	now += 20 * SIM_MS;
	return job_wrong(job);
}

size_t task_missing(const struct task *task)
{
	const struct buffer *output = &task->buffers[DRM_ORK_OUTPUT];
	size_t missing = 0, i;
	u8 seed[SIM_ATOM];

	memset(seed, SEED_BYTE, sizeof(seed));
	buffer_invalidate(output);
	for (i = 0; i < output->args.size; i += SIM_ATOM)
		missing += !memcmp(output->cpu + i, seed, sizeof(seed));
	return missing;
}

void task_set(struct task *task, u32 reg, u32 value)
{
	u32 i;

	for (i = 0; i < ORK_PROGRAM_WORDS; i++) {
		if (ork_word_reg(task->words[i]) == reg)
			task->words[i] = ork_write(reg, value);
	}
}
