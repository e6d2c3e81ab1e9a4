// SPDX-License-Identifier: MIT
/*
 * What `make demo` runs: each type against the CPU, and both of the module's
 * promises. Only a simulated device has /dev/ork_sim, so a board gets no fault.
 */
#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <ork/chain.h>
#include <ork/ork.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
	M = 33,
	K = 512,
	N = 192
};

/* The raw chain: each task multiplies its own rows by one block of weights. */
enum {
	TASKS = 3,
	ROWS = 4,
	BLOCK = 32
};

static struct ork_error err;

static void need(int ret)
{
	if (!ret)
		return;
	fprintf(stderr, "demo: %s\n", err.message);
	exit(1);
}

static bool verdict(bool good)
{
	puts(good ? "ok" : "FAILED");
	return good;
}

/* Each of these makes element @i random, over its type's whole range, and returns its value. */
static double draw_i8(void *data, size_t i)
{
	return ((int8_t *)data)[i] = (int8_t)(lrand48() % 256 - 128);
}

static double draw_i4(void *data, size_t i)
{
	return ((int8_t *)data)[i] = (int8_t)(lrand48() % 16 - 8);
}

static double draw_f16(void *data, size_t i)
{
	long sign = lrand48() % 2, exponent = 1 + lrand48() % 30, fraction = lrand48() % 1024;

	((uint16_t *)data)[i] = (uint16_t)(sign << 15 | exponent << 10 | fraction);
	return ldexp((double)(1024 + fraction), (int)exponent - 25) * (sign ? -1 : 1);
}

static const struct type {
	const char *name;
	enum ork_type type;
	double (*draw)(void *data, size_t i);
	double tolerance; /* of the sum of absolute products */
} types[] = {
	{ "int8", ORK_I8, draw_i8, 0 },
	{ "fp16", ORK_F16, draw_f16, 1e-6 },
	{ "int4", ORK_I4, draw_i4, 0 },
};

static bool show_matmul(struct ork_context *context, const struct type *type)
{
	static uint16_t a[M * K], b[K * N];
	static double a_value[M][K], b_value[K][N];
	static union {
		int32_t integer[M][N];
		float real[M][N];
	} c;
	const struct ork_weight_source source = { .type = type->type, .k = K, .n = N, .data = b };
	struct ork_weight *weight;
	int right = 0;

	for (int i = 0; i < M * K; i++)
		a_value[i / K][i % K] = type->draw(a, i);
	for (int i = 0; i < K * N; i++)
		b_value[i / N][i % N] = type->draw(b, i);
	need(ork_weight_pack(context, &source, &weight, &err));
	need(ork_matmul(context, weight, M, a, &c, &err));

	for (int i = 0; i < M * N; i++) {
		int m = i / N, n = i % N;
		double got = type->type == ORK_F16 ? (double)c.real[m][n] : c.integer[m][n];
		double sum = 0, magnitude = 0;

		for (int k = 0; k < K; k++) {
			sum += a_value[m][k] * b_value[k][n];
			magnitude += fabs(a_value[m][k] * b_value[k][n]);
		}
		right += fabs(got - sum) <= type->tolerance * magnitude;
	}
	printf("  %s %dx%dx%d: %d of %d values match: ", type->name, M, K, N, right, M * N);
	return verdict(right == M * N);
}

struct raw {
	struct ork_buffer *buffers[DRM_ORK_OPERANDS];
	struct drm_ork_binding bindings[DRM_ORK_OPERANDS];
	struct drm_ork_count counts[TASKS];
	struct ork_chain *chain;
	struct ork_job job;
	int32_t want[TASKS * ROWS][BLOCK];
};

static void raw_fill(struct raw *raw)
{
	int8_t *a = ork_buffer_data(raw->buffers[DRM_ORK_ACTIVATION]);
	int8_t *b = ork_buffer_data(raw->buffers[DRM_ORK_WEIGHT]);

	for (int i = 0; i < TASKS * ROWS * BLOCK; i++)
		draw_i8(a, i);
	for (int i = 0; i < BLOCK * BLOCK; i++)
		draw_i8(b, i);
	need(ork_buffer_sync(raw->buffers[DRM_ORK_WEIGHT], 0, (size_t)BLOCK * BLOCK, &err));
	for (int m = 0; m < TASKS * ROWS; m++)
		for (int i = 0; i < BLOCK * BLOCK; i++)
			raw->want[m][i / BLOCK] += a[m * BLOCK + i % BLOCK] * b[i];
}

static void raw_create(struct raw *raw, struct ork_device *device)
{
	const struct ork_program whole = {
		.form = ORK_FORM_I8, .rows = TASKS * ROWS, .k = BLOCK, .n = BLOCK
	};
	const uint32_t task_count[DRM_ORK_MAX_CORES] = { TASKS };
	struct ork_task tasks[TASKS];

	for (int i = 0; i < TASKS; i++) {
		tasks[i] = (struct ork_task){ .program = whole, .slots = { 0, 1, 2 } };
		tasks[i].program.rows = ROWS;
		tasks[i].program.offset[DRM_ORK_ACTIVATION] = i * sizeof(int8_t[ROWS][BLOCK]);
		tasks[i].program.offset[DRM_ORK_OUTPUT] = i * sizeof(int32_t[ROWS][BLOCK]);
	}
	need(ork_chain_create(device, tasks, task_count, &raw->chain, &err));
	for (int i = 0; i < DRM_ORK_OPERANDS; i++) {
		need(ork_buffer_create(device, ork_form_extent(&whole, i), 0,
				       i == DRM_ORK_OUTPUT ? DRM_ORK_BUFFER_OUTPUT : 0,
				       &raw->buffers[i], &err));
		raw->bindings[i].handle = ork_buffer_handle(raw->buffers[i]);
	}
	raw_fill(raw);
}

static int raw_run(struct raw *raw, uint32_t reruns)
{
	raw->job = (struct ork_job){
		.bindings = raw->bindings,
		.binding_count = DRM_ORK_OPERANDS,
		.reruns = reruns,
		.counts = raw->counts,
		.count_capacity = TASKS,
	};
	return ork_chain_run(raw->chain, &raw->job, &err);
}

static bool show_refusal(struct raw *raw, struct ork_device *device)
{
	struct drm_ork_binding *output = &raw->bindings[DRM_ORK_OUTPUT];
	struct ork_buffer *buffer;
	int ret;

	puts("An output buffer one value too short, which could hang the NPU:");
	need(ork_buffer_create(device, sizeof(raw->want) - 4, 0, DRM_ORK_BUFFER_OUTPUT, &buffer,
			       &err));
	output->handle = ork_buffer_handle(buffer);
	ret = raw_run(raw, 0);
	output->handle = ork_buffer_handle(raw->buffers[DRM_ORK_OUTPUT]);
	ork_buffer_destroy(buffer);
	printf("  %s\n  refused: ", ret ? err.message : "accepted");
	return verdict(ret == -EOVERFLOW);
}

/* Runs the chain while the simulated NPU skips its middle task, once. */
static int run_dropping(struct raw *raw, int sim, uint32_t reruns)
{
	static const char command[] = "fault drop task=1";
	int ret;

	if (write(sim, command, strlen(command)) < 0) {
		perror("demo: /dev/ork_sim");
		exit(1);
	}
	ret = raw_run(raw, reruns);
	printf("  atoms landed:");
	for (int i = 0; i < TASKS; i++)
		printf(" %u/%u", raw->counts[i].landed, raw->counts[i].total);
	printf(", reruns: %u\n", raw->job.attempt);
	return ret;
}

static bool show_drop(struct raw *raw, int sim)
{
	const void *c = ork_buffer_data(raw->buffers[DRM_ORK_OUTPUT]);
	bool caught;
	int ret;

	puts("The NPU drops the second of three tasks, and the vendor's driver reports success:");
	ret = run_dropping(raw, sim, 0);
	printf("  %s\n  caught: ", ret ? err.message : "reported as done");
	caught = verdict(ret == -EIO && raw->job.frontier[0] == 1);

	puts("The same fault, with reruns allowed:");
	need(run_dropping(raw, sim, ORK_RERUNS_MAX));
	printf("  recovered, and equal to the CPU's result: ");
	return verdict(raw->job.attempt && !memcmp(c, raw->want, sizeof(raw->want))) && caught;
}

int main(void)
{
	int sim = open("/dev/ork_sim", O_WRONLY | O_CLOEXEC);
	struct ork_context *context;
	struct ork_device *device;
	struct drm_ork_query2 query;
	struct raw raw = { 0 };
	bool good = true;

	need(ork_context_create(NULL, &context, &err));
	device = ork_context_device(context);
	need(ork_device_query(device, &query.base, sizeof(query), &err));
	printf("libork %s on %s RK%u with %u cores\n", ork_version(),
	       sim < 0 ? "an" : "a SIMULATED", query.base.soc, query.base.core_count);

	puts("Random matrices, against a CPU reference:");
	for (size_t i = 0; i < sizeof(types) / sizeof(types[0]); i++)
		good &= show_matmul(context, &types[i]);

	raw_create(&raw, device);
	good &= show_refusal(&raw, device);
	if (sim < 0)
		puts("Faults are injected only into the simulator, so no task is dropped here.");
	else if (query.flags & DRM_ORK_QUERY_SHARED)
		puts("Another program uses the NPU and a recovery would reset it, so no task is dropped.");
	else
		good &= show_drop(&raw, sim);

	ork_chain_destroy(raw.chain);
	for (int i = 0; i < DRM_ORK_OPERANDS; i++)
		ork_buffer_destroy(raw.buffers[i]);
	ork_context_destroy(context);
	printf("demo: ");
	return !verdict(good);
}
