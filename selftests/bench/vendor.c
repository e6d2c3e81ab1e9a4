// SPDX-License-Identifier: GPL-2.0-only
#include "vendor.h"

#include <err.h>
#include <sys/param.h>

#include "lib/must.h"

#define CACHED (SIM_MEM_NON_CONTIGUOUS | SIM_MEM_CACHEABLE | SIM_MEM_EXACT_IOVA)
#define TIMEOUT_MS 6000
#define DPU_DONE 0x300
#define ALL_INTERRUPTS 0x1ffff

static void sync_range(const struct vendor_buffer *buffer, size_t offset, size_t size,
		       uint32_t direction)
{
	struct sim_mem_sync args = { .flags = direction,
				     .obj_addr = buffer->created.obj_addr,
				     .offset = offset,
				     .size = size };

	MUST(rknpu_sync(&args, buffer->data));
}

void vendor_clean(const struct vendor_buffer *buffer, size_t offset, size_t size)
{
	sync_range(buffer, offset, size, SIM_SYNC_TO_DEVICE);
}

void vendor_invalidate(const struct vendor_buffer *buffer, size_t offset, size_t size)
{
	sync_range(buffer, offset, size, SIM_SYNC_FROM_DEVICE);
}

static struct vendor_buffer create(size_t size, uint32_t flags)
{
	struct vendor_buffer buffer = {
		.created = { .flags = flags, .size = roundup(size + DRM_ORK_INPUT_GUARD, 4096) }
	};

	buffer.data = rknpu_create(&buffer.created);
	if (!buffer.data)
		errx(EXIT_FAILURE, "rknpu has no room for a buffer of %zu bytes", size);
	/* The driver leaves its zeroes dirty. */
	vendor_clean(&buffer, 0, buffer.created.size);
	return buffer;
}

struct vendor_buffer vendor_buffer_create(size_t size)
{
	return create(size, CACHED);
}

void vendor_buffer_destroy(const struct vendor_buffer *buffer)
{
	rknpu_destroy(&buffer->created, buffer->data);
}

/* No kernel checks these programs, and an overrun would hang the NPU. */
static struct ork_program relocate(struct ork_program program, const struct vendor_buffer *buffers)
{
	struct drm_ork_refusal why;

	MUST(ork_form_admits(&program, &why));
	for (int operand = 0; operand < DRM_ORK_OPERANDS; operand++) {
		const struct sim_mem_create *memory = &buffers[operand].created;

		MUST((uint64_t)program.offset[operand] + ork_form_extent(&program, operand) <=
		     memory->size - DRM_ORK_INPUT_GUARD);
		program.offset[operand] += (uint32_t)memory->dma_addr;
	}
	return program;
}

/* Writes one core's list at @at in the image, and returns where the next may start. */
static size_t write_list(struct vendor_job *job, size_t at, const struct ork_program *programs,
			 struct sim_task_range range, const struct vendor_buffer *buffers)
{
	struct sim_task_descriptor *descriptors = (struct sim_task_descriptor *)job->image.data;
	uint32_t form = programs->form, stride = ork_form_stride(form) * sizeof(__u64);
	struct ork_program previous = { 0 };

	MUST(range.count <= MAX_CORE_PROGRAMS);
	for (uint32_t i = 0; i < range.count; i++, at += stride) {
		struct ork_program program = relocate(programs[range.start + i], buffers);
		uint32_t address = (uint32_t)(job->image.created.dma_addr + at);
		__u64 *words = (__u64 *)(job->image.data + at);

		ork_form_emit(&program, words);
		ork_program_link(form, words, ork_program_reuses(&program, &previous),
				 i + 1 < range.count ? address + stride : 0);
		descriptors[range.start + i] = (struct sim_task_descriptor){
			.enable_mask = ORK_ENABLE_MATMUL,
			.int_mask = DPU_DONE,
			.int_clear = ALL_INTERRUPTS,
			.regcfg_amount = form == ORK_FORM_I4_BATCH ? ORK_MAX_STRIDE_WORDS
								   : ORK_PROGRAM_WORDS,
			.regcmd_addr = address,
		};
		previous = program;
	}
	return roundup(at + ORK_TRAILER_WORDS * sizeof(__u64), ORK_LINE_BYTES);
}

struct vendor_job vendor_job_create(const struct ork_program *programs, const uint32_t *counts,
				    const struct vendor_buffer *buffers)
{
	struct vendor_job job = { .submit = { .flags = SIM_JOB_PC | SIM_JOB_PINGPONG,
					      .timeout = TIMEOUT_MS,
					      .fence_fd = -1 } };
	size_t count = 0, cores = 0, at;

	while (cores < CORES && counts[cores])
		count += counts[cores++];
	at = roundup(count * sizeof(struct sim_task_descriptor), ORK_LINE_BYTES);
	job.image = create(at + (count + cores) * ORK_MAX_STRIDE_WORDS * sizeof(__u64),
			   CACHED | SIM_MEM_KERNEL_MAPPING);
	job.submit.task_obj_addr = job.image.created.obj_addr;
	job.submit.core_mask = (1U << cores) - 1;
	for (size_t core = 0; core < cores; core++) {
		struct sim_task_range range = { job.submit.task_number, counts[core] };

		job.submit.subcore_task[cores == 3 ? core + 2 : core] = range;
		job.submit.task_number += range.count;
		at = write_list(&job, at, programs, range, buffers);
	}
	vendor_clean(&job.image, 0, at);
	return job;
}

void vendor_submit(const struct vendor_job *job, struct use *use)
{
	struct sim_submit args = job->submit;
	uint64_t start = machine_counts().ns;

	if (!rknpu_submit(&args))
		errx(EXIT_FAILURE, "rknpu failed a baseline's job; see `ork doctor`");
	use->device_ns += machine_counts().ns - start;
	use->submits++;
}
