// SPDX-License-Identifier: MIT
/* The backend as a ggml program of one's own meets it. Every product is graded against float64. */
#include <dirent.h>
#include <fcntl.h>
#include <ggml-backend.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "lib/must.h"
#include "lib/random.h"
#include "lib/sim.h"

#define K 256
#define N 192
#define M 40
#define WEIGHT_BYTES sizeof(float[N * K])
/* Of the worst output, over few rows. */
#define INT8_ERROR 0.03
#define CPU_ERROR 1e-5
/* The backend's first pause after a failure. */
#define PAUSE_SECONDS 5

struct rig {
	ggml_backend_t backend;
	struct ggml_context *context;
	ggml_backend_buffer_t weights, others;
	struct ggml_tensor *w, *a, *c;
	struct rng rng;
};

static ggml_backend_dev_t device;

static void randomise(struct rig *rig, struct ggml_tensor *tensor)
{
	size_t count = ggml_nelements(tensor);
	float *values = must_alloc(count, sizeof(*values));

	rng_fill_normal(&rig->rng, values, count, 1);
	ggml_backend_tensor_set(tensor, values, 0, count * sizeof(*values));
	free(values);
}

static struct ggml_tensor *place(struct rig *rig, enum ggml_type type, int64_t k, int64_t n,
				 size_t offset)
{
	struct ggml_tensor *tensor = ggml_new_tensor_2d(rig->context, type, k, n);

	MUST(!ggml_backend_tensor_alloc(
		rig->weights, tensor, (char *)ggml_backend_buffer_get_base(rig->weights) + offset));
	return tensor;
}

/* @weights may be NULL, for room for three. */
static struct rig start(ggml_backend_buffer_t weights)
{
	struct rig rig = { .backend = ggml_backend_dev_init(device, NULL), .rng = { 1 } };
	ggml_backend_set_n_threads_t set_threads = ggml_backend_reg_get_proc_address(
		ggml_backend_dev_backend_reg(device), "ggml_backend_set_n_threads");

	set_threads(rig.backend, (int)strtol(getenv("THREADS") ?: "1", NULL, 10));
	rig.context = ggml_init((struct ggml_init_params){ .mem_size = 8 << 20, .no_alloc = true });
	rig.weights = weights ?: ggml_backend_alloc_buffer(rig.backend, 3 * WEIGHT_BYTES);
	ggml_backend_buffer_set_usage(rig.weights, GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
	rig.w = place(&rig, GGML_TYPE_F32, K, N, 0);
	rig.a = ggml_new_tensor_2d(rig.context, GGML_TYPE_F32, K, M);
	rig.c = ggml_mul_mat(rig.context, rig.w, rig.a);
	rig.others = ggml_backend_alloc_ctx_tensors(rig.context, rig.backend);
	if (!weights)
		randomise(&rig, rig.w);
	randomise(&rig, rig.a);
	return rig;
}

static void finish(struct rig *rig)
{
	ggml_backend_buffer_free(rig->others);
	ggml_backend_buffer_free(rig->weights);
	ggml_backend_free(rig->backend);
	ggml_free(rig->context);
}

/* Computes the NULL-ended nodes in that order, and returns the NPU's jobs. */
static uint64_t compute(struct rig *rig, struct ggml_tensor *const *nodes)
{
	struct ggml_cgraph *graph = ggml_new_graph_custom(rig->context, 64, false);
	uint64_t kicks = sim_stat("kicks");

	while (*nodes)
		ggml_build_forward_expand(graph, *nodes++);
	MUST(ggml_backend_graph_compute(rig->backend, graph) == GGML_STATUS_SUCCESS);
	return sim_stat("kicks") - kicks;
}

#define COMPUTE(rig, ...) compute(rig, (struct ggml_tensor *const[]){ __VA_ARGS__, NULL })

/* The worst output's relative RMS error, by the operands as they are now. */
static double error_of(const struct ggml_tensor *c)
{
	const float *w = c->src[0]->data, *a = c->src[1]->data, *got = c->data;
	const int64_t k = c->src[0]->ne[0], n = c->ne[0];
	const size_t w_step = c->src[0]->nb[1] / sizeof(*w), a_step = c->src[1]->nb[1] / sizeof(*a);
	double worst = 0;

	for (int64_t j = 0; j < n; j++) {
		double error = 0, size = 1e-30;

		for (int64_t i = 0; i < c->ne[1]; i++) {
			double sum = 0;

			for (int64_t at = 0; at < k; at++)
				sum += (double)w[j * w_step + at] * a[i * a_step + at];
			error += pow(got[i * n + j] - sum, 2);
			size += sum * sum;
		}
		worst = error / size <= worst ? worst : isnan(error) ? INFINITY : error / size;
	}
	return sqrt(worst);
}

static void right_on_npu(struct rig *rig, struct ggml_tensor *c)
{
	assert_true(COMPUTE(rig, c) > 0);
	assert_true(error_of(c) < INT8_ERROR);
}

static void right_on_cpu(struct rig *rig, struct ggml_tensor *c)
{
	assert_int_equal(COMPUTE(rig, c), 0);
	assert_true(error_of(c) < CPU_ERROR);
}

/* For a node that is added later. */
static struct ggml_tensor *settled(struct rig *rig, struct ggml_tensor *tensor, size_t offset)
{
	if (tensor->view_src)
		MUST(!ggml_backend_view_init(tensor));
	else
		MUST(!ggml_backend_tensor_alloc(rig->others, tensor,
						(char *)rig->c->data + offset));
	return tensor;
}

static void a_weight_reads_back_as_it_was(void **state)
{
	struct rig rig = start(NULL);
	void *before = copy_of(rig.w->data, WEIGHT_BYTES), *after = must_alloc(WEIGHT_BYTES, 1);

	right_on_npu(&rig, rig.c);
	ggml_backend_tensor_get(rig.w, after, 0, WEIGHT_BYTES);
	assert_memory_equal(before, after, WEIGHT_BYTES);
	free(before);
	free(after);
	finish(&rig);
}

static void every_change_of_a_weight_shows(void **state)
{
	static const size_t places[] = { 0, K * N / 2 + 1, K * N - 1 };
	struct rig rig = start(NULL);
	const float large = 20;

	right_on_npu(&rig, rig.c);
	randomise(&rig, rig.w);
	right_on_npu(&rig, rig.c);
	for (size_t i = 0; i < sizeof(places) / sizeof(*places); i++) {
		ggml_backend_tensor_set(rig.w, &large, places[i] * sizeof(large), sizeof(large));
		right_on_npu(&rig, rig.c);
		((float *)rig.w->data)[places[i]] = -large;
		right_on_npu(&rig, rig.c);
	}
	ggml_backend_tensor_memset(rig.w, 0, 0, sizeof(float[K / 2]));
	right_on_npu(&rig, rig.c);
	assert_true(COMPUTE(&rig, settled(&rig, ggml_scale_inplace(rig.context, rig.w, -3), 0),
			    rig.c) > 0);
	assert_true(error_of(rig.c) < INT8_ERROR);
	ggml_backend_buffer_clear(rig.weights, 0);
	right_on_npu(&rig, rig.c);
	finish(&rig);
}

static void a_new_tensor_at_an_old_address_is_new(void **state)
{
	struct rig rig = start(NULL);
	uint64_t mapped = 0;

	for (int64_t n = N; n > N - 24; n--) {
		struct ggml_tensor *w = place(&rig, GGML_TYPE_F32, K, n, 0);

		randomise(&rig, w);
		right_on_npu(&rig, settled(&rig, ggml_mul_mat(rig.context, w, rig.a), 0));
		mapped = mapped ?: sim_stat("mapped_bytes");
	}
	assert_true(sim_stat("mapped_bytes") < mapped + 4 * N * K);
	finish(&rig);
}

static void a_rewritten_file_shows(void **state)
{
	enum {
		WRITTEN,
		MAPPED_BEFORE,
		MAPPED_AFTER
	};

	for (int how = WRITTEN; how <= MAPPED_AFTER; how++) {
		int file = open("weights", O_RDWR | O_CREAT | O_TRUNC, 0600);
		float *values = mmap(NULL, WEIGHT_BYTES, PROT_READ | PROT_WRITE,
				     how == MAPPED_BEFORE ? MAP_SHARED : MAP_PRIVATE, file, 0);
		void *map = mmap(NULL, WEIGHT_BYTES, PROT_READ, MAP_SHARED, file, 0);
		struct rig rig;

		MUST(!ftruncate(file, WEIGHT_BYTES));
		rig = start(ggml_backend_dev_buffer_from_host_ptr(device, map, WEIGHT_BYTES,
								  WEIGHT_BYTES));
		for (int i = 0; i < 4; i++) {
			if (how == MAPPED_AFTER && i == 1)
				MUST(mmap(values, WEIGHT_BYTES, PROT_READ | PROT_WRITE,
					  MAP_SHARED | MAP_FIXED, file, 0) == values);
			rng_fill_normal(&rig.rng, values, (size_t)N * K, 1);
			if (how == WRITTEN || (how == MAPPED_AFTER && !i))
				MUST(pwrite(file, values, WEIGHT_BYTES, 0) == WEIGHT_BYTES);
			right_on_npu(&rig, rig.c);
		}
		finish(&rig);
		MUST(!munmap(map, WEIGHT_BYTES) && !munmap(values, WEIGHT_BYTES) && !close(file));
	}
}

static void rows_may_repeat_overlap_or_lie_apart(void **state)
{
	static const size_t steps[] = { 0, K / 4, K / 2, K };

	for (size_t i = 0; i < 16; i++) {
		struct rig rig = start(NULL);
		size_t w_step = steps[i / 4] ?: 1, a_step = steps[i % 4];
		struct ggml_tensor *w =
			ggml_view_2d(rig.context, rig.w, K / 2, N, w_step * sizeof(float), 0);
		struct ggml_tensor *a =
			ggml_view_2d(rig.context, rig.a, K / 2, M, a_step * sizeof(float), 0);
		struct ggml_tensor *c =
			ggml_mul_mat(rig.context, settled(&rig, w, 0), settled(&rig, a, 0));

		assert_int_equal(COMPUTE(&rig, settled(&rig, c, 0)), MIN(w_step, a_step) >= K / 2);
		assert_true(error_of(c) < INT8_ERROR);
		finish(&rig);
	}
}

/* The second matmul may run with the first, unless what lies between them forbids it. */
static void running_early_changes_nothing(void **state)
{
	enum {
		NOTHING,
		CHANGES_INPUT,
		CHANGES_WEIGHT,
		USES_RESULTS_MEMORY
	};

	for (int between = NOTHING; between <= USES_RESULTS_MEMORY; between++) {
		struct rig rig = start(NULL);
		struct ggml_tensor *w = place(&rig, GGML_TYPE_F32, K, N, WEIGHT_BYTES);
		struct ggml_tensor *second = ggml_mul_mat(rig.context, w, rig.a), *middle;
		struct ggml_tensor *negated = ggml_scale(rig.context, rig.c, -1);
		struct ggml_tensor *kept = ggml_scale(rig.context, negated, -1);
		ggml_backend_buffer_t more =
			ggml_backend_alloc_ctx_tensors(rig.context, rig.backend);

		randomise(&rig, w);
		middle = between == CHANGES_INPUT
				 ? settled(&rig, ggml_scale_inplace(rig.context, rig.a, 2), 0)
			 : between == CHANGES_WEIGHT
				 ? settled(&rig, ggml_scale_inplace(rig.context, w, 2), 0)
				 : kept;
		if (between == USES_RESULTS_MEMORY)
			negated->data = second->data;
		assert_int_equal(COMPUTE(&rig, rig.c, kept, middle, second),
				 middle == kept ? 1 : 2);
		assert_true(error_of(second) < INT8_ERROR);
		assert_memory_equal(kept->data, rig.c->data, ggml_nbytes(kept));
		ggml_backend_buffer_free(more);
		finish(&rig);
	}
}

static void an_infinity_leaves_only_its_weight_to_the_cpu(void **state)
{
	struct rig rig = start(NULL);
	struct ggml_tensor *w = place(&rig, GGML_TYPE_F32, K, N, WEIGHT_BYTES);
	struct ggml_tensor *other = ggml_mul_mat(rig.context, w, rig.a);
	ggml_backend_buffer_t more = ggml_backend_alloc_ctx_tensors(rig.context, rig.backend);

	randomise(&rig, w);
	((float *)w->data)[K * N - 1] = INFINITY;
	assert_int_equal(COMPUTE(&rig, rig.c, other), 1);
	assert_true(error_of(rig.c) < INT8_ERROR);
	assert_true(isinf(((float *)other->data)[N - 1]));
	assert_int_equal(COMPUTE(&rig, other), 0);
	other->ne[1] = 1;
	other->ne[0]--;
	assert_true(error_of(other) < 1e-3);
	ggml_backend_buffer_free(more);
	finish(&rig);
}

static void a_hadamard_matrix_is_not_rounded(void **state)
{
	struct rig rig = start(NULL);
	struct ggml_tensor *w = place(&rig, GGML_TYPE_F32, K, K, 0),
			   *c = ggml_mul_mat(rig.context, w, rig.a);
	ggml_backend_buffer_t more = ggml_backend_alloc_ctx_tensors(rig.context, rig.backend);

	for (int i = 0; i < K * K; i++)
		((float *)w->data)[i] = (__builtin_parity(i / K & i % K) ? -1 : 1) / sqrtf(K);
	right_on_npu(&rig, c);
	ggml_mul_mat_set_hint(c, GGML_HINT_SRC0_IS_HADAMARD);
	right_on_cpu(&rig, c);
	ggml_backend_buffer_free(more);
	finish(&rig);
}

static bool stop(void *data)
{
	return true;
}

static void an_abort_is_passed_on(void **state)
{
	ggml_backend_set_abort_callback_t set_abort = ggml_backend_reg_get_proc_address(
		ggml_backend_dev_backend_reg(device), "ggml_backend_set_abort_callback");
	struct rig rig = start(NULL);
	struct ggml_cgraph *graph = ggml_new_graph(rig.context);

	ggml_build_forward_expand(graph, rig.c);
	ggml_build_forward_expand(graph,
				  settled(&rig, ggml_scale_inplace(rig.context, rig.c, 2), 0));
	set_abort(rig.backend, stop, NULL);
	assert_int_equal(ggml_backend_graph_compute(rig.backend, graph), GGML_STATUS_ABORTED);
	set_abort(rig.backend, NULL, NULL);
	right_on_npu(&rig, rig.c);
	finish(&rig);
}

static void *come_and_go(void *unused)
{
	for (int i = 0; i < 8; i++) {
		struct rig rig = start(NULL);

		COMPUTE(&rig, rig.c);
		MUST(error_of(rig.c) < INT8_ERROR && error_of(rig.c) > CPU_ERROR);
		finish(&rig);
	}
	return NULL;
}

static void threads_share_the_npu(void **state)
{
	pthread_t threads[3];

	for (size_t i = 0; i < 3; i++)
		assert_int_equal(pthread_create(&threads[i], NULL, come_and_go, NULL), 0);
	for (size_t i = 0; i < 3; i++)
		pthread_join(threads[i], NULL);
}

static void comes_back(struct rig *rig)
{
	randomise(rig, rig->a);
	COMPUTE(rig, rig->c);
	MUST(error_of(rig->c) < CPU_ERROR);
	sim_command("clear");
	MUST(!COMPUTE(rig, rig->c));
	sleep(PAUSE_SECONDS + 1);
	MUST(COMPUTE(rig, rig->c) && error_of(rig->c) < INT8_ERROR && error_of(rig->c) > CPU_ERROR);
}

static void the_cpu_stands_in_after_a_fork_and_for_a_dead_npu(void **state)
{
	struct rig rig = start(NULL);
	int status;

	right_on_npu(&rig, rig.c);
	if (!fork()) {
		alarm(120);
		comes_back(&rig);
		finish(&rig);
		_exit(0);
	}
	right_on_npu(&rig, rig.c);
	sim_command("fault stall times=always");
	comes_back(&rig);
	assert_true(wait(&status) > 0);
	assert_int_equal(status, 0);
	finish(&rig);
}

/* Returns the jobs. */
static uint64_t attend(struct rig *rig, struct ggml_tensor *node, const float *want)
{
	double error = 0, total = 0;
	const float *got = node->data;
	uint64_t jobs;

	memset(node->data, 0x7f, ggml_nbytes(node));
	jobs = COMPUTE(rig, node);
	for (int64_t i = 0; i < ggml_nelements(node); i++) {
		error += pow(got[i] - want[i], 2);
		total += pow(want[i], 2);
	}
	assert_true(sqrt(error / total) < 0.005);
	return jobs;
}

/* Each try after the failure falls on attention. */
static void attention_outlasts_an_outage(void **state)
{
	struct rig rig = start(NULL);
	struct ggml_tensor *q = ggml_new_tensor_2d(rig.context, GGML_TYPE_F32, 64, 512);
	struct ggml_tensor *node = ggml_flash_attn_ext(rig.context, q, q, q, NULL, 0.125F, 0, 0);
	ggml_backend_buffer_t more = ggml_backend_alloc_ctx_tensors(rig.context, rig.backend);
	ggml_backend_t cpu = ggml_backend_init_by_name("CPU", NULL);
	struct ggml_cgraph *graph = ggml_new_graph_custom(rig.context, 4, false);
	static float want[512 * 64];

	randomise(&rig, q);
	ggml_build_forward_expand(graph, node);
	MUST(ggml_backend_graph_compute(cpu, graph) == GGML_STATUS_SUCCESS);
	memcpy(want, node->data, sizeof(want));
	assert_true(attend(&rig, node, want) > 0);
	sim_command("fault corrupt how=zero times=always");
	attend(&rig, node, want);
	sleep(PAUSE_SECONDS + 1);
	assert_true(attend(&rig, node, want) > 0);
	sim_command("clear");
	sleep(2 * PAUSE_SECONDS + 1);
	right_on_npu(&rig, rig.c);
	assert_true(attend(&rig, node, want) > 0);
	ggml_backend_free(cpu);
	ggml_backend_buffer_free(more);
	finish(&rig);
}

static void say_place(struct ggml_tensor *node, int thread, int threads, void *unused)
{
	cpu_set_t cores;

	MUST(!sched_getaffinity(0, sizeof(cores), &cores));
	printf("one of %d threads, on %d cores, %s core 0\n", threads, CPU_COUNT(&cores),
	       CPU_ISSET(0, &cores) ? "with" : "without");
}

static int count_threads(void)
{
	struct dirent **entries;

	return scandir("/proc/self/task", &entries, NULL, NULL) - 2;
}

/* Prints where a graph's threads run, and then what is left of that. */
static int show_threads(void)
{
	int before = count_threads();
	struct rig rig = start(NULL);
	struct ggml_tensor *node = ggml_custom_4d(rig.context, GGML_TYPE_F32, 1, 1, 1, 1, NULL, 0,
						  say_place, GGML_N_TASKS_MAX, NULL);

	MUST(COMPUTE(&rig, settled(&rig, node, 0), rig.c) && error_of(rig.c) < INT8_ERROR);
	printf("%d new threads; afterwards ", count_threads() - before);
	say_place(NULL, 0, 1, NULL);
	finish(&rig);
	return 0;
}

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_weight_reads_back_as_it_was),
		cmocka_unit_test(every_change_of_a_weight_shows),
		cmocka_unit_test(a_new_tensor_at_an_old_address_is_new),
		cmocka_unit_test(a_rewritten_file_shows),
		cmocka_unit_test(rows_may_repeat_overlap_or_lie_apart),
		cmocka_unit_test(running_early_changes_nothing),
		cmocka_unit_test(an_infinity_leaves_only_its_weight_to_the_cpu),
		cmocka_unit_test(a_hadamard_matrix_is_not_rounded),
		cmocka_unit_test(an_abort_is_passed_on),
		cmocka_unit_test(threads_share_the_npu),
		cmocka_unit_test(the_cpu_stands_in_after_a_fork_and_for_a_dead_npu),
	};
	const struct CMUnitTest outage[] = { cmocka_unit_test(attention_outlasts_an_outage) };

	device = ggml_backend_dev_by_name("ORK");
	if (!device) {
		puts("there is no ORK");
		return 0;
	}
	if (argc > 1 && !strcmp(argv[1], "threads"))
		return show_threads();
	/* Alone, since each failure makes the next pause longer. */
	if (argc > 1 && !strcmp(argv[1], "outage"))
		return cmocka_run_group_tests(outage, NULL, NULL);
	if (argc > 1)
		cmocka_set_test_filter(argv[1]);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
