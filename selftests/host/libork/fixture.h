/* SPDX-License-Identifier: MIT */
/* For cmocka tests under ork-emulate: each starts on an ideal board, with an empty memo. */
#ifndef SELFTESTS_LIBORK_FIXTURE_H
#define SELFTESTS_LIBORK_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#include <cmocka.h>

#include "base/util.h"
#include "lib/layer.h"
#include "lib/sim.h"
#include "lib/trial.h"

extern struct ork_context *context;

/* Only the empty memo, for tests without a device. */
int cache_setup(void **state);
int cache_teardown(void **state);

int fixture_setup(void **state);
int fixture_teardown(void **state);
#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_setup, fixture_teardown)
/* One with much arithmetic. docs/contributing.md says which stages run those. */
#define LARGE_TEST(test)                                                     \
	{                                                                    \
		"large: " #test, test, fixture_setup, fixture_teardown, NULL \
	}

/* Destroys the context, gives the simulator @command unless it is NULL, and opens another. */
void reopen(const char *command);
#define configure(...)    \
	assert_int_equal( \
		ork_context_configure(context, &(struct ork_options){ __VA_ARGS__ }, NULL), 0)
/* Options under which nothing can go wrong unnoticed. Further flags may follow. */
#define STRICT .check = ORK_CHECK_ALWAYS, .flags = ORK_OPTION_NO_RECOVERY
struct drm_ork_query query(void);
uint32_t space_of(const struct ork_weight *weight);

/* 1 to 2^@bits, small ones as often as large ones. */
uint32_t log_uniform(struct rng *rng, uint32_t bits);
#define EVERY_FORM ((1U << ORK_FORM_COUNT) - 1)
/* Trials of every kind and shape. It fails unless every form has run. */
void run_random(uint64_t seed, int count);
/* The same, with each B as its run's own. */
void run_random_own(uint64_t seed, int count);
/* Like trial_run(), for a filled trial that need not be packed. */
int run_own(struct trial *t);
/* An int4 trial, @runs times in each form. With @soft, its slices are as long as can be. */
void run_on_every_board(struct trial t, bool soft, int runs);
/* Repeats a trial, unchecked, until it has been exact through several reruns. */
void run_under_faults(struct trial t);
/* Gives so many contexts a copy of a trial's weight in space 0, fills that, and runs them all. */
void run_in_a_full_space(struct trial t, size_t contexts);
/* The same for one context, with each M up to the trial's. */
void run_every_m_in_a_full_space(struct trial t);
/* Runs a packed trial. The reference grades only the first result, kept in @graded. */
void assert_exact_again(struct trial *t, void **graded);

#define FOR_EACH_PRECISION(p) for (uint32_t p = 0; (p) < PRECISIONS; (p)++)

struct ork_report run_ops(const struct ork_linear_op *ops, size_t count);
/* Q, K and V on the first one's input. */
void share_input(struct layer qkv[3], struct ork_linear_op ops[3], uint32_t m);

/* Runs a packed trial. */
#define assert_exact(t)                                     \
	do {                                                \
		if (trial_run(t, context))                  \
			fail_msg("%s", (t)->error.message); \
		assert_int_equal(trial_wrong(t), 0);        \
	} while (0)

/* A parallel_for on libork's own pool, of as many threads as the uint32_t at @count says. */
void threads_for(void *count, size_t items, void (*work)(void *arg, size_t i), void *arg);

/* Runs a packed layer. */
#define assert_close(l)                                                   \
	do {                                                              \
		if (layer_run(l, context))                                \
			fail_msg("%s", (l)->error.message);               \
		if (!(layer_error(l) <= layer_tolerance[(l)->precision])) \
			fail_msg("off by %g", layer_error(l));            \
	} while (0)

#define assert_refused(call, code, error, words)                  \
	do {                                                      \
		assert_int_equal(call, code);                     \
		if (!strstr((error).message, words))              \
			fail_msg("message: %s", (error).message); \
	} while (0)

#endif /* SELFTESTS_LIBORK_FIXTURE_H */
