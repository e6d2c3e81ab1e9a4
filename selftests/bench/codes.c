// SPDX-License-Identifier: GPL-2.0-only
#include "codes.h"

#include "kernels/kernels.h"
#include "lib/must.h"

#define RUNS (POOL_VALUES / POOL_RUN)

static void round_to_int4(struct codes *codes, const float *pool)
{
	codes->scale = INT4_STEP;
	codes->positive = must_alloc(RUNS + 1, sizeof(*codes->positive));
	codes->negative = must_alloc(RUNS + 1, sizeof(*codes->negative));
	for (size_t i = 0; i < POOL_VALUES; i++) {
		int8_t code = workload_int4(pool[i]);

		codes->packed[i / 2] |= (code & 15) << i % 2 * 4;
		(code > 0 ? codes->positive : codes->negative)[i / POOL_RUN + 1] += code;
	}
	for (size_t run = 0; run < RUNS; run++) {
		codes->positive[run + 1] += codes->positive[run];
		codes->negative[run + 1] += codes->negative[run];
	}
}

void codes_create(struct codes *codes, const struct workload *work, uint32_t form)
{
	const struct ork_kernels *kernels = ork_kernels();

	*codes = (struct codes){ .form = ork_form_get(form), .scale = 1 };
	codes->packed = must_alloc(POOL_VALUES / 8, codes->form->input_bits);
	if (codes->form->input_bits == 16) {
		kernels->narrow((uint16_t *)codes->packed, work->pool, 1, POOL_VALUES);
	} else if (codes->form->input_bits == 8) {
		codes->scale = ork_bits_float(kernels->largest(work->pool, POOL_VALUES)) / 127;
		kernels->quantise((int8_t *)codes->packed, work->pool, 1 / codes->scale,
				  POOL_VALUES);
	} else {
		round_to_int4(codes, work->pool);
	}
}

void codes_destroy(struct codes *codes)
{
	free(codes->packed);
	free(codes->positive);
	free(codes->negative);
}

void codes_lay_out(const struct codes *codes, uint8_t *to, const struct matmul *matmul,
		   uint32_t first, uint32_t k, uint32_t n)
{
	size_t group = codes->form->n_align, bytes = POOL_RUN * codes->form->input_bits / 8;
	size_t runs = k / POOL_RUN;

	for (uint32_t column = 0; column < n; column++) {
		const uint8_t *from = codes->packed +
				      (workload_window(matmul, column) + first) / POOL_RUN * bytes;
		uint8_t *top = to + (column / group * group * runs + column % group) * bytes;

		for (size_t run = 0; run < runs; run++)
			memcpy(top + run * group * bytes, from + run * bytes, bytes);
	}
}

static int32_t between(const int32_t *sums, size_t start, size_t k)
{
	return sums[(start + k) / POOL_RUN] - sums[start / POOL_RUN];
}

int32_t codes_sum(const struct codes *codes, const struct matmul *matmul, uint32_t column,
		  uint32_t k)
{
	size_t start = workload_window(matmul, column);

	return between(codes->positive, start, k) + between(codes->negative, start, k);
}

bool codes_allow(const struct codes *codes, const struct batch *batch, uint32_t slice)
{
	for (const struct matmul *m = batch->matmuls; m < batch->matmuls + batch->count; m++) {
		for (uint32_t column = 0; column < batch->n; column++) {
			for (size_t first = 0; first < batch->k_padded; first += slice) {
				size_t start = workload_window(m, column) + first;
				size_t k = MIN(slice, batch->k_padded - first);
				int32_t p = between(codes->positive, start, k);
				int32_t q = -between(codes->negative, start, k);

				if (7 * p + 8 * q > INT16_MAX || 8 * p + 7 * q > -INT16_MIN)
					return false;
			}
		}
	}
	return true;
}
