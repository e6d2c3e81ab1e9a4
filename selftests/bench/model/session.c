// SPDX-License-Identifier: GPL-2.0-only
#include "session.h"

#include <err.h>
#include <ggml-alloc.h>
#include <math.h>
#include <sys/param.h>
#include <unistd.h>

#include "bench/machine.h"
#include "lib/must.h"
#include "libork/tools/run.h"
#include "steps.h"

/* Of the output layer. It divides evenly among the NPU's cores. */
#define SAMPLE_COLUMNS 4608
#define MAX_SAMPLES 3
#define WARM_BATCHES 2
#define ENOUGH_NS 2e9
#define SETTINGS_PREFIX "GGML_ORK_"

ggml_backend_reg_t ggml_backend_init(void);

/* A model cut down, and the weights of its time in the @whole model's and in one @layer's. */
struct sample {
	struct extent extent;
	double whole, layer;
};

static const struct architecture *model;
static struct weights weights;
static ggml_backend_t backend;
static ggml_gallocr_t allocator;
static struct sample samples[MAX_SAMPLES];
static size_t sample_count;

/*
 * A board runs the whole model. The estimate runs the last layer with a slice of the output layer,
 * then that with more layers, and with another slice, and scales up the two differences.
 */
static void choose_samples(uint32_t context)
{
	uint32_t period = weights.file->wide == weights.file->most ? 1 : 2;
	double layers = (model->layers - 1.0) / period;
	double slices = fmax((double)model->vocabulary / SAMPLE_COLUMNS - 1, 0);
	struct extent least = { .layers = 1, .vocabulary = SAMPLE_COLUMNS, .context = context };

	samples[0] = (struct sample){ least, 1 - layers - slices, -1.0 / period };
	samples[1] = (struct sample){ least, layers, 1.0 / period };
	samples[1].extent.layers += period;
	samples[2] = (struct sample){ least, slices, 0 };
	samples[2].extent.vocabulary += SAMPLE_COLUMNS;
	sample_count = model->vocabulary ? 3 : 2;
	if (machine_is_estimate)
		return;
	samples[0].extent.layers = model->layers;
	samples[0].extent.vocabulary = model->vocabulary;
	samples[0].whole = 1;
	sample_count = 1;
}

/* A case's name stands for its settings, so the user's own are dropped. */
static void apply_settings(const struct setup *setup)
{
	for (char **entry = environ; *entry;) {
		char *name = strndup(*entry, strcspn(*entry, "="));

		if (strncmp(name, SETTINGS_PREFIX, strlen(SETTINGS_PREFIX)) != 0 || unsetenv(name))
			entry++;
		free(name);
	}
	for (const char *const *s = setup->settings; s < setup->settings + MAX_SETTINGS && *s; s++)
		MUST(!putenv((char *)*s));
}

static ggml_backend_dev_t open_device(const struct setup *setup)
{
	ggml_backend_reg_t reg;

	apply_settings(setup);
	if (setup->calibrated)
		weights_calibrate(&weights);
	if (!strcmp(setup->device, "CPU"))
		return ggml_backend_dev_by_type(GGML_BACKEND_DEVICE_TYPE_CPU);
	/* The CPU's time must not pass for the NPU's. */
	MUST(!setenv(RUN_REQUIRE, "1", true));
	reg = ggml_backend_init();
	MUST(reg);
	return ggml_backend_reg_dev_get(reg, 0);
}

/* The backend leaves room for a graph's buffer, though no page of this one is ever touched. */
static void crowd(ggml_backend_dev_t device)
{
	/* Twice, since more may come free meanwhile. */
	for (int i = 0; i < 2; i++) {
		ggml_backend_buffer_t buffer = ggml_backend_buft_alloc_buffer(
			ggml_backend_dev_buffer_type(device), ork_memory_room());

		MUST(buffer);
		ggml_backend_buffer_set_usage(buffer, GGML_BACKEND_BUFFER_USAGE_COMPUTE);
	}
}

void session_open(const struct setup *setup)
{
	ggml_backend_set_n_threads_t set_threads;
	ggml_backend_dev_t device;
	uint32_t context = 0;
	struct graph graph;

	model = setup->architecture;
	for (size_t i = 0; i < MAX_TASKS; i++)
		context = MAX(context, roundup(setup->tasks[i].tokens, KEY_PADDING));
	weights_create(&weights, setup->file);
	choose_samples(context);
	/* To declare the weights. */
	for (size_t i = 0; i < sample_count; i++) {
		samples[i].extent.tokens = model->batch;
		graph_create(&graph, model, &weights, samples[i].extent);
		graph_destroy(&graph);
	}
	device = open_device(setup);
	weights_load(&weights, device);
	if (setup->crowded)
		crowd(device);
	backend = ggml_backend_dev_init(device, NULL);
	MUST(backend);
	set_threads = ggml_backend_reg_get_proc_address(ggml_backend_dev_backend_reg(device),
							"ggml_backend_set_n_threads");
	set_threads(backend, THREADS);
	allocator = ggml_gallocr_new(ggml_backend_dev_buffer_type(device));
}

/* libork checks the NPU's sums. This shows that the time was not that of NaNs or zeros. */
static void check_result(const struct ggml_tensor *result)
{
	double squares = 0;

	for (int64_t i = 0; i < ggml_nelements(result); i++)
		squares += pow(((const float *)result->data)[i], 2);
	if (ggml_nelements(result) && !isnormal(squares))
		errx(EXIT_FAILURE, "the squares of the model's results add up to %g", squares);
}

static double time_batch(struct extent extent, double whole, double layer)
{
	struct graph graph;
	uint64_t start, end;

	graph_create(&graph, model, &weights, extent);
	MUST(ggml_gallocr_alloc_graph(allocator, graph.nodes));
	graph_set_inputs(&graph);
	machine_set_timed(true);
	steps_begin(whole, layer);
	start = machine_counts().ns;
	MUST(ggml_backend_graph_compute(backend, graph.nodes) == GGML_STATUS_SUCCESS);
	end = machine_counts().ns;
	steps_end();
	machine_set_timed(false);
	if (!machine_is_estimate)
		check_result(graph.result);
	graph_destroy(&graph);
	return whole * (double)(end - start);
}

/* The batch from token @past on. Only a task's last token has its logits computed. */
static struct extent batch_at(struct extent extent, struct task task, uint32_t past)
{
	extent.past = past;
	extent.tokens = MIN(task.tokens - past, model->batch);
	extent.outputs = past + extent.tokens == task.tokens;
	return extent;
}

static double time_sample(const struct sample *sample, struct task task)
{
	uint32_t first = task.decodes ? task.tokens - 1 : 0, runs = 0;
	uint32_t batches = howmany(task.tokens - first, model->batch);
	struct task warm_up = { task.decodes, MIN(task.tokens, first + model->batch) };
	double ns = 0;

	for (size_t i = 0; i < WARM_BATCHES; i++)
		time_batch(batch_at(sample->extent, warm_up, first), 0, 0);
	/* The estimate has no noise. */
	for (; !runs || (!machine_is_estimate && ns < ENOUGH_NS); runs++)
		for (uint32_t past = first; past < task.tokens; past += model->batch)
			ns += time_batch(batch_at(sample->extent, task, past), sample->whole,
					 sample->layer / batches);
	return ns / runs;
}

double session_time(struct task task)
{
	double ns = 0;

	for (size_t i = 0; i < sample_count; i++)
		ns += time_sample(&samples[i], task);
	return ns;
}
