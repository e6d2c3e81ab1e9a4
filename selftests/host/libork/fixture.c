// SPDX-License-Identifier: MIT
#include "fixture.h"

#include <ftw.h>
#include <ork/threads.h>
#include <pthread.h>

#include "exec/context.h"

struct ork_context *context;
static char *cache;

void reopen(const char *command)
{
	struct ork_error error;

	ork_context_destroy(context);
	if (command)
		sim_command("%s", command);
	if (ork_context_create(NULL, &context, &error))
		printf("# %s\n", error.message);
	MUST(context);
	/* The check's factors, which are otherwise new in each process. */
	context->seed = 0;
}

struct drm_ork_query query(void)
{
	struct drm_ork_query answer;

	MUST(!ork_device_query(ork_context_device(context), &answer, sizeof(answer), NULL));
	return answer;
}

/* As cmocka itself does from 1.1.6 on. */
__attribute__((constructor)) static void read_skip_filter(void)
{
	cmocka_set_skip_filter(getenv("CMOCKA_SKIP_FILTER"));
}

int cache_setup(void **state)
{
	cache = strdup(P_tmpdir "/libork-test-XXXXXX");
	MUST(cache && mkdtemp(cache));
	return setenv("XDG_CACHE_HOME", cache, 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	return remove(path);
}

int cache_teardown(void **state)
{
	int ret = nftw(cache, remove_entry, 4, FTW_DEPTH | FTW_PHYS);

	free(cache);
	return ret;
}

int fixture_setup(void **state)
{
	MUST(!cache_setup(state));
	sim_command("clear");
	reopen("board ideal");
	return 0;
}

int fixture_teardown(void **state)
{
	ork_context_destroy(context);
	context = NULL;
	return cache_teardown(state) || sim_stat("objects") || sim_stat("violations");
}

uint32_t log_uniform(struct rng *rng, uint32_t bits)
{
	return rng_range(rng, 1, 1U << rng_range(rng, 0, bits));
}

static struct trial random_trial(struct rng *rng)
{
	struct trial t = { .type = rng_range(rng, 0, 3), .seed = rng_next(rng) };

	if (t.type == 3) {
		t.type = ORK_I4;
		t.flags = ORK_OP_W4A8;
	}
	do {
		t.m = log_uniform(rng, 10);
		t.k = log_uniform(rng, 14);
		t.n = log_uniform(rng, 14);
	} while ((uint64_t)(t.m + 8) * (t.k + 128) * (t.n + 64) > 60000000);
	if (t.type != ORK_F16 && rng_range(rng, 0, 1))
		t.flags |= ORK_OP_SCALED;
	if (t.type != ORK_F16 && rng_range(rng, 0, 1))
		t.group = 32 * log_uniform(rng, 7);
	trial_fill(&t);
	if (t.type == ORK_I4 && rng_range(rng, 0, 1))
		trial_soften(&t);
	return t;
}

int run_own(struct trial *t)
{
	const struct ork_weight_source source = trial_source(t);
	struct ork_op op = trial_op(t);

	op.weight = NULL;
	op.b = &source;
	return ork_matmul_batch(context, &op, 1, NULL, &t->report, &t->error);
}

static void run_random_trials(uint64_t seed, int count, bool own)
{
	struct rng rng = { seed };
	uint32_t forms = 0;

	for (int i = 0; i < count || (forms != EVERY_FORM && i < count + 100); i++) {
		static const uint32_t flags[] = { 0, 0, ORK_OPTION_BASIC_FORMS,
						  ORK_OPTION_BATCH_FORM };
		struct trial t = random_trial(&rng);

		configure(STRICT | flags[rng_range(&rng, 0, 3)], .cores = rng_range(&rng, 0, 3));
		if (!own)
			trial_pack(&t, context);
		if ((own ? run_own(&t) : trial_run(&t, context)) || trial_wrong(&t))
			fail_msg("type %u, flags %u, group %u, %ux%ux%u is wrong. %s", t.type,
				 t.flags, t.group, t.m, t.k, t.n, t.error.message);
		forms |= 1U << t.report.form;
		trial_free(&t);
	}
	assert_int_equal(forms, EVERY_FORM);
}

void run_random(uint64_t seed, int count)
{
	run_random_trials(seed, count, false);
}

void run_random_own(uint64_t seed, int count)
{
	run_random_trials(seed, count, true);
}

void assert_exact_again(struct trial *t, void **graded)
{
	size_t size = (size_t)t->m * t->n * sizeof(int32_t);

	if (!*graded) {
		assert_exact(t);
		*graded = copy_of(t->c, size);
		return;
	}
	if (trial_run(t, context))
		fail_msg("%s", t->error.message);
	assert_true(!memcmp(t->c, *graded, size));
}

void run_under_faults(struct trial t)
{
	void *graded = NULL;
	uint32_t reruns = 0;

	configure(.check = ORK_CHECK_NEVER);
	trial_pack(&t, context);
	sim_command("fault random seed=%u rate=10 kinds=drop,hole,late", t.k);
	for (int run = 0; run < 500 && reruns < 8; run++) {
		assert_exact_again(&t, &graded);
		reruns += t.report.reruns;
	}
	assert_true(reruns >= 8);
	sim_command("clear");
	free(graded);
	trial_free(&t);
}

void run_on_every_board(struct trial t, bool soft, int runs)
{
	static const char *const boards[] = { "board ideal", "board lpddr4x", "board lpddr5",
					      "board harsh" };
	void *graded = NULL;

	trial_fill(&t);
	if (soft)
		trial_soften(&t);
	for (size_t i = 0; i < COUNT(boards); i++) {
		reopen(boards[i]);
		trial_pack(&t, context);
		for (int run = 0; run < 2 * runs; run++) {
			configure(.flags = run < runs ? 0 : ORK_OPTION_BATCH_FORM);
			assert_exact_again(&t, &graded);
		}
		assert_int_equal(t.report.form, ORK_FORM_I4_BATCH);
	}
	free(graded);
	trial_free(&t);
}

uint32_t space_of(const struct ork_weight *weight)
{
	struct ork_weight_info info;

	ork_weight_describe(weight, &info);
	return info.space;
}

/* With ever smaller weights, which last as long as the fixture's context. */
static void fill_first_space(void)
{
	static const int8_t row[32768];
	struct ork_weight_source source = { .k = 1024, .data = row, .n_stride = 1 };
	struct ork_weight *weight;

	for (source.n = MIN(sizeof(row), query().space_size / 16 / source.k); source.n >= 32;) {
		assert_int_equal(ork_weight_pack(context, &source, &weight, NULL), 0);
		if (space_of(weight)) {
			ork_weight_destroy(weight);
			source.n /= 2;
		}
	}
}

void run_in_a_full_space(struct trial t, size_t contexts)
{
	struct ork_context **owners = must_alloc(contexts, sizeof(struct ork_context *));
	struct ork_weight **weights = must_alloc(contexts, sizeof(struct ork_weight *));
	struct ork_context *own;
	void *graded = NULL;

	reopen(NULL);
	for (size_t i = 0; i < contexts; i++) {
		MUST(!ork_context_create(NULL, &owners[i], NULL));
		trial_pack(&t, owners[i]);
		weights[i] = t.weight;
		assert_int_equal(space_of(t.weight), 0);
	}
	fill_first_space();
	own = context;
	for (size_t i = 0; i < 2 * contexts; i++) {
		context = owners[i % contexts];
		t.weight = weights[i % contexts];
		assert_exact_again(&t, &graded);
	}
	context = own;
	trial_free(&t);
	for (size_t i = 0; i < contexts; i++)
		ork_context_destroy(owners[i]);
	free(graded);
	free(weights);
	free(owners);
}

void run_every_m_in_a_full_space(struct trial t)
{
	uint32_t most = t.m;

	trial_pack(&t, context);
	fill_first_space();
	for (t.m = 1; t.m <= most; t.m++) {
		if (trial_run(&t, context))
			fail_msg("M = %u: %s", t.m, t.error.message);
		assert_int_equal(trial_wrong_row(&t, 0) + trial_wrong_row(&t, t.m - 1), 0);
	}
	trial_free(&t);
}

struct ork_report run_ops(const struct ork_linear_op *ops, size_t count)
{
	struct ork_report report;
	struct ork_error error;

	if (ork_linear_run(context, ops, count, NULL, &report, &error))
		fail_msg("%s", error.message);
	return report;
}

void share_input(struct layer qkv[3], struct ork_linear_op ops[3], uint32_t m)
{
	for (size_t i = 0; i < 3; i++) {
		qkv[i].m = m;
		memmove(qkv[i].a, qkv[0].a, sizeof(float) * m * qkv[0].k);
		ops[i] = layer_op(&qkv[i]);
		ops[i].a = qkv[0].a;
	}
}

void threads_for(void *count, size_t items, void (*work)(void *arg, size_t i), void *arg)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	static struct ork_threads *pools[ORK_MAX_THREADS + 1];
	struct ork_threads **pool = &pools[*(uint32_t *)count];

	pthread_mutex_lock(&lock);
	MUST(*pool || !ork_threads_create(*(uint32_t *)count, pool, NULL));
	pthread_mutex_unlock(&lock);
	(*pool)->parallel_for((*pool)->pool, items, work, arg);
}
