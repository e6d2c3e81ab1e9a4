// SPDX-License-Identifier: MIT
/* An application of ork_npu.h, for an installed copy. Exits 0 if its sums are right. */
#include <ork_npu.h>

#define K 64
#define N 32

int main(void)
{
	ork_npu *npu = ork_npu_init();
	int8_t a[K], b[K][N];
	int32_t c[N];
	ork_w *weight;
	int wrong = 0;

	for (int k = 0; k < K; k++) {
		a[k] = (int8_t)(k * 37);
		for (int n = 0; n < N; n++)
			b[k][n] = (int8_t)(k * 11 + n * 101);
	}
	weight = npu ? ork_i8_mm_pack(npu, K, N, b[0]) : NULL;
	if (!weight || ork_i8_mm_run(npu, weight, 1, a, c))
		return 2;
	for (int n = 0; n < N; n++) {
		for (int k = 0; k < K; k++)
			c[n] -= a[k] * b[k][n];
		wrong |= c[n] != 0;
	}
	ork_w_free(weight);
	ork_npu_free(npu);
	return wrong;
}
