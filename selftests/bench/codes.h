/* SPDX-License-Identifier: GPL-2.0-only */
/* The baselines' weights: the pool, rounded to the NPU's type with one scale. */
#ifndef BENCH_CODES_H
#define BENCH_CODES_H

#include "ork_npu_form.h"
#include "workload.h"

struct codes {
	const struct ork_form_desc *form;
	float scale;
	uint8_t *packed;
	/* For int4: the positive codes, and the negative ones, added up to each run's start. */
	int32_t *positive, *negative;
};

void codes_create(struct codes *codes, const struct workload *work, uint32_t form);
void codes_destroy(struct codes *codes);

/* Lays out @k rows from @first on, of @n columns. Both are multiples of what the form needs. */
void codes_lay_out(const struct codes *codes, uint8_t *to, const struct matmul *matmul,
		   uint32_t first, uint32_t k, uint32_t n);
/* These two are for int4. */
int32_t codes_sum(const struct codes *codes, const struct matmul *matmul, uint32_t column,
		  uint32_t k);
/* Whether no sum over a slice can overflow int16, whatever A holds. */
bool codes_allow(const struct codes *codes, const struct batch *batch, uint32_t slice);

#endif /* BENCH_CODES_H */
