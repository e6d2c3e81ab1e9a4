/* SPDX-License-Identifier: MIT */
/* The saved-weight format, which docs/api.md specifies. */
#ifndef ORK_MATMUL_SAVED_H
#define ORK_MATMUL_SAVED_H

#include "format/layout.h"

/* The parts of saved data. Neither pointer need be aligned. */
struct ork_saved {
	struct ork_layout layout;
	struct ork_panel panel;
	uint8_t *scales; /* or NULL */
};

void ork_layout_describe(const struct ork_layout *layout, bool scaled,
			 struct ork_weight_info *info);

/* Writes the header and the scales. Fill in the panel, then seal. */
int ork_saved_begin(struct ork_saved *saved, const struct ork_layout *layout, const float *scales,
		    void *data, size_t capacity, struct ork_error *err);
void ork_saved_seal(const struct ork_saved *saved);

/* Verifies all of @data. */
int ork_saved_open(struct ork_saved *saved, const void *data, size_t size, struct ork_error *err);

#endif /* ORK_MATMUL_SAVED_H */
