// SPDX-License-Identifier: GPL-2.0-only
#include "rknn.h"

#include <sys/mman.h>
#include <unistd.h>

#include "lib/must.h"

/* RKNN's. */
#define TIMEOUT_MS 6000

static struct rknn_object object_create(const struct rknn *rknn, size_t size)
{
	struct rknn_object object = { .create.size = size };
	struct sim_mem_map map = { 0 };

	object.create.flags = SIM_MEM_NON_CONTIGUOUS | SIM_MEM_CACHEABLE | SIM_MEM_KERNEL_MAPPING;
	object.create.iommu_domain_id = (int32_t)rknn->space;
	MUST(!RKNN_CALL(rknn->fd, MEM_CREATE, &object.create));
	map.handle = object.create.handle;
	MUST(!RKNN_CALL(rknn->fd, MEM_MAP, &map));
	object.data = mmap(NULL, object.create.size, PROT_READ | PROT_WRITE, MAP_SHARED, rknn->fd,
			   (off_t)map.offset);
	MUST(object.data != MAP_FAILED);
	return object;
}

void rknn_sync(const struct rknn *rknn, const struct rknn_object *object, uint32_t direction)
{
	struct sim_mem_sync args = { .flags = direction,
				     .obj_addr = object->create.obj_addr,
				     .size = object->create.size };

	MUST(!RKNN_CALL(rknn->fd, MEM_SYNC, &args));
}

uint32_t rknn_action(const struct rknn *rknn, uint32_t action, uint32_t value)
{
	struct sim_action args = { action, value };

	MUST(!RKNN_CALL(rknn->fd, ACTION, &args));
	return args.value;
}

struct rknn rknn_open(uint32_t space)
{
	struct rknn rknn = {
		.fd = npu_open_driver("rknpu"),
		.space = space,
		.rng = { getpid() },
		.program = { .form = ORK_FORM_I8, .rows = 4, .k = 64, .n = 32 },
	};

	MUST(rknn.fd >= 0);
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		rknn.operands[i] = object_create(&rknn, layout_size(&rknn.program, i));
		rknn.program.offset[i] = rknn.operands[i].create.dma_addr;
	}
	rknn.words = object_create(&rknn, 2 * sizeof(__u64) * ORK_LINKED_WORDS);
	ork_form_emit(&rknn.program, rknn.words.data);
	ork_program_link(rknn.program.form, rknn.words.data, false, 0);
	rknn_sync(&rknn, &rknn.words, SIM_SYNC_TO_DEVICE);
	rknn.descriptor = object_create(&rknn, sizeof(struct sim_task_descriptor));
	*(struct sim_task_descriptor *)rknn.descriptor.data = (struct sim_task_descriptor){
		.enable_mask = ORK_ENABLE_MATMUL,
		.int_mask = 0x300,
		.regcfg_amount = ORK_PROGRAM_WORDS,
		.regcmd_addr = rknn.words.create.dma_addr,
	};
	return rknn;
}

static void object_unmap(const struct rknn_object *object)
{
	MUST(!munmap(object->data, object->create.size));
}

void rknn_close(struct rknn *rknn)
{
	for (int i = 0; i < DRM_ORK_OPERANDS; i++)
		object_unmap(&rknn->operands[i]);
	object_unmap(&rknn->words);
	object_unmap(&rknn->descriptor);
	MUST(!close(rknn->fd));
}

int rknn_submit(const struct rknn *rknn, uint32_t core_mask, uint32_t flags)
{
	struct sim_submit args = {
		.flags = SIM_JOB_PC | SIM_JOB_PINGPONG | flags,
		.timeout = TIMEOUT_MS,
		.task_number = 1,
		.task_obj_addr = rknn->descriptor.create.obj_addr,
		.iommu_domain_id = rknn->space,
		.core_mask = core_mask,
		.subcore_task = { { 0, 1 }, { 0, 1 }, { 0, 1 } },
	};

	return RKNN_CALL(rknn->fd, SUBMIT, &args);
}

bool rknn_run(struct rknn *rknn, uint32_t core_mask, uint32_t flags)
{
	const struct rknn_object *output = &rknn->operands[DRM_ORK_OUTPUT];
	const struct ork_program *program = &rknn->program;
	void *plain[DRM_ORK_OUTPUT];
	bool right;

	for (int i = DRM_ORK_ACTIVATION; i <= DRM_ORK_WEIGHT; i++) {
		plain[i] = must_alloc(layout_plain_size(program, i), 1);
		layout_randomize(program, i, &rknn->rng, plain[i]);
		layout_pack(program, i, plain[i], rknn->operands[i].data);
	}
	for (int i = 0; i < DRM_ORK_OPERANDS; i++)
		rknn_sync(rknn, &rknn->operands[i], SIM_SYNC_TO_DEVICE);
	right = !rknn_submit(rknn, core_mask, flags);
	rknn_sync(rknn, output, SIM_SYNC_FROM_DEVICE);
	right = right && !layout_wrong(program, plain[DRM_ORK_ACTIVATION], plain[DRM_ORK_WEIGHT],
				       output->data);
	free(plain[DRM_ORK_ACTIVATION]);
	free(plain[DRM_ORK_WEIGHT]);
	return right;
}
