// SPDX-License-Identifier: MIT
#include "format/type.h"

/*
 * An int8 slice of 2048, or an fp16 one of 1024, leaves room on the chip for 128 rows. 480 int4
 * products cannot overflow int16. fp16 chains hung cores when longer, or with weights in several
 * buffers.
 */
static const struct ork_b_type b_types[] = {
	[ORK_I8] = {
		.form = ORK_FORM_I8, .fast_form = ORK_FORM_I8_NATIVE, .fast_rows = 2,
		.value_bytes = 1, .slice = 2048, .slice_unit = 512, .chain_programs = UINT32_MAX,
		.checksum_bytes = 4, .project = ork_project_i8,
	},
	[ORK_F16] = {
		.form = ORK_FORM_F16, .fast_form = ORK_FORM_F16_NATIVE, .fast_rows = 2,
		.value_bytes = 2, .slice = 1024, .slice_unit = 512, .chain_programs = 512,
		.one_buffer = true, .checksum_bytes = 8, .project = ork_project_f16,
	},
	[ORK_I4] = {
		.form = ORK_FORM_I4, .fast_form = ORK_FORM_I4_PANEL, .fast_rows = 129,
		.value_bytes = 1, .slice = 480, .slice_unit = 480, .chain_programs = UINT32_MAX,
		.checksum_bytes = 4, .project = ork_project_i4,
	},
};

const struct ork_b_type *ork_b_type(uint32_t type)
{
	return type < ARRAY_SIZE(b_types) ? &b_types[type] : NULL;
}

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

static void unpack_i32(const struct ork_unpack *u)
{
	ork_kernels()->unpack_i32(u);
}

static void unpack_i16(const struct ork_unpack *u)
{
	ork_kernels()->unpack_i16(u);
}

static void unpack_w4a8(const struct ork_unpack *u)
{
	ork_kernels()->unpack_w4a8(u);
}

static void unpack_f32(const struct ork_unpack *u)
{
	ork_kernels()->unpack_f32(u);
}

enum {
	I8,
	F16,
	I4,
	W4A8,
	FLOAT_I8,
	FLOAT_F16,
	FLOAT_W4A8
};

#define INTEGERS                                                                              \
	.expect = ork_expect_integers, .add = ork_add_integers, .agrees = ork_integers_agree, \
	.exact = true
#define I8_ROW                                                                      \
	.b_type = ORK_I8, .split = 1, .largest_product = 128 * 128, .pack = pack_8, \
	.unpack = unpack_i32, INTEGERS
#define F16_ROW                                                               \
	.b_type = ORK_F16, .split = 1, .pack = pack_16, .unpack = unpack_f32, \
	.expect = ork_expect_halves, .add = ork_add_floats, .agrees = ork_floats_agree
#define W4A8_ROW                                                                      \
	.b_type = ORK_I4, .split = 2, .largest_product = 128 * 8, .pack = pack_split, \
	.unpack = unpack_w4a8, INTEGERS

static const struct ork_gemm_type gemm_types[] = {
	[I8] = { I8_ROW },
	[F16] = { F16_ROW },
	[I4] = { .b_type = ORK_I4,
		 .split = 1,
		 .largest_product = 8 * 8,
		 .pack = pack_4,
		 .unpack = unpack_i16,
		 INTEGERS },
	[W4A8] = { W4A8_ROW },
	[FLOAT_I8] = { I8_ROW, .quantise = ork_quantise_i8 },
	[FLOAT_F16] = { F16_ROW, .quantise = ork_quantise_f16 },
	[FLOAT_W4A8] = { W4A8_ROW, .quantise = ork_quantise_i8 },
};

_Static_assert(FLOAT_F16 == FLOAT_I8 + ORK_F16 && FLOAT_W4A8 == FLOAT_I8 + ORK_I4,
	       "the float rows are in the order of B's types");

const struct ork_gemm_type *ork_gemm_type(uint32_t type, bool floats, uint32_t flags)
{
	return &gemm_types[floats ? FLOAT_I8 + type : flags & ORK_OP_W4A8 ? W4A8 : type];
}
