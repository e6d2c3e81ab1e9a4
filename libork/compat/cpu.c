// SPDX-License-Identifier: MIT
/* The interface's two functions that have nothing to do with the NPU. */
#include <errno.h>
#include <math.h>
#include <sched.h>
#include <string.h>

#include "compat.h"

void ork_unpin_current_thread(void)
{
	cpu_set_t all;

	/* The kernel leaves out the CPUs that are absent or forbidden. */
	memset(&all, 0xff, sizeof(all));
	if (sched_setaffinity(0, sizeof(all), &all))
		ork_compat_fail(__func__, RC_FAILED, "%s", strerror(errno));
}

void ork_fwht_norm(float *v, int n)
{
	float scale = 1 / sqrtf((float)n);

	if (ork_compat_check_pointer(__func__, "v", v) || ork_compat_check_size(__func__, "n", n))
		return;
	if (n & (n - 1)) {
		struct view values = ork_compat_dense(v, sizeof(*v), 1, 1, n);

		ork_compat_fail(__func__, RC_ARGUMENT, "n is %d, not a power of two", n);
		ork_compat_poison(&values, ork_compat_poison_bits(true), NULL, 0);
		return;
	}
	/* One butterfly for each bit of the index, between the pairs that differ in it. */
	for (int bit = 1; bit < n; bit *= 2) {
		for (int low = 0; low < n; low = (low + bit + 1) & ~bit) {
			float difference = v[low] - v[low | bit];

			v[low] += v[low | bit];
			v[low | bit] = difference;
		}
	}
	for (int i = 0; i < n; i++)
		v[i] *= scale;
}
