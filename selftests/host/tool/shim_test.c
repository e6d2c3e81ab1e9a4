// SPDX-License-Identifier: MIT
/* The chain layer against the module: results, and the words for what goes wrong. */
#include <errno.h>
#include <ork/chain.h>
#include <poll.h>
#include <stdlib.h>

#include "device/device.h"
#include "lib/random.h"
#include "lib/reference.h"
#include "lib/sim.h"
#include "expect.h"

/* Each task is four rows of one int8 matmul, whose packed weight is B transposed. */
enum {
	TASKS = 6,
	ROWS = 4,
	K = 32,
	N = 32,
	A_BYTES = ROWS * K,
	C_BYTES = ROWS * N * 4
};

static const uint32_t two_cores[DRM_ORK_MAX_CORES] = { 2, 4 }, one_task[DRM_ORK_MAX_CORES] = { 1 };

static struct ork_device *device;
static struct ork_buffer *buffers[DRM_ORK_OPERANDS];
static struct drm_ork_binding bindings[DRM_ORK_OPERANDS];
static struct drm_ork_count counts[TASKS];
static struct ork_task tasks[TASKS];
static struct ork_chain *chain;
static struct ork_error err;
static struct ork_job job;
static int8_t b[K * N];

static unsigned int ioctls;
static bool newer_module;
/* What an older module does not know. */
static uint32_t unknown_forms, unknown_flags;

int __real_drmIoctl(int fd, unsigned long request, void *args);
int __wrap_drmIoctl(int fd, unsigned long request, void *args);

int __wrap_drmIoctl(int fd, unsigned long request, void *args)
{
	int ret = __real_drmIoctl(fd, request, args);

	ioctls++;
	if (request == DRM_IOCTL_ORK_QUERY2) {
		struct drm_ork_query2 *query = args;

		query->base.abi_version += newer_module;
		query->forms &= ~unknown_forms;
		query->submit_flags &= ~unknown_flags;
	}
	return ret;
}

static void bind(int slot, size_t size)
{
	ork_buffer_destroy(buffers[slot]);
	assert_int_equal(ork_buffer_create(device, size, 0,
					   slot == DRM_ORK_OUTPUT ? DRM_ORK_BUFFER_OUTPUT : 0,
					   &buffers[slot], &err),
			 0);
	bindings[slot] = (struct drm_ork_binding){ .handle = ork_buffer_handle(buffers[slot]) };
}

static int set_up(void **state)
{
	struct rng rng = { 1 };

	(void)state;
	assert_int_equal(ork_device_open(&device, &err), 0);
	bind(DRM_ORK_ACTIVATION, TASKS * A_BYTES);
	bind(DRM_ORK_WEIGHT, sizeof(b));
	bind(DRM_ORK_OUTPUT, TASKS * C_BYTES);
	rng_fill_i8(&rng, ork_buffer_data(buffers[DRM_ORK_ACTIVATION]), TASKS * A_BYTES);
	rng_fill_i8(&rng, b, sizeof(b));
	for (size_t i = 0; i < sizeof(b); i++)
		((int8_t *)ork_buffer_data(buffers[DRM_ORK_WEIGHT]))[i % N * K + i / N] = b[i];
	assert_int_equal(ork_buffer_sync(buffers[DRM_ORK_WEIGHT], 0, sizeof(b), &err), 0);
	for (uint32_t i = 0; i < TASKS; i++)
		tasks[i] = (struct ork_task){
			{ ORK_FORM_I8, ROWS, K, N, { i * A_BYTES, 0, i * C_BYTES } }, { 0, 1, 2 }
		};
	job = (struct ork_job){ .bindings = bindings,
				.binding_count = DRM_ORK_OPERANDS,
				.counts = counts,
				.count_capacity = TASKS };
	return ork_chain_create(device, tasks, two_cores, &chain, &err);
}

static int tear_down(void **state)
{
	(void)state;
	ork_chain_destroy(chain);
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		ork_buffer_destroy(buffers[i]);
		buffers[i] = NULL;
	}
	ork_device_close(device);
	return 0;
}

static void assert_exact(void)
{
	assert_int_equal(ref_wrong_int(ork_buffer_data(buffers[DRM_ORK_ACTIVATION]), b,
				       ork_buffer_data(buffers[DRM_ORK_OUTPUT]), TASKS * ROWS, K,
				       N),
			 0);
	assert_memory_equal(job.frontier, two_cores, sizeof(two_cores));
	for (int i = 0; i < TASKS; i++)
		assert_int_equal(counts[i].landed, C_BYTES / ORK_ATOM_BYTES);
}

static void a_run_is_one_call_and_can_be_repeated(void **state)
{
	(void)state;
	ioctls = 0;
	assert_int_equal(ork_chain_run(chain, &job, NULL), 0);
	assert_int_equal(ioctls, 1);
	assert_exact();
	memset(ork_buffer_data(buffers[DRM_ORK_ACTIVATION]), -128, TASKS * A_BYTES);
	assert_int_equal(ork_buffer_seed(buffers[DRM_ORK_OUTPUT], 0, TASKS * C_BYTES, &err), 0);
	assert_int_equal(ork_chain_run(chain, &job, &err), 0);
	assert_exact();
}

static void a_queued_job_is_drained_once(void **state)
{
	struct pollfd verdict = { .fd = ork_device_fd(device), .events = POLLIN };
	struct ork_job other = job;

	(void)state;
	assert_int_equal(ork_chain_submit(chain, &job, &err), 0);
	assert_fails(ork_chain_drain(chain, &job, 0, 0, &err), ETIME, "drain again");
	assert_fails(ork_chain_submit(chain, &other, &err), EBUSY,
		     "slot 2: an uncollected job holds");
	assert_fails(ork_buffer_seed(buffers[DRM_ORK_OUTPUT], 0, 64, &err), EBUSY, "a job holds");
	assert_int_equal(poll(&verdict, 1, -1), 1);
	assert_int_equal(ork_chain_drain(chain, &job, 0, DRM_ORK_FOREVER, &err), 0);
	assert_exact();
	assert_fails(ork_chain_drain(chain, &job, 0, 0, &err), ENOENT, "already collected");
}

static void a_miss_names_its_task(void **state)
{
	(void)state;
	sim_command("fault drop core=1 task=2 times=2");
	assert_fails(ork_chain_run(chain, &job, &err), EIO,
		     "output is missing; core 1 task 2 of 4 did not land (0 of 32 atoms). ");
	assert_int_equal(job.miss, DRM_ORK_MISS_OUTPUT);
	job.reruns = ORK_RERUNS_MAX;
	assert_int_equal(ork_chain_run(chain, &job, &err), 0);
	assert_int_equal(job.attempt, 1);
	assert_exact();
}

static void a_short_buffer_says_how_short(void **state)
{
	const struct ork_task task = { { ORK_FORM_F16, 352, 512, 1024, { 0 } }, { 0, 1, 2 } };

	(void)state;
	ork_chain_destroy(chain);
	assert_int_equal(ork_chain_create(device, &task, one_task, &chain, &err), 0);
	bind(DRM_ORK_ACTIVATION, 352 * 512 * 2);
	bind(DRM_ORK_WEIGHT, 512 * 1024 * 2);
	bind(DRM_ORK_OUTPUT, 1310720);
	assert_fails(
		ork_chain_run(chain, &job, &err), EOVERFLOW,
		"core 0 task 0 register 0x4020 (output) slot 2: the buffer is 131072 bytes short "
		"(1441792 needed, 1310720 present)");
	assert_int_equal(job.id, 0);
	assert_int_equal(ork_chain_run(chain, &job, NULL), -EOVERFLOW);
}

static void bad_bindings_name_their_slot(void **state)
{
	(void)state;
	bindings[2].offset = 16;
	assert_fails(ork_chain_run(chain, &job, &err), EINVAL,
		     "slot 2: offset 16 is not a multiple of 64");
	bindings[1].handle = bindings[2].handle;
	assert_fails(ork_chain_run(chain, &job, &err), EINVAL, "(weight) slot 1: an output needs");
	bindings[0].handle = 999;
	assert_fails(ork_chain_run(chain, &job, &err), ENOENT,
		     "slot 0: the handle names no buffer");
	job.binding_count = 2;
	assert_fails(ork_chain_run(chain, &job, &err), EINVAL,
		     "job: the chain has 3 slots, but the job has 2");
}

static void bad_programs_name_their_task(void **state)
{
	static const struct {
		struct ork_program program;
		const char *message;
	} cases[] = {
		{ { 9, 4, 32, 32, { 0 } },
		  "core 1 task 3 register 0x100c: the program has no known form" },
		{ { ORK_FORM_I8, 4, 33, 32, { 0 } },
		  "K is 33, but must be a positive multiple of 32" },
		{ { ORK_FORM_I8, 4, 32, 16384, { 0 } },
		  "N is 16384, but this form takes at most 8192" },
		{ { ORK_FORM_I8, 0, 32, 32, { 0 } }, "the row count is 0" },
		{ { ORK_FORM_I8, 129, 256, 32, { 0 } },
		  "need 516 on-chip entries, but their banks hold 512" },
		{ { ORK_FORM_F16, 176, 1024, 16, { 0 } },
		  "need 2 on-chip banks, but the rows leave 1" },
		{ { ORK_FORM_F16, 4, 32, 16, { 0, 0, 5 * C_BYTES } }, "form differs" },
		{ { ORK_FORM_I8, 4, 32, 32, { 0 } }, "overlaps" },
	};
	const uint32_t none[DRM_ORK_MAX_CORES] = { 0 },
		       absurd[DRM_ORK_MAX_CORES] = { 1, UINT32_MAX };
	struct ork_chain *refused;

	(void)state;
	assert_fails(ork_chain_create(device, tasks, none, &refused, &err), EINVAL, "no tasks");
	assert_fails(ork_chain_create(device, tasks, absurd, &refused, &err), E2BIG,
		     "core 1: 4294967295 tasks, but a core takes at most 4095");
	for (size_t i = 0; i < COUNT(cases); i++) {
		tasks[TASKS - 1].program = cases[i].program;
		assert_fails(ork_chain_create(device, tasks, two_cores, &refused, &err), EINVAL,
			     cases[i].message);
		assert_null(refused);
	}
}

static void bad_buffer_calls_say_why(void **state)
{
	struct ork_buffer *refused, *output = buffers[DRM_ORK_OUTPUT];

	(void)state;
	assert_fails(ork_buffer_create(device, 0, 0, 0, &refused, &err), EINVAL, "empty");
	assert_fails(ork_buffer_create(device, 1, 16, 0, &refused, &err), EINVAL,
		     "no address space 16");
	assert_fails(ork_buffer_create(device, 1, 0, 2, &refused, &err), EINVAL, "flags 0x2");
	assert_fails(ork_buffer_create(device, SIZE_MAX, 0, 0, &refused, &err), E2BIG, "limit");
	assert_fails(ork_buffer_sync(buffers[0], SIZE_MAX, 2, &err), EOVERFLOW, "past its end");
	assert_fails(ork_buffer_sync(output, 0, 64, &err), EINVAL, "inputs are synced");
	assert_fails(ork_buffer_seed(output, 0, 63, &err), EINVAL, "64-byte lines");
}

static void every_reason_has_words(void **state)
{
	struct drm_ork_refusal why = { 0 };

	(void)state;
	for (why.reason = 1; why.reason <= DRM_ORK_REFUSED_SHARED; why.reason++) {
		ork_fail_refusal(&err, -EINVAL, &why, "test");
		assert_null(strstr(err.message, "newer libork"));
	}
	assert_fails(ork_fail_refusal(&err, -EINVAL, &why, "test"), EINVAL, "newer libork");
}

static void a_query_fills_the_size_given(void **state)
{
	struct drm_ork_query query[2];

	(void)state;
	memset(query, 0xff, sizeof(query));
	assert_int_equal(ork_device_query(device, query, sizeof(query->abi_version), &err), 0);
	assert_int_equal(query->abi_version, DRM_ORK_ABI_VERSION);
	assert_int_equal(query->soc, UINT32_MAX);
	assert_int_equal(ork_device_query(device, query, sizeof(query), &err), 0);
	assert_int_equal(query[0].soc, 3588);
	assert_int_equal(query[1].soc, 0);
}

static void an_incompatible_module_is_refused(void **state)
{
	struct ork_device *refused;

	(void)state;
	newer_module = true;
	assert_fails(ork_device_open(&refused, &err), EPROTO, "version 2, but this libork needs 1");
	newer_module = false;
	assert_null(refused);
	for (uint32_t form = 0; form <= ORK_FORM_COUNT; form++) {
		unknown_forms = 1U << form;
		unknown_flags = form < ORK_FORM_COUNT ? 0 : DRM_ORK_SUBMIT_TENTATIVE;
		assert_fails(ork_device_open(&refused, &err), EPROTO,
			     "older than this libork: install both");
	}
	unknown_forms = unknown_flags = 0;
}

static void a_jobs_reserved_fields_must_be_zero(void **state)
{
	(void)state;
	for (size_t i = 0; i < sizeof(job.reserved) / sizeof(job.reserved[0]); i++) {
		job.reserved[i] = 1;
		assert_fails(ork_chain_run(chain, &job, &err), EINVAL, "reserved");
		assert_fails(ork_chain_submit(chain, &job, &err), EINVAL, "reserved");
		assert_fails(ork_chain_drain(chain, &job, 0, 0, &err), EINVAL, "reserved");
		job.reserved[i] = 0;
	}
	assert_int_equal(ork_chain_run(chain, &job, &err), 0);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_run_is_one_call_and_can_be_repeated),
		TEST(a_queued_job_is_drained_once),
		TEST(a_miss_names_its_task),
		TEST(a_short_buffer_says_how_short),
		TEST(bad_bindings_name_their_slot),
		TEST(bad_programs_name_their_task),
		TEST(bad_buffer_calls_say_why),
		TEST(every_reason_has_words),
		TEST(a_query_fills_the_size_given),
		TEST(an_incompatible_module_is_refused),
		TEST(a_jobs_reserved_fields_must_be_zero),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
