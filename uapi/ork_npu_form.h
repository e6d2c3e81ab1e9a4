/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT) */
/*
 * The program forms: which shapes each may take, and what memory a shape
 * touches. libork plans with these rules and the kernel checks with them.
 * They refuse what has hung or miscomputed on boards; see docs/programs.md.
 */
#ifndef ORK_NPU_FORM_H
#define ORK_NPU_FORM_H

#include "ork_npu_drm.h"
#include "ork_npu_regs.h"

enum ork_form {
	ORK_FORM_I8 = 0,	/* int8 to int32, row-major */
	ORK_FORM_F16 = 1,	/* fp16 to fp32, row-major */
	ORK_FORM_I4 = 2,	/* int4 to int16, unpadded: the rows lie side by side */
	ORK_FORM_I4_BATCH = 3,	/* int4 to int16, three padding rows after each row */
};

#define ORK_FORM_COUNT		4
#define ORK_K_ALIGN		32
#define ORK_LINE_BYTES		64

/* Batched int4 writes 64 columns of one row, then as many of each padding row. */
#define ORK_BATCH_ROW_BYTES	128

/* One program. */
struct ork_program {
	__u32 form;			/* enum ork_form */
	__u32 rows;			/* useful ones */
	__u32 k;
	__u32 n;
	__u32 offset[DRM_ORK_OPERANDS];	/* by enum drm_ork_operand */
};

struct ork_rules {
	const char *name;
	__u32 input_bits;
	__u32 output_bytes;
	__u32 n_align;
	__u32 max_rows;
	__u32 max_k;
	__u32 max_n;		/* int4 or fp16 wider than 4096 spoils the next job */
	__u32 row_factor;	/* rows declared to the hardware for each useful one */
	__u32 side_by_side;	/* the rows make the width, not the height */
	__u32 grain_bytes;	/* the most that a scheduled K fetches at once */
	/* Register values. */
	__u32 conv_con1;
	__u32 misc_cfg;
	__u32 data_format;
	__u32 bs_ow_cfg;
	__u32 surface_add;
};

static inline const struct ork_rules *ork_form_rules(__u32 form)
{
	static const struct ork_rules rules[ORK_FORM_COUNT] = {
		{ "int8", 8, 4, 32, 704, 10752, 8192, 1, 0, 114688,
		  0x20000000, 0x001, 0x80000000, 0x7fc, 0x80 },
		{ "fp16", 16, 4, 16, 704, 2048, 4096, 1, 0, 65536,
		  0x20000120, 0x201, 0xa8000002, 0x36e, 0x40 },
		{ "int4", 4, 2, 64, 128, 2048, 4096, 1, 1, 0,
		  0x00000360, 0x601, 0x38000006, 0x7fe, 0x80 },
		{ "int4-batch", 4, 2, 64, 128, 8192, 4096, 4, 0, 0,
		  0x00000360, 0x601, 0x38000006, 0x7fe, 0x80 },
	};

	return &rules[form];
}

/* Bytes in one activation row, and in one weight column. */
static inline __u32 ork_program_row_bytes(const struct ork_program *p)
{
	return p->k * ork_form_rules(p->form)->input_bits / 8;
}

static inline __u32 ork_program_width(const struct ork_program *p)
{
	return ork_form_rules(p->form)->side_by_side ? p->rows : 1;
}

static inline __u32 ork_program_height(const struct ork_program *p)
{
	const struct ork_rules *rules = ork_form_rules(p->form);

	return rules->side_by_side ? 1 : p->rows * rules->row_factor;
}

/* On-chip buffer entries for one line of the activation. */
static inline __u32 ork_program_line_entries(const struct ork_program *p)
{
	return ork_program_width(p) *
	       ((ork_program_row_bytes(p) + ORK_CBUF_ENTRY_BYTES - 1) / ORK_CBUF_ENTRY_BYTES);
}

/* Only at these K have boards run int8 and fp16 with more than one data bank. */
static inline int ork_program_scheduled(const struct ork_program *p)
{
	if (p->form == ORK_FORM_I8)
		return p->k % 512 == 0 && p->k <= 4096;
	return p->form == ORK_FORM_F16 && (p->k == 256 || p->k == 512 || p->k == 1024);
}

/* The weights get all other banks, so that their window cannot wrap. */
static inline __u32 ork_program_data_banks(const struct ork_program *p)
{
	__u32 rows = p->rows;
	__u32 banks;

	if (ork_program_scheduled(p))
		rows = (rows + 63) / 64 * 64;
	else if (!ork_form_rules(p->form)->side_by_side)
		return 1;
	banks = (rows * ork_program_row_bytes(p) + ORK_CBUF_BANK_BYTES - 1) / ORK_CBUF_BANK_BYTES;
	return banks < ORK_CBUF_BANKS ? banks : ORK_CBUF_BANKS - 1;
}

/* With one weight bank, int8 miscomputes above K = 512 and narrow fp16 hangs. */
static inline __u32 ork_program_min_weight_banks(const struct ork_program *p)
{
	if (p->form == ORK_FORM_I8)
		return p->k > 512 ? 2 : 1;
	return ork_program_row_bytes(p) * p->n > 4 * ORK_CBUF_BANK_BYTES ? 1 : 2;
}

/* Bytes that the NPU touches from an operand's address on. */
static inline __u32 ork_program_extent(const struct ork_program *p, enum drm_ork_operand operand)
{
	const struct ork_rules *rules = ork_form_rules(p->form);

	if (operand == DRM_ORK_OUTPUT)
		return p->rows * rules->row_factor * p->n * rules->output_bytes;
	if (operand == DRM_ORK_WEIGHT)
		return p->n * ork_program_row_bytes(p);
	/* Each padding row is the useful row again, one atom further on. */
	return p->rows * ork_program_row_bytes(p) + (rules->row_factor - 1) * ORK_ATOM_BYTES;
}

/* An output that shared a cache line could lose its neighbour's seed. */
static inline __u32 ork_operand_align(enum drm_ork_operand operand)
{
	return operand == DRM_ORK_OUTPUT ? ORK_LINE_BYTES : ORK_ATOM_BYTES;
}

static inline __u32 ork_operand_reg(enum drm_ork_operand operand)
{
	if (operand == DRM_ORK_OUTPUT)
		return ORK_DPU_DST_BASE_ADDR;
	return operand == DRM_ORK_WEIGHT ? ORK_CNA_DCOMP_ADDR0 : ORK_CNA_FEATURE_DATA_ADDR;
}

/* Always 0, for a predicate to return. */
static inline int ork_program_refuse(struct drm_ork_refusal *why, enum drm_ork_reason reason,
				     __u32 reg, __u64 needed, __u64 present)
{
	why->reason = reason;
	why->reg = reg;
	why->needed = needed;
	why->present = present;
	return 0;
}

/*
 * Whether the NPU may be given @p; if not, @why says so. The other functions
 * here are defined only for a program that passes.
 */
static inline int ork_program_valid(const struct ork_program *p, struct drm_ork_refusal *why)
{
	const struct ork_rules *rules;
	__u32 banks, entries, room, i;

	if (p->form >= ORK_FORM_COUNT)
		return ork_program_refuse(why, DRM_ORK_REFUSED_FORM, ORK_CNA_CONV_CON1, 0, 0);
	rules = ork_form_rules(p->form);
	if (!p->k || p->k % ORK_K_ALIGN || p->k > rules->max_k)
		return ork_program_refuse(why, DRM_ORK_REFUSED_K, ORK_CNA_DATA_SIZE1,
					  p->k, rules->max_k);
	if (!p->n || p->n % rules->n_align || p->n > rules->max_n)
		return ork_program_refuse(why, DRM_ORK_REFUSED_N, ORK_CNA_WEIGHT_SIZE2,
					  p->n, rules->max_n);
	if (!p->rows || p->rows > rules->max_rows)
		return ork_program_refuse(why, DRM_ORK_REFUSED_ROWS, ORK_CNA_DATA_SIZE3,
					  p->rows, rules->max_rows);

	/* The data-bank law: lines that do not fit come out wrong, with no error. */
	banks = ork_program_data_banks(p);
	entries = (ork_program_height(p) - (rules->row_factor - 1)) * ork_program_line_entries(p);
	room = banks * (ORK_CBUF_BANK_BYTES / ORK_CBUF_ENTRY_BYTES);
	if (entries > room)
		return ork_program_refuse(why, DRM_ORK_REFUSED_DATA_BANKS, ORK_CNA_CBUF_CON0,
					  entries, room);
	if (ORK_CBUF_BANKS - banks < ork_program_min_weight_banks(p))
		return ork_program_refuse(why, DRM_ORK_REFUSED_BANK_SPLIT, ORK_CNA_CBUF_CON0,
					  ork_program_min_weight_banks(p), ORK_CBUF_BANKS - banks);

	for (i = 0; i < DRM_ORK_OPERANDS; i++) {
		enum drm_ork_operand operand = (enum drm_ork_operand)i;

		if (p->offset[i] % ork_operand_align(operand))
			return ork_program_refuse(why, DRM_ORK_REFUSED_ALIGNMENT,
						  ork_operand_reg(operand),
						  ork_operand_align(operand), p->offset[i]);
	}
	return 1;
}

#endif /* ORK_NPU_FORM_H */
