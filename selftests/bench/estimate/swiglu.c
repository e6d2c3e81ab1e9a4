// SPDX-License-Identifier: GPL-2.0-only
/* The stand-in for the arms' activation. */
#include "bench/swiglu.h"

#include "cache.h"
#include "cost.h"
#include "cycles.h"
#include "wrap.h"

WRAP(void, swiglu, (float *out, const float *gate, const float *up, size_t count))
{
	if (!cost_timed) {
		__real_swiglu(out, gate, up, count);
		return;
	}
	cache_read(gate, count * sizeof(*gate));
	cache_read(up, count * sizeof(*up));
	cache_write(out, count * sizeof(*out));
	cost_loop(loop_cycles[BENCH_SWIGLU] * (double)count);
}
