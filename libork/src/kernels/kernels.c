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

/*
 * Random signs keep a constant row from becoming a single spike. Saved layers depend on these
 * bits, so they must never change.
 */
#define S1(gain, bits) (((bits)&1 ? -(gain) : (gain)) / ORK_ROTATION_LOSS)
#define S4(gain, bits) \
	S1(gain, bits), S1(gain, (bits) >> 1), S1(gain, (bits) >> 2), S1(gain, (bits) >> 3)
#define S16(gain, bits) \
	S4(gain, bits), S4(gain, (bits) >> 4), S4(gain, (bits) >> 8), S4(gain, (bits) >> 12)
#define S64(gain, bits) \
	S16(gain, bits), S16(gain, (bits) >> 16), S16(gain, (bits) >> 32), S16(gain, (bits) >> 48)
#define SIGNS_64(gain) S64(gain, 0x243f6a8885a308d3ULL)
#define SIGNS_128(gain) SIGNS_64(gain), S64(gain, 0x13198a2e03707344ULL)
#define SIGNS_256(gain) \
	SIGNS_128(gain), S64(gain, 0xa4093822299f31d0ULL), S64(gain, 0x082efa98ec4e6c89ULL)

const float *ork_rotation_signs(size_t count)
{
	/* Each gain is 1 / sqrt(count), which makes the transform orthonormal. */
	static const float signs[] = { SIGNS_64(0.125F), SIGNS_128(0.08838834764831845F),
				       SIGNS_256(0.0625F) };

	return signs + count - ORK_MIN_ROTATION;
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
