// SPDX-License-Identifier: GPL-2.0-only
#include "swiglu.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

/* Adding this rounds a float to an integer, which is left in its lowest bits. */
#define ROUNDER 0x1.8p23F
#define LARGEST_POWER 126
#define MANTISSA_BITS 23

typedef float floats __attribute__((vector_size(16)));
typedef uint32_t words __attribute__((vector_size(16)));

static floats power_of_two(floats x)
{
	floats limit = (floats){ 0 } + LARGEST_POWER, rounded;
	words large = (words)((floats)((words)x & INT32_MAX) > limit);

	x = (floats)(((words)x & ~(large & INT32_MAX)) | ((words)limit & large));
	rounded = x + ROUNDER;
	x -= rounded - ROUNDER;
	x = 1 + x * (0.693283F + x * (0.242211F + x * 0.055009F));
	return (floats)((words)x + ((words)rounded << MANTISSA_BITS));
}

void swiglu(float *out, const float *gate, const float *up, size_t count)
{
	for (size_t i = 0; i < count; i += sizeof(floats) / sizeof(float)) {
		floats g, u;

		memcpy(&g, gate + i, sizeof(g));
		memcpy(&u, up + i, sizeof(u));
		u = u * g / (1 + power_of_two(g * (float)-M_LOG2E));
		memcpy(out + i, &u, sizeof(u));
	}
}
