// SPDX-License-Identifier: GPL-2.0-only
/*
 * Usage: neighbour COMMAND...
 *
 * Stands for an RKNN service. While COMMAND runs, it gives rknpu a small job every 30 ms, on core
 * masks 0, 1, 2 and 4 in turn. It fails if COMMAND does, or unless every result was right.
 */
#include <spawn.h>
#include <stdbool.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/layout.h"
#include "lib/must.h"
#include "lib/npu.h"
#include "sim/rknpu.h"

#define PERIOD_US 30000
/* RKNN's. */
#define TIMEOUT_MS 6000

#define VENDOR_CALL(NAME, args) \
	npu_ioctl(fd, DRM_IOWR(DRM_COMMAND_BASE + SIM_IOCTL_##NAME, *(args)), args)

struct object {
	struct sim_mem_create create;
	void *data;
};

static int fd;
static struct rng rng = { 1 };
static struct ork_program program = { .form = ORK_FORM_I8, .rows = 4, .k = 64, .n = 32 };
static struct object operands[DRM_ORK_OPERANDS], words, descriptor;

static struct object object_create(size_t size)
{
	struct object object = { .create.size = size };
	struct sim_mem_map map = { 0 };

	object.create.flags = SIM_MEM_NON_CONTIGUOUS | SIM_MEM_CACHEABLE | SIM_MEM_KERNEL_MAPPING;
	MUST(!VENDOR_CALL(MEM_CREATE, &object.create));
	map.handle = object.create.handle;
	MUST(!VENDOR_CALL(MEM_MAP, &map));
	object.data = mmap(NULL, object.create.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			   (off_t)map.offset);
	MUST(object.data != MAP_FAILED);
	return object;
}

static void object_sync(const struct object *object, uint32_t direction)
{
	struct sim_mem_sync args = { .flags = direction,
				     .obj_addr = object->create.obj_addr,
				     .size = object->create.size };

	MUST(!VENDOR_CALL(MEM_SYNC, &args));
}

static void load_model(void)
{
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		operands[i] = object_create(layout_size(&program, i));
		program.offset[i] = operands[i].create.dma_addr;
	}
	words = object_create(2 * sizeof(__u64) * ORK_LINKED_WORDS);
	ork_form_emit(&program, words.data);
	ork_program_link(program.form, words.data, false, 0);
	object_sync(&words, SIM_SYNC_TO_DEVICE);
	descriptor = object_create(sizeof(struct sim_task_descriptor));
	*(struct sim_task_descriptor *)descriptor.data = (struct sim_task_descriptor){
		.enable_mask = ORK_ENABLE_MATMUL,
		.int_mask = 0x300,
		.regcfg_amount = ORK_PROGRAM_WORDS,
		.regcmd_addr = words.create.dma_addr,
	};
}

static bool job_is_right(uint32_t core_mask)
{
	struct sim_submit args = {
		.flags = SIM_JOB_PC | SIM_JOB_PINGPONG,
		.timeout = TIMEOUT_MS,
		.task_number = 1,
		.task_obj_addr = descriptor.create.obj_addr,
		.core_mask = core_mask,
		.subcore_task = { { 0, 1 }, { 0, 1 }, { 0, 1 } },
	};
	void *plain[DRM_ORK_OUTPUT];
	bool right;

	for (int i = DRM_ORK_ACTIVATION; i <= DRM_ORK_WEIGHT; i++) {
		plain[i] = must_alloc(layout_plain_size(&program, i), 1);
		layout_randomize(&program, i, &rng, plain[i]);
		layout_pack(&program, i, plain[i], operands[i].data);
	}
	for (int i = 0; i < DRM_ORK_OPERANDS; i++)
		object_sync(&operands[i], SIM_SYNC_TO_DEVICE);
	right = !VENDOR_CALL(SUBMIT, &args);
	object_sync(&operands[DRM_ORK_OUTPUT], SIM_SYNC_FROM_DEVICE);
	right = right && !layout_wrong(&program, plain[DRM_ORK_ACTIVATION], plain[DRM_ORK_WEIGHT],
				       operands[DRM_ORK_OUTPUT].data);
	free(plain[DRM_ORK_ACTIVATION]);
	free(plain[DRM_ORK_WEIGHT]);
	return right;
}

int main(int argc, char **argv)
{
	static const uint32_t masks[] = { 0, 1, 2, 4 };
	unsigned int jobs = 0, right = 0;
	pid_t child;
	int status;

	fd = npu_open_driver("rknpu");
	MUST(argc > 1 && fd >= 0);
	load_model();
	MUST(!posix_spawnp(&child, argv[1], NULL, NULL, argv + 1, environ));
	do {
		right += job_is_right(masks[jobs++ % 4]);
		usleep(PERIOD_US);
	} while (!waitpid(child, &status, WNOHANG));
	printf("# neighbour: %u of %u jobs right\n", right, jobs);
	return status || right != jobs;
}
