// SPDX-License-Identifier: GPL-2.0-only
#include "vendor.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>
#include <xf86drm.h>

#include "bench.h"

#define CACHED (SIM_MEM_NON_CONTIGUOUS | SIM_MEM_CACHEABLE | SIM_MEM_EXACT_IOVA)
#define TIMEOUT_MS 2000
#define DPU_DONE 0x300

static int fd = -1;
static bool in_batched;

#define CALL(name, args) drmCommandWriteRead(fd, SIM_IOCTL_##name, args, sizeof(*(args)))

static int open_if_rknpu(const char *path)
{
	int node = open(path, O_RDWR | O_CLOEXEC);
	drmVersionPtr version = node < 0 ? NULL : drmGetVersion(node);
	bool found = version && !strcmp(version->name, "rknpu");

	drmFreeVersion(version);
	if (found || node < 0)
		return node;
	close(node);
	return -1;
}

static void leave_batched(void)
{
	vendor_enter(false);
}

void vendor_open(void)
{
	glob_t nodes = { 0 };

	glob(DRM_DIR_NAME "/" DRM_RENDER_MINOR_NAME "*", 0, NULL, &nodes);
	for (size_t i = 0; i < nodes.gl_pathc && fd < 0; i++)
		fd = open_if_rknpu(nodes.gl_pathv[i]);
	globfree(&nodes);
	if (fd < 0) {
		fputs("ork-bench: cannot open rknpu's render node, which the baselines use\n",
		      stderr);
		exit(EXIT_FAILURE);
	}
	MUST(!atexit(leave_batched));
}

void vendor_reset(void)
{
	struct sim_action args = { .flags = SIM_RESET };

	MUST(!CALL(ACTION, &args));
}

void vendor_enter(bool batched)
{
	if (batched != in_batched)
		vendor_reset();
	in_batched = batched;
}

static void sync_buffer(const struct vendor_buffer *buffer, size_t size, uint32_t direction)
{
	struct sim_mem_sync args = { .flags = direction,
				     .obj_addr = buffer->created.obj_addr,
				     .size = size };

	MUST(!CALL(MEM_SYNC, &args));
}

void vendor_clean(const struct vendor_buffer *buffer, size_t size)
{
	sync_buffer(buffer, size, SIM_SYNC_TO_DEVICE);
}

void vendor_invalidate(const struct vendor_buffer *buffer, size_t size)
{
	sync_buffer(buffer, size, SIM_SYNC_FROM_DEVICE);
}

static struct vendor_buffer create(size_t size, uint32_t flags)
{
	struct vendor_buffer buffer = { .created = { .flags = flags,
						     .size = size + DRM_ORK_INPUT_GUARD } };
	struct sim_mem_map map = { 0 };

	MUST(!CALL(MEM_CREATE, &buffer.created));
	map.handle = buffer.created.handle;
	MUST(!CALL(MEM_MAP, &map));
	buffer.data = mmap(NULL, buffer.created.size, PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			   (off_t)map.offset);
	MUST(buffer.data != MAP_FAILED);
	/* The driver leaves its zeroes dirty. */
	vendor_clean(&buffer, buffer.created.size);
	return buffer;
}

struct vendor_buffer vendor_buffer_create(size_t size)
{
	return create(size, CACHED);
}

void vendor_buffer_destroy(const struct vendor_buffer *buffer)
{
	struct sim_mem_destroy args = { .handle = buffer->created.handle,
					.obj_addr = buffer->created.obj_addr };

	MUST(!munmap(buffer->data, buffer->created.size) && !CALL(MEM_DESTROY, &args));
}

/* No kernel checks these programs, and an overrun would hang the NPU. */
static struct ork_program relocate(const struct ork_task *task,
				   const struct vendor_buffer *const *slots)
{
	struct ork_program program = task->program;
	struct drm_ork_refusal why;

	MUST(ork_program_valid(&program, &why));
	for (int operand = 0; operand < DRM_ORK_OPERANDS; operand++) {
		const struct sim_mem_create *memory = &slots[task->slots[operand]]->created;

		MUST((uint64_t)program.offset[operand] + ork_program_extent(&program, operand) <=
		     memory->size);
		program.offset[operand] += (uint32_t)memory->dma_addr;
	}
	return program;
}

/* Writes one core's list at @at in the image, and returns where the next may start. */
static size_t write_list(struct vendor_job *job, size_t at, const struct ork_task *tasks,
			 struct sim_task_range range, const struct vendor_buffer *const *slots)
{
	struct sim_task_descriptor *descriptors = (struct sim_task_descriptor *)job->image.data;
	uint32_t form = tasks->program.form, stride = ork_form_stride(form) * sizeof(__u64);
	struct ork_program previous = { 0 };

	for (uint32_t i = 0; i < range.count; i++, at += stride) {
		struct ork_program program = relocate(&tasks[range.start + i], slots);
		uint32_t address = (uint32_t)(job->image.created.dma_addr + at);
		__u64 *words = (__u64 *)(job->image.data + at);

		ork_program_emit(&program, words);
		ork_program_link(form, words, ork_program_reuses(&program, &previous),
				 i + 1 < range.count ? address + stride : 0);
		descriptors[range.start + i] = (struct sim_task_descriptor){
			.enable_mask = ORK_ENABLE_MATMUL,
			.int_mask = DPU_DONE,
			.int_clear = 0x1ffff,
			.regcfg_amount = form == ORK_FORM_I4_BATCH ? ORK_MAX_STRIDE_WORDS
								   : ORK_PROGRAM_WORDS,
			.regcmd_addr = address,
		};
		previous = program;
	}
	return roundup(at + ORK_TRAILER_WORDS * sizeof(__u64), ORK_LINE_BYTES);
}

struct vendor_job vendor_job_create(const struct ork_task *tasks, const uint32_t *task_count,
				    const struct vendor_buffer *const *slots)
{
	struct vendor_job job = { .submit = { .flags = SIM_JOB_PC | SIM_JOB_PINGPONG,
					      .timeout = TIMEOUT_MS,
					      .fence_fd = -1 } };
	size_t count = 0, cores = 0, at;

	while (cores < DRM_ORK_MAX_CORES && task_count[cores])
		count += task_count[cores++];
	at = roundup(count * sizeof(struct sim_task_descriptor), ORK_LINE_BYTES);
	job.image = create(at + (count + cores) * ORK_MAX_STRIDE_WORDS * sizeof(__u64),
			   CACHED | SIM_MEM_KERNEL_MAPPING);
	job.submit.task_obj_addr = job.image.created.obj_addr;
	job.submit.core_mask = (1U << cores) - 1;
	for (size_t core = 0; core < cores; core++) {
		struct sim_task_range range = { job.submit.task_number, task_count[core] };

		job.submit.subcore_task[cores == 3 ? core + 2 : core] = range;
		job.submit.task_number += range.count;
		at = write_list(&job, at, tasks, range, slots);
	}
	vendor_clean(&job.image, at);
	return job;
}

bool vendor_submit(const struct vendor_job *job)
{
	struct sim_submit args = job->submit;

	return !CALL(SUBMIT, &args);
}
