// SPDX-License-Identifier: GPL-2.0-only
/*
 * Takes the place of the function with which ggml's CPU backend computes a graph. So every node
 * that the CPU gets is charged for, whoever gave it, and none is computed.
 */
#include <ggml-cpu.h>
#include <ggml-impl.h>
#include <sys/param.h>

#include "bench/estimate/cache.h"
#include "bench/estimate/cost.h"
#include "bench/model/steps.h"
#include "price.h"

/* Of the result, at a time, so that what is computed in place is still in the cache. */
#define SLICE_BYTES 16384

struct work {
	struct price price;
	size_t slices; /* for each thread */
};

static void touch(void (*access)(const void *start, size_t size), struct range range, size_t slice,
		  size_t slices)
{
	size_t from = range.size * slice / slices, to = range.size * (slice + 1) / slices;

	if (to > from)
		access(range.start + from, to - from);
}

static void run_share(void *arg, size_t thread)
{
	const struct work *work = arg;

	for (size_t i = thread * work->slices; i < (thread + 1) * work->slices; i++) {
		for (size_t j = 0; j < MAX_READS; j++)
			touch(cache_read, work->price.reads[j], i, THREADS * work->slices);
		touch(cache_write, work->price.written, i, THREADS * work->slices);
	}
	cost_stream(work->price.cycles / THREADS, work->price.streamed / THREADS);
}

enum ggml_status ggml_graph_compute(struct ggml_cgraph *cgraph, struct ggml_cplan *cplan)
{
	static const enum ggml_op fused[] = { GGML_OP_RMS_NORM, GGML_OP_MUL };

	(void)cplan;
	for (int i = 0; i < cgraph->n_nodes; i++) {
		const struct ggml_tensor *node = cgraph->nodes[i], *product = NULL;
		struct work work;
		int before;

		if (ggml_op_is_empty(node->op) || ggml_is_empty(node))
			continue;
		if (ggml_can_fuse(cgraph, i, fused, 2))
			product = cgraph->nodes[++i];
		work.price = price_of(node, product);
		work.slices = howmany(work.price.written.size, (size_t)THREADS * SLICE_BYTES);
		before = steps_enter("CPU %s %s", ggml_op_desc(node),
				     product || node->op == GGML_OP_MUL_MAT ? node->name : "");
		machine_threads.parallel_for(NULL, THREADS, run_share, &work);
		steps_return(before);
	}
	return GGML_STATUS_SUCCESS;
}
