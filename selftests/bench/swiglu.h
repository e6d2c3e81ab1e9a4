/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef BENCH_SWIGLU_H
#define BENCH_SWIGLU_H

#include <stddef.h>

/* out = up * gate / (1 + exp(-gate)), to about 0.01%. @count is a multiple of 4. */
void swiglu(float *out, const float *gate, const float *up, size_t count);

#endif /* BENCH_SWIGLU_H */
