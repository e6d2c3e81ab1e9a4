// SPDX-License-Identifier: MIT
#include "rig.h"

#include "must.h"

struct rig *rig_new(int fd, uint64_t seed)
{
	struct rig *rig = must_alloc(1, sizeof(*rig));

	rig->fd = fd;
	rig->rng.state = seed;
	rig->binding_count = DRM_ORK_OPERANDS;
	return rig;
}

static void *resize(void *array, size_t count, size_t size)
{
	array = reallocarray(array, count, size);
	MUST(array);
	return array;
}

static void place_operands(struct rig *rig, struct rig_task *task)
{
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		if (i == DRM_ORK_WEIGHT && task->shares_weights) {
			task->program.offset[i] = task[-1].program.offset[i];
			task->plain[i] = task[-1].plain[i];
			continue;
		}
		task->program.offset[i] = rig->sizes[i];
		rig->sizes[i] += layout_size(&task->program, i);
		if (i != DRM_ORK_OUTPUT)
			task->plain[i] = must_alloc(layout_plain_size(&task->program, i), 1);
	}
}

void rig_add(struct rig *rig, uint32_t core, struct ork_program shape, bool share_weights)
{
	uint32_t index = rig->task_count++;
	struct rig_task *task;

	/* The arrays double, so that a long chain is quick to build under a sanitizer too. */
	if (!(index & (index - 1))) {
		size_t room = index ? 2 * (size_t)index : 1;

		rig->tasks = resize(rig->tasks, room, sizeof(*rig->tasks));
		rig->counts = resize(rig->counts, room, sizeof(*rig->counts));
		rig->descriptors = resize(rig->descriptors, room, sizeof(*rig->descriptors));
		for (uint32_t i = 0; i < index; i++)
			rig->descriptors[i].words = (uintptr_t)rig->tasks[i].words;
	}
	task = &rig->tasks[index];
	*task = (struct rig_task){ shape, .shares_weights = share_weights, .ends_core = true };
	if (rig->create.task_count[core]++)
		task[-1].ends_core = false;
	place_operands(rig, task);
	ork_form_emit(&task->program, task->words);
	rig->descriptors[index] = (struct drm_ork_task){
		.words = (uintptr_t)task->words,
		.word_count = ORK_PROGRAM_WORDS,
		.slots = { DRM_ORK_ACTIVATION, DRM_ORK_WEIGHT, DRM_ORK_OUTPUT },
	};
	rig->create.tasks = (uintptr_t)rig->descriptors;
	rig->create.task_stride = sizeof(*rig->descriptors);
}

struct rig *rig_plan(int fd, struct ork_program shape, uint32_t cores, uint32_t tasks)
{
	/* No two rigs of a process hold the same data. */
	static _Atomic uint64_t seed;
	struct rig *rig = rig_new(fd, ++seed << 32);

	for (uint32_t core = 0; core < cores; core++)
		for (uint32_t task = 0; task < tasks; task++)
			rig_add(rig, core, shape, task % 2);
	return rig;
}

void rig_set_offset(struct rig *rig, uint32_t task, enum drm_ork_operand operand, uint32_t offset)
{
	rig->tasks[task].words[ork_operand_word(operand)] =
		ork_write(ork_operand_reg(operand), offset);
}

int rig_create_chain(struct rig *rig)
{
	return npu_ioctl(rig->fd, DRM_IOCTL_ORK_CHAIN_CREATE, &rig->create);
}

struct rig *rig_build(struct rig *rig)
{
	MUST(!rig_create_chain(rig));
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		uint32_t flags = i == DRM_ORK_OUTPUT ? DRM_ORK_BUFFER_OUTPUT : 0;

		rig->buffers[i] = npu_buffer_create(rig->fd, rig->sizes[i], rig->space, flags);
		rig->bindings[i].handle = rig->buffers[i].handle;
	}
	rig_refresh(rig, DRM_ORK_ACTIVATION);
	rig_refresh(rig, DRM_ORK_WEIGHT);
	return rig;
}

void rig_use_spare_slot(struct rig *rig, uint32_t task, enum drm_ork_operand operand)
{
	rig_set_offset(rig, task, operand, 0);
	rig->descriptors[task].slots[operand] = RIG_SPARE_SLOT;
	rig->bindings[RIG_SPARE_SLOT] = rig->bindings[operand];
	rig->bindings[RIG_SPARE_SLOT].offset += rig->tasks[task].program.offset[operand];
	rig->binding_count = RIG_SPARE_SLOT + 1;
	MUST(!npu_chain_destroy(rig->fd, rig->create.handle));
	MUST(!rig_create_chain(rig));
}

void rig_free(struct rig *rig)
{
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		if (rig->fd < 0)
			rig->buffers[i].handle = 0;
		npu_buffer_free(rig->fd, &rig->buffers[i]);
	}
	if (rig->fd >= 0 && rig->create.handle)
		MUST(!npu_chain_destroy(rig->fd, rig->create.handle));
	for (uint32_t i = 0; i < rig->task_count; i++) {
		free(rig->tasks[i].plain[DRM_ORK_ACTIVATION]);
		if (!rig->tasks[i].shares_weights)
			free(rig->tasks[i].plain[DRM_ORK_WEIGHT]);
	}
	free(rig->tasks);
	free(rig->counts);
	free(rig->descriptors);
	free(rig);
}

void rig_refresh(struct rig *rig, enum drm_ork_operand input)
{
	for (struct rig_task *task = rig->tasks; task < rig->tasks + rig->task_count; task++)
		if (input != DRM_ORK_WEIGHT || !task->shares_weights)
			layout_randomize(&task->program, input, &rig->rng, task->plain[input]);
	rig_upload(rig, input);
}

static uint8_t *operand_data(const struct rig *rig, const struct rig_task *task,
			     enum drm_ork_operand operand)
{
	return rig->buffers[operand].data + rig->bindings[operand].offset +
	       task->program.offset[operand];
}

void rig_upload(struct rig *rig, enum drm_ork_operand input)
{
	for (struct rig_task *task = rig->tasks; task < rig->tasks + rig->task_count; task++)
		if (input != DRM_ORK_WEIGHT || !task->shares_weights)
			layout_pack(&task->program, input, task->plain[input],
				    operand_data(rig, task, input));
	if (input == DRM_ORK_WEIGHT)
		MUST(!npu_buffer_sync(rig->fd, rig->buffers[input].handle, 0,
				      rig->bindings[input].offset, rig->sizes[input]));
}

struct drm_ork_chain_submit *rig_prepare(struct rig *rig, uint32_t flags, uint32_t reruns)
{
	memset(rig->counts, 0, rig->task_count * sizeof(*rig->counts));
	rig->submit = (struct drm_ork_chain_submit){
		.chain = rig->create.handle,
		.flags = flags,
		.bindings = (uintptr_t)rig->bindings,
		.binding_count = rig->binding_count,
		.binding_stride = sizeof(*rig->bindings),
		.reruns = reruns,
		.drain.deadline_ns = DRM_ORK_FOREVER,
		.drain.counts = (uintptr_t)rig->counts,
		.drain.count_capacity = rig->task_count,
	};
	return &rig->submit;
}

int rig_submit(struct rig *rig, uint32_t flags, uint32_t reruns)
{
	return npu_ioctl(rig->fd, DRM_IOCTL_ORK_CHAIN_SUBMIT, rig_prepare(rig, flags, reruns));
}

int rig_drain(struct rig *rig, uint32_t progress, int64_t deadline_ns)
{
	rig->submit.drain.progress = progress;
	rig->submit.drain.deadline_ns = deadline_ns;
	return npu_ioctl(rig->fd, DRM_IOCTL_ORK_CHAIN_DRAIN, &rig->submit.drain);
}

int rig_wait(struct rig *rig)
{
	return rig_drain(rig, 0, DRM_ORK_FOREVER);
}

int rig_run(struct rig *rig, uint32_t reruns)
{
	rig_refresh(rig, DRM_ORK_ACTIVATION);
	return rig_submit(rig, DRM_ORK_SUBMIT_DRAIN, reruns);
}

uint32_t rig_atoms(const struct rig *rig, uint32_t task)
{
	const struct ork_program *p = &rig->tasks[task].program;
	uint32_t atoms = layout_size(p, DRM_ORK_OUTPUT) / 16;

	/* Padding counts only where no later task follows it. */
	return p->form == ORK_FORM_I4_BATCH && !rig->tasks[task].ends_core ? atoms / 4 : atoms;
}

size_t rig_task_wrong(const struct rig *rig, uint32_t task)
{
	const struct rig_task *t = &rig->tasks[task];

	return layout_wrong(&t->program, t->plain[DRM_ORK_ACTIVATION], t->plain[DRM_ORK_WEIGHT],
			    operand_data(rig, t, DRM_ORK_OUTPUT));
}

bool rig_exact(const struct rig *rig)
{
	for (uint32_t i = 0; i < rig->task_count; i++) {
		const struct ork_program *p = &rig->tasks[i].program;
		struct drm_ork_count count = rig->counts[i];
		size_t wrong = rig_task_wrong(rig, i);

		if (wrong || count.landed != count.total || count.total != rig_atoms(rig, i)) {
			printf("# task %u (%s %ux%ux%u): %zu wrong cells, %u of %u atoms, %u due\n",
			       i, ork_form_get(p->form)->name, p->rows, p->k, p->n, wrong,
			       count.landed, count.total, rig_atoms(rig, i));
			return false;
		}
	}
	for (int core = 0; core < DRM_ORK_MAX_CORES; core++) {
		if (rig->submit.drain.frontier[core] != rig->create.task_count[core]) {
			printf("# core %d: the frontier is at %u of %u\n", core,
			       rig->submit.drain.frontier[core], rig->create.task_count[core]);
			return false;
		}
	}
	return true;
}
