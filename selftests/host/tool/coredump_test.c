// SPDX-License-Identifier: MIT
/* The reader of a failed job's dump. */
#include <errno.h>
#include <ork/chain.h>

#include "libork/tools/coredump.h"
#include "expect.h"

/* As a later module might write it, with more in each record. */
struct dump {
	struct drm_ork_dump header;
	uint32_t more;
	struct {
		struct drm_ork_dump_task task;
		uint32_t more;
	} tasks[70];
};

static char text[4096];

static struct dump make_dump(void)
{
	struct dump dump = { .header = {
				     .magic = DRM_ORK_DUMP_MAGIC,
				     .header_size = offsetof(struct dump, tasks),
				     .task_size = sizeof(dump.tasks[0]),
				     .form = ORK_FORM_F16,
				     .attempt = 5,
				     .miss = DRM_ORK_MISS_TIMEOUT,
				     .vendor_error = -ETIMEDOUT,
				     .task_count = { 66, 4 },
			     } };

	for (size_t i = 0; i < COUNT(dump.tasks); i++)
		dump.tasks[i].task = (struct drm_ork_dump_task){ 4, 32, 16, { 16, 16 } };
	dump.tasks[65].task.count.landed = 15;
	dump.tasks[68].task.count.landed = 0;
	return dump;
}

static int print(struct dump *dump, size_t size, struct ork_error *err)
{
	FILE *in = fmemopen(dump, size, "rb"), *out = fmemopen(text, sizeof(text), "w");
	int ret = coredump_print(in, out, err);

	assert_true(!ret || ftell(out) == 0);
	fclose(in);
	fclose(out);
	return ret;
}

static void maps_each_core(void **state)
{
	struct dump dump = make_dump();
	struct ork_error err;

	(void)state;
	assert_int_equal(print(&dump, sizeof(dump), &err), 0);
	assert_contains(text, "form:   fp16\nreruns: 5\nmiss:   no interrupt in time\n");
	assert_contains(text, "core 0: 65 of 66 tasks landed\n");
	assert_contains(text, "###\n    64  #+\n  task 65 (4x32x16): 15 of 16 atoms\n");
	assert_contains(text,
			"core 1: 3 of 4 tasks landed\n     0  ##.#\n  task 2 (4x32x16): 0 of 16");
	assert_null(strstr(text, "core 2"));
}

static void refuses_damage(void **state)
{
	struct dump dump = make_dump();
	struct ork_error err;

	(void)state;
	for (size_t size = sizeof(dump.header.magic); size < sizeof(dump); size++)
		assert_fails(print(&dump, size, &err), EBADMSG, "truncated");
	dump.header.task_count[2] = UINT32_MAX;
	assert_fails(print(&dump, sizeof(dump), &err), EBADMSG, "4294967295 tasks on core 2");
	dump.header.task_size = 4;
	assert_fails(print(&dump, sizeof(dump), &err), EBADMSG, "tasks of 4");
	dump.header.magic++;
	assert_fails(print(&dump, sizeof(dump), &err), EBADMSG, "not a dump");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(maps_each_core),
		cmocka_unit_test(refuses_damage),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
