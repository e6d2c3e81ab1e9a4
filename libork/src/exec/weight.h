/* SPDX-License-Identifier: MIT */
/* A B in a context. Its owner holds one reference, and each op that uses it another. */
#ifndef ORK_EXEC_WEIGHT_H
#define ORK_EXEC_WEIGHT_H

#include "exec/context.h"
#include "format/pack_b.h"

struct ork_weight {
	struct ork_packed_b b;
	LIST_ENTRY(ork_weight) link;
	struct ork_context *context;
	atomic_size_t references;
	bool broken; /* its last repacking failed part way */
	struct ork_source source[]; /* one, if it is a run's own */
};

static inline struct ork_weight *ork_weight_of(struct ork_packed_b *b)
{
	return (struct ork_weight *)b;
}

static inline int ork_weight_check_whole(const struct ork_weight *weight, struct ork_error *err)
{
	return weight->broken ? ork_fail(err, -EINVAL, "the last repacking failed: repack it again")
			      : 0;
}

/*
 * Resident weights, all or none. Neighbours lie in one buffer as far as they fit, and those with
 * one K share the input scales that are found for them.
 */
int ork_weights_create(struct ork_context *context, const struct ork_source *sources, size_t count,
		       const struct ork_threads *threads, struct ork_weight **weights,
		       struct ork_error *err);
/* One that has no device memory, for a run to pack as it goes. */
int ork_weight_create_own(struct ork_context *context, const struct ork_source *source,
			  const struct ork_threads *threads, struct ork_weight **weight,
			  struct ork_error *err);
/* New values of the same shape. It is left broken if it fails after the first is written. */
int ork_weight_refill(struct ork_weight *weight, const struct ork_source *source,
		      const struct ork_threads *threads, struct ork_error *err);
ork_part_syncer ork_sync_part;
/* Accepts NULL. */
void ork_weight_put(struct ork_weight *weight);
void ork_weight_free(struct ork_weight *weight);

#endif /* ORK_EXEC_WEIGHT_H */
