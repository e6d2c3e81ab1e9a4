/* SPDX-License-Identifier: MIT */
/* Random problems for ork_npu.h, graded on the CPU, and a reader for what the library prints. */
#ifndef SELFTESTS_COMPAT_HARNESS_H
#define SELFTESTS_COMPAT_HARNESS_H

#include <ork_npu.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "lib/must.h"
#include "lib/random.h"
#include "lib/reference.h"
#include "lib/sim.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

enum type {
	I8,
	I4,
	F16,
	TYPES
};

/* Each test gets a context of its own, and fails if the library prints a line that it ignores. */
extern ork_npu *ctx;
extern struct rng rng;
int open_context(void **state);
int close_context(void **state);
#define TEST(function) cmocka_unit_test_setup_teardown(function, open_context, close_context)

/* Replaces the context with one that was opened while @name was @value. */
void reopen_with(const char *name, const char *value);
/* Zeroed memory that lasts until the test ends. */
void *scratch(size_t count, size_t size);

/* Exactly one line has been printed since the last look, and it contains @text. */
void said_at(const char *text, const char *file, int line);
#define said(text) said_at(text, __FILE__, __LINE__)
/* The call returns @value, which is 0 for NULL, and says why. */
#define refuses(call, value, text) (assert_int_equal((intptr_t)(call), value), said(text))

struct problem {
	enum type type;
	int m, k, n;
	void *a, *b, *c;
	ork_w *w;
};

size_t input_bytes(enum type type);
void fill_random(enum type type, void *values, size_t count);
/* Full-range operands in scratch memory, a C full of something else, and no weight yet. */
struct problem draw(enum type type, int m, int k, int n);
ork_w *pack(ork_npu *context, const struct problem *p);
/* draw(), then pack() */
struct problem packed(enum type type, int m, int k, int n);
int run(ork_npu *context, const struct problem *p);
size_t wrong_cells(const struct problem *p);
/* C is right. Afterwards it is spoilt, so that the next run has to write it again. */
#define grade(p) (assert_int_equal(wrong_cells(p), 0), spoil(p))
#define run_and_grade(context, p) (assert_int_equal(run(context, p), 0), grade(p))
void spoil(const struct problem *p);
/* All of C is INT32_MIN, or NaN for fp16. Afterwards it is spoilt. */
bool poisoned(const struct problem *p);
/* ork_w_dump(), into scratch memory */
uint8_t *dump(const ork_w *w, size_t *size);

#endif /* SELFTESTS_COMPAT_HARNESS_H */
