/* SPDX-License-Identifier: MIT */
/* A packed B in device memory. Its owner holds one reference, and each run that uses it another. */
#ifndef ORK_EXEC_WEIGHT_H
#define ORK_EXEC_WEIGHT_H

#include "exec/context.h"

struct ork_weight {
	struct ork_packed_b b;
	LIST_ENTRY(ork_weight) link;
	struct ork_context *context;
	struct ork_extent *extents; /* one for each part */
	atomic_size_t references;
	bool broken; /* its last repacking failed part way */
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

/* All or none, and neighbours in one buffer as far as they fit. Their values are undefined. */
int ork_weights_create(struct ork_context *context, const struct ork_layout *layouts, size_t count,
		       struct ork_weight **weights, struct ork_error *err);
/* Accepts NULL. */
void ork_weight_put(struct ork_weight *weight);
void ork_weight_free(struct ork_weight *weight);

/* For values of the same shape in other slices. Changes nothing if it fails. */
int ork_weight_reshape(struct ork_weight *weight, const struct ork_layout *layout,
		       struct ork_error *err);
/* Call this once the values are written. */
int ork_weight_publish(struct ork_weight *weight, const struct ork_threads *threads,
		       struct ork_error *err);
/* Or this, in place of writing any. */
int ork_weight_clear(struct ork_weight *weight, struct ork_error *err);

#endif /* ORK_EXEC_WEIGHT_H */
