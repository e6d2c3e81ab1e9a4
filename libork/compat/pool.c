// SPDX-License-Identifier: MIT
/*
 * Stream pools swap weights in and out of one address space, where libork uses
 * several. ggml-ork links these functions but never has a pool to pass them.
 */
#include "compat.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

static int unsupported(const char *call)
{
	return ork_compat_fail(call, RC_UNSUPPORTED,
			       "stream pools are unsupported; pack or load the weight instead");
}

ork_stream_entry *ork_i8_stream_pool_add(ork_stream_pool *p, int K, int N, const void *blob,
					 size_t n)
{
	unsupported(__func__);
	return NULL;
}

int ork_stream_pool_map(ork_stream_pool *p, ork_stream_entry *e)
{
	return unsupported(__func__);
}

int ork_stream_pool_run(ork_stream_pool *p, ork_stream_entry *e, int M, const int8_t *A, int32_t *C)
{
	return unsupported(__func__);
}

/* With no pool and no entry, there is nothing to undo or to count. */

void ork_stream_pool_unmap(ork_stream_pool *p, ork_stream_entry *e)
{
}

void ork_stream_pool_remove(ork_stream_pool *p, ork_stream_entry *e)
{
}

void ork_stream_pool_free(ork_stream_pool *p)
{
}

size_t ork_stream_entry_bytes(const ork_stream_entry *e)
{
	return 0;
}

int ork_stream_entry_mapped(const ork_stream_entry *e)
{
	return 0;
}
