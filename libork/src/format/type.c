// SPDX-License-Identifier: MIT
#include "format/type.h"

static bool pack_8(uint8_t *atoms, size_t atom_stride, size_t row_stride, const void *values,
		   size_t count)
{
	(void)row_stride;
	ork_kernels()->copy_atoms(atoms, atom_stride, values, count);
	return true;
}

static bool pack_16(uint8_t *atoms, size_t atom_stride, size_t row_stride, const void *values,
		    size_t count)
{
	return pack_8(atoms, atom_stride, row_stride, values, 2 * count);
}

static bool pack_4(uint8_t *atoms, size_t atom_stride, size_t row_stride, const void *values,
		   size_t count)
{
	(void)row_stride;
	return ork_kernels()->pack_i4(atoms, atom_stride, values, count);
}

static bool pack_split(uint8_t *atoms, size_t atom_stride, size_t row_stride, const void *values,
		       size_t count)
{
	ork_kernels()->split_w4a8(atoms, atoms + row_stride, atom_stride, values, count);
	return true;
}

static float from_byte(const uint8_t *value)
{
	return (int8_t)*value;
}

/*
 * An int8 slice of 2048, or an fp16 one of 1024, leaves room on the chip for 128 rows. 2560
 * leaves 102, which costs less than twice the sums would. 480 int4 products cannot overflow int16.
 * fp16 chains hung cores when longer, or with weights in several buffers.
 */
/* clang-format off */
const struct ork_b_type ork_b_types[ORK_TYPES] = {
	[ORK_I8] = {
		.precision = ORK_PRECISION_INT8, .form = ORK_FORM_I8,
		.fast_form = ORK_FORM_I8_NATIVE, .fast_rows = 2, .chain_programs = UINT32_MAX,
		.value_bytes = 1, .slice = 2048, .slice_unit = 512, .whole_k = 2560,
		.integer = true,
		.same = { 1, 128 * 128, ORK_SUMS_I32, pack_8 },
		.wide = { 1, 128 * 128, ORK_SUMS_I32, pack_8 },
		.round_a = ork_round_i8, .round_b = ork_round_i8,
		.as_float = from_byte, .checker = &ork_integer_checker,
	},
	[ORK_F16] = {
		.precision = ORK_PRECISION_FP16, .form = ORK_FORM_F16,
		.fast_form = ORK_FORM_F16_NATIVE, .fast_rows = 2, .chain_programs = 512,
		.value_bytes = 2, .slice = 1024, .slice_unit = 512, .one_buffer = true,
		.same = { 1, 0, ORK_SUMS_F32, pack_16 },
		.wide = { 1, 0, ORK_SUMS_F32, pack_16 },
		.round_a = ork_round_f16, .round_b = ork_round_f16,
		.as_float = ork_from_half, .checker = &ork_f16_checker,
	},
	[ORK_I4] = {
		.precision = ORK_PRECISION_INT4, .form = ORK_FORM_I4,
		.fast_form = ORK_FORM_I4_PANEL, .fast_rows = 129, .chain_programs = UINT32_MAX,
		.value_bytes = 1, .slice = 480, .slice_unit = 480, .integer = true,
		.narrow_sums = true, .batched = true,
		.same = { 1, 8 * 8, ORK_SUMS_I16, pack_4 },
		.wide = { 2, 128 * 8, ORK_SUMS_W4A8, pack_split },
		.round_a = ork_round_i8, .round_b = ork_round_i4,
		.as_float = from_byte, .checker = &ork_integer_checker,
	},
};
/* clang-format on */
