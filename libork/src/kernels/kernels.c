// SPDX-License-Identifier: MIT
/* What the portable and the NEON loops share. */
#include "kernels/kernels.h"

#include <sys/auxv.h>

const struct ork_kernels *ork_kernels(void)
{
#ifdef __aarch64__
	/* Models are also packed on older arm64 machines. */
	if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
		return &ork_neon_kernels;
#endif
	return &ork_portable_kernels;
}

void ork_hadamard(float *values, size_t count)
{
	for (size_t distance = 1; distance < count; distance *= 2) {
		for (float *v = values; v < values + count; v += 2 * distance) {
			for (size_t i = 0; i < distance; i++) {
				float sum = v[i] + v[i + distance];

				v[i + distance] = v[i] - v[i + distance];
				v[i] = sum;
			}
		}
	}
}
