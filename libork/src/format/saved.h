/* SPDX-License-Identifier: MIT */
/* The saved-weight format, which docs/saved-weights.md specifies. */
#ifndef ORK_FORMAT_SAVED_H
#define ORK_FORMAT_SAVED_H

#include "format/packed_b.h"

/* Saved data, seen as a B that has values and nothing else. Neither pointer need be aligned. */
struct ork_saved {
	struct ork_packed_b b;
	struct ork_part whole;
	uint8_t *scales; /* or NULL */
};

size_t ork_saved_bytes(const struct ork_layout *layout, bool scaled);

/* Writes the header and the scales. Fill in the values, then seal. */
int ork_saved_begin(struct ork_saved *saved, const struct ork_layout *layout, const float *scales,
		    void *data, size_t capacity, struct ork_error *err);
void ork_saved_seal(const struct ork_saved *saved);
/* All three steps. */
int ork_save_b(const struct ork_packed_b *b, void *data, size_t capacity, struct ork_error *err);

/* Verifies all of @data, which must hold a float layer or not, as @floats says. */
int ork_saved_open(struct ork_saved *saved, bool floats, const void *data, size_t size,
		   struct ork_error *err);

#endif /* ORK_FORMAT_SAVED_H */
