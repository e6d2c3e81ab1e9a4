// SPDX-License-Identifier: GPL-2.0-only
/* Stand-ins, like those of loops.c, for what makes a run's own B from GGUF's weights. */
#include "cache.h"
#include "cost.h"
#include "cycles.h"
#include "format/pack_b.h"
#include "kernels/expand.h"
#include "wrap.h"

/* Assumed, for scalar loops: a hash for each column, and four divisions for each input. */
#define COLUMN_CYCLES 30
#define INPUT_CYCLES 30

static size_t values_of(const struct ork_expansion *e)
{
	return e->rotations * ORK_MAX_ROTATION;
}

static float rotate(const struct ork_expansion *e, const uint8_t *column)
{
	(void)column;
	cache_write(e->values, values_of(e) * sizeof(*e->values));
	cost_stream(loop_cycles[EXPAND_ROTATE + e->format - ORK_GGUF_Q4_0] * (double)values_of(e),
		    e->rotations * ork_gguf_bytes(e->format));
	return 1;
}

static void round_values(uint8_t *to, size_t stride, const struct ork_expansion *e, float step)
{
	(void)step;
	cache_read(e->values, values_of(e) * sizeof(*e->values));
	for (size_t i = 0; i < values_of(e) / ORK_K_ALIGN; i++)
		cache_write(to + i * stride, ORK_K_ALIGN);
	cost_loop(loop_cycles[EXPAND_ROUND] * (double)values_of(e));
}

static void gather(uint8_t *to, const uint8_t *cells, size_t stride, size_t count)
{
	cache_read(cells, count * stride);
	cost_loop(0);
	cost_fill(loop_cycles[EXPAND_GATHER] * (double)(count * ORK_CELL_BYTES), to,
		  count * ORK_CELL_BYTES);
}

WRAP(const struct ork_expander *, ork_expander, (void))
{
	static const struct ork_expander counted = { rotate, round_values, gather };

	return cost_timed ? &counted : __real_ork_expander();
}

WRAP(int, ork_b_init,
     (struct ork_packed_b * b, const struct ork_source *source, uint64_t seed,
      struct ork_error *err))
{
	cost_loop((double)COLUMN_CYCLES * b->desc.n + (double)INPUT_CYCLES * b->desc.k);
	return __real_ork_b_init(b, source, seed, err);
}
