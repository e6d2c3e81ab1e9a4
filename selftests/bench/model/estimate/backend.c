// SPDX-License-Identifier: GPL-2.0-only
/* Charges for what the ggml backend does itself, and names the steps that it gives to libork. */
#include <err.h>

#include "bench/estimate/cache.h"
#include "bench/estimate/cost.h"
#include "bench/estimate/wrap.h"
#include "bench/model/steps.h"
#include "counted.h"
#include "libork/ggml/backend.h"

/* Anything shorter is the backend's bookkeeping. */
#define SHORTEST_PASS 1024

/* One core copies, fills and compares faster than its memory. */
static void charge(const void *read, const void *also_read, void *written, size_t size)
{
	int before;

	if (size < SHORTEST_PASS)
		return;
	before = steps_enter("the backend's copies");
	cache_read(read, read ? size : 0);
	cache_read(also_read, also_read ? size : 0);
	cache_write(written, written ? size : 0);
	cost_loop(0);
	steps_return(before);
}

void *counted_copy(void *to, const void *from, size_t size)
{
	charge(from, NULL, to, size);
	return memmove(to, from, size);
}

void *counted_fill(void *to, int value, size_t size)
{
	charge(NULL, NULL, to, size);
	return memset(to, value, size);
}

int counted_compare(const void *a, const void *b, size_t size)
{
	charge(a, b, NULL, size);
	return memcmp(a, b, size);
}

/* Four cores hash faster than memory too. */
uint64_t counted_hash(const void *data, size_t size, uint64_t seed)
{
	cost_stream(0, size);
	return XXH3_64bits_withSeed(data, size, seed);
}

/* The estimate's threads must see each item, and a custom node would hide them. */
WRAP(void, cpu_for, (void *pool, size_t count, void (*work)(void *arg, size_t i), void *arg))
{
	cpu_flush(pool);
	machine_threads.parallel_for(NULL, count, work, arg);
}

WRAP(void, matmul_run, (struct pass * pass, int at))
{
	int before = steps_enter("libork, from %s", pass->graph->nodes[at]->name);

	__real_matmul_run(pass, at);
	steps_return(before);
}

WRAP(void, fusion_run, (struct pass * pass, int at))
{
	int before = steps_enter("libork, from %s", pass->graph->nodes[at]->name);

	__real_fusion_run(pass, at);
	steps_return(before);
}

WRAP(void, attention_run, (struct pass * pass, int at))
{
	int before = steps_enter("libork, attention");

	__real_attention_run(pass, at);
	steps_return(before);
}

WRAP(void, weights_pack, (struct batch * batch, bool decodes, struct cpu *cpu))
{
	int before = steps_enter("the backend's hashes");

	__real_weights_pack(batch, decodes, cpu);
	steps_return(before);
}

WRAP(int, ork_linear_pack,
     (struct ork_context * context, const struct ork_linear_source *sources, size_t count,
      const struct ork_threads *threads, struct ork_linear **layers, struct ork_error *error))
{
	int ret;

	if (steps_are_counted())
		errx(EXIT_FAILURE, "weights were packed after the warm-up, and that has no price");
	machine_set_timed(false);
	ret = __real_ork_linear_pack(context, sources, count, threads, layers, error);
	machine_set_timed(true);
	return ret;
}
