// SPDX-License-Identifier: MIT
/*
 * A raw chain: three int8 programs on one core, each with rows of its own, and
 * the completion count that the kernel gives for each. To see one fall short:
 *
 *     ork-emulate --fault 'drop task=1' build/examples/chain
 */
#include <ork/chain.h>
#include <stdio.h>
#include <string.h>

enum {
	TASKS = 3,
	ROWS = 4,
	M = TASKS * ROWS,
	K = 64,
	N = 32
};

/* One slot for each operand, numbered like the operands. */
enum {
	A = DRM_ORK_ACTIVATION,
	B = DRM_ORK_WEIGHT,
	C = DRM_ORK_OUTPUT,
	SLOTS
};

static struct ork_buffer *buffers[SLOTS];
static struct ork_chain *chain;

/* Row m of A is all m + 1, and B[k][n] is k - n. */
static int create_operands(struct ork_device *device, struct ork_error *err)
{
	int8_t(*a)[K], (*b)[N][32];

	if (ork_buffer_create(device, sizeof(int8_t[M][K]), 0, 0, &buffers[A], err) ||
	    ork_buffer_create(device, sizeof(int8_t[K][N]), 0, 0, &buffers[B], err) ||
	    ork_buffer_create(device, sizeof(int32_t[M][N]), 0, DRM_ORK_BUFFER_OUTPUT, &buffers[C],
			      err))
		return err->code;

	a = ork_buffer_data(buffers[A]);
	for (int m = 0; m < M; m++)
		memset(a[m], m + 1, K);
	/* The NPU reads int8 weights in blocks of 32 by 32, column after column. */
	b = ork_buffer_data(buffers[B]);
	for (int k = 0; k < K; k++)
		for (int n = 0; n < N; n++)
			b[k / 32][n][k % 32] = (int8_t)(k - n);
	return ork_buffer_sync(buffers[B], 0, sizeof(int8_t[K][N]), err);
}

/* A chain holds slots and offsets, never buffers, so it serves any operands of its shape. */
static int create_chain(struct ork_device *device, struct ork_error *err)
{
	const uint32_t task_count[DRM_ORK_MAX_CORES] = { TASKS };
	struct ork_task tasks[TASKS];

	for (uint32_t i = 0; i < TASKS; i++) {
		tasks[i] = (struct ork_task){
			.program = { .form = ORK_FORM_I8, .rows = ROWS, .k = K, .n = N },
			.slots = { A, B, C },
		};
		tasks[i].program.offset[A] = i * sizeof(int8_t[ROWS][K]);
		tasks[i].program.offset[C] = i * sizeof(int32_t[ROWS][N]);
	}
	return ork_chain_create(device, tasks, task_count, &chain, err);
}

static int run(struct ork_error *err)
{
	struct drm_ork_binding bindings[SLOTS] = { 0 };
	struct drm_ork_count counts[TASKS] = { 0 };
	struct ork_job job = {
		.bindings = bindings,
		.binding_count = SLOTS,
		.counts = counts,
		.count_capacity = TASKS,
		.reruns = 0, /* ORK_RERUNS_MAX lets the kernel recover from a miss */
	};
	const int32_t *c = ork_buffer_data(buffers[C]);
	int ret;

	for (int slot = 0; slot < SLOTS; slot++)
		bindings[slot].handle = ork_buffer_handle(buffers[slot]);
	ret = ork_chain_run(chain, &job, err);
	for (int i = 0; i < TASKS; i++)
		printf("task %d: %u of %u atoms landed\n", i, counts[i].landed, counts[i].total);
	if (!ret)
		printf("C[0][0] = %d, C[%d][%d] = %d\n", c[0], M - 1, N - 1, c[M * N - 1]);
	return ret;
}

int main(void)
{
	struct ork_device *device = NULL;
	struct ork_error err;
	int failed;

	failed = ork_device_open(&device, &err) || create_operands(device, &err) ||
		 create_chain(device, &err) || run(&err);
	if (failed)
		fprintf(stderr, "chain: %s\n", err.message);

	ork_chain_destroy(chain);
	for (int slot = 0; slot < SLOTS; slot++)
		ork_buffer_destroy(buffers[slot]);
	ork_device_close(device);
	return failed;
}
