/* SPDX-License-Identifier: MIT */
/*
 * Where each form keeps each element, written from the hardware's index formulas. Nothing here
 * calls the rules in uapi/, so that the tests can hold the two against each other.
 */
#ifndef SELFTESTS_LAYOUT_H
#define SELFTESTS_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

#include "ork_npu_form.h"
#include "random.h"

/* Bytes that the NPU touches. */
size_t layout_size(const struct ork_program *p, enum drm_ork_operand operand);

/* The plain, row-major inputs below hold fp16 in two bytes, and int8 or int4 in one. */
size_t layout_plain_size(const struct ork_program *p, enum drm_ork_operand input);
void layout_randomize(const struct ork_program *p, enum drm_ork_operand input, struct rng *rng,
		      void *plain);
void layout_pack(const struct ork_program *p, enum drm_ork_operand input, const void *plain,
		 uint8_t *packed);
/* Cells of the NPU's @output that differ from the CPU's product of the plain inputs. */
size_t layout_wrong(const struct ork_program *p, const void *a, const void *b,
		    const uint8_t *output);

#endif /* SELFTESTS_LAYOUT_H */
