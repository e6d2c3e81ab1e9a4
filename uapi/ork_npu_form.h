/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT) */
/*
 * The program forms: which shapes each may take, and what memory a shape
 * touches. libork plans with these rules and the kernel checks with them.
 * They refuse what has hung or miscomputed on boards; see docs/programs.md.
 */
#ifndef ORK_NPU_FORM_H
#define ORK_NPU_FORM_H

#include <linux/errno.h>

#include "ork_npu_drm.h"
#include "ork_npu_regs.h"

enum ork_form {
	ORK_FORM_I8 = 0,	/* int8 to int32, row-major */
	ORK_FORM_F16 = 1,	/* fp16 to fp32, row-major */
	ORK_FORM_I4 = 2,	/* int4 to int16, unpadded: native in and out */
	ORK_FORM_I4_BATCH = 3,	/* int4 to int16, three padding rows after each row */
	ORK_FORM_I8_NATIVE = 4,	/* int8 to int32, row-major in and native out */
	ORK_FORM_F16_NATIVE = 5, /* fp16 to fp32, native in and out */
	ORK_FORM_I4_PANEL = 6,	/* int4 to int16, panels in and native out */
};

/* The forms of this header. A later one may have more. */
#define ORK_FORM_COUNT		7

#define ORK_K_ALIGN		32
#define ORK_LINE_BYTES		64
#define ORK_PANEL_ROWS		8

/* Batched int4 writes 64 columns of one row, then as many of each padding row. */
#define ORK_BATCH_ROW_BYTES	128
/* Boards have run batched int4 only with its first words repeated at its end. */
#define ORK_RESIDUE_WORDS	4

/* One program. */
struct ork_program {
	__u32 form;			/* enum ork_form */
	__u32 rows;			/* useful ones */
	__u32 k;
	__u32 n;
	__u32 offset[DRM_ORK_OPERANDS];	/* by enum drm_ork_operand */
};

/* The order of a matrix's atoms, each of which is ORK_ATOM_BYTES of one row. */
enum ork_order {
	ORK_ORDER_ROWS = 0,	/* [row][atom] */
	ORK_ORDER_NATIVE = 1,	/* [atom][row] */
	ORK_ORDER_PANELS = 2,	/* [row / 8][atom][row % 8] */
	ORK_ORDER_PADDED = 3,	/* [atom / 8][4 * row][atom % 8] */
};

/* What a form makes of a shape. The NPU takes the rows as the pixels of an image. */
struct ork_form_setup {
	__u32 width;
	__u32 height;
	__u32 line_entries;	/* of the on-chip buffer, for one line of the image */
	__u32 line_stride;	/* in atoms, like surface_stride */
	__u32 surface_stride;
	__u32 grains;		/* lines fetched before the sums begin */
	__u32 data_banks;	/* the weights get all others, so their window cannot wrap */
	__u32 min_weight_banks;
	__u32 max_rows;
	/* The same pixels, as the output stage is told of them. */
	__u32 out_width;
	__u32 out_height;
	__u32 out_surface;	/* atoms from one atom of a row to its next */
	__u32 notch;		/* atoms skipped after each line */
	__u32 write_size;
};

struct ork_form_desc {
	const char *name;
	__u32 base;		/* the base form with the same types and weights */
	__u32 input_bits;
	__u32 output_bytes;
	__u32 input_order;	/* enum ork_order, like output_order */
	__u32 output_order;
	__u32 n_align;
	__u32 row_align;
	__u32 single_row;	/* one row runs too, whatever row_align says */
	__u32 max_rows;
	__u32 max_k;
	__u32 max_n;		/* int4 or fp16 wider than 4096 spoils the next job */
	__u32 row_factor;	/* rows declared to the hardware for each useful one */
	__u32 needs_reset;	/* boards have only entered and left it by a reset */
	__u32 reuses_weights;	/* boards have run it with ORK_CBUF_WEIGHT_REUSE */
	__u32 residue_words;
	/* Register values. */
	__u32 conv_con1;
	__u32 misc_cfg;
	__u32 data_format;
	__u32 bs_ow_cfg;
	__u32 surface_add;
	/* Changes what ork_form_set_up() assumed. @bytes are those of one row. */
	void (*set_up)(struct ork_form_setup *s, const struct ork_program *p, __u32 bytes);
};

/* The checker sets up shapes before it knows that they are sane, so @size may be 0. */
static inline __u32 ork_setup_pieces(__u32 total, __u32 size)
{
	return size ? (total + size - 1) / size : 0;
}

static inline __u32 ork_setup_min(__u32 a, __u32 b)
{
	return a < b ? a : b;
}

static inline __u32 ork_setup_banks(__u32 bytes)
{
	return ork_setup_min(ork_setup_pieces(bytes, ORK_CBUF_BANK_BYTES), ORK_CBUF_BANKS - 1);
}

/* The lines that fill two banks, rounded up to even. */
static inline __u32 ork_setup_two_banks(__u32 line_bytes)
{
	return (ork_setup_pieces(2 * ORK_CBUF_BANK_BYTES, line_bytes) + 1) & ~1U;
}

static inline void ork_setup_native_output(struct ork_form_setup *s, __u32 width, __u32 height)
{
	s->out_width = width;
	s->out_height = height;
	s->out_surface = width * height;
	s->notch = 0;
	s->write_size = (height - 1) << 16 | (width - 1);
}

/* Only at these K have boards run row-major int8 and fp16 with more than one data bank. */
static inline int ork_program_scheduled(const struct ork_program *p)
{
	if (p->form == ORK_FORM_I8)
		return p->k % 512 == 0 && p->k <= 4096;
	return p->form == ORK_FORM_F16 && (p->k == 256 || p->k == 512 || p->k == 1024);
}

static inline void ork_setup_schedule(struct ork_form_setup *s, const struct ork_program *p,
				      __u32 bytes, __u32 fetch_bytes)
{
	__u32 most;

	if (!bytes || !ork_program_scheduled(p))
		return;
	for (most = fetch_bytes / bytes; most & (most - 1);)
		most &= most - 1;
	s->grains = ork_setup_min(s->grains, most);
	s->data_banks = ork_setup_banks(ork_setup_pieces(p->rows, 64) * 64 * bytes);
}

static inline void ork_setup_i8(struct ork_form_setup *s, const struct ork_program *p, __u32 bytes)
{
	ork_setup_schedule(s, p, bytes, 114688);
	/* Weights that stream through too few banks hang. 32 columns are computed together. */
	s->min_weight_banks = p->k > 1024 ? ork_setup_banks(32 * bytes) : 2;
}

static inline void ork_setup_f16(struct ork_form_setup *s, const struct ork_program *p, __u32 bytes)
{
	ork_setup_schedule(s, p, bytes, 65536);
}

static inline void ork_setup_i4(struct ork_form_setup *s, const struct ork_program *p, __u32 bytes)
{
	s->width = p->rows;
	s->height = 1;
	s->grains = 2;
	s->line_entries *= p->rows;
	s->data_banks = ork_setup_banks(p->rows * bytes);
	/* Lines are fetched in fours, which a negative surface stride undoes. */
	s->line_stride = 4 * p->rows;
	s->surface_stride = 0 - 3 * p->rows;
	ork_setup_native_output(s, p->rows, 1);
}

static inline void ork_setup_i4_batch(struct ork_form_setup *s, const struct ork_program *p,
				      __u32 bytes)
{
	(void)p;
	(void)bytes;
	/* Each padding row is the useful row again, one atom further on. */
	s->surface_stride = 0 - 3U;
	s->write_size = 0;
}

static inline void ork_setup_i8_native(struct ork_form_setup *s, const struct ork_program *p,
				       __u32 bytes)
{
	s->grains = ork_setup_min(s->grains, ork_setup_two_banks(bytes));
	s->data_banks = ork_setup_banks(p->rows * bytes);
	s->min_weight_banks = 4;
	if (p->k > 4096) {
		s->max_rows = p->k > 6144 ? 16 : 32;
		if (p->rows >= 16)
			s->grains = 30;
	} else if (p->k > 3072 && p->k < 4096) {
		/* A submit of more rows has failed at K = 3840. */
		s->max_rows = 4;
	}
	ork_setup_native_output(s, p->rows, 1);
}

static inline void ork_setup_f16_native(struct ork_form_setup *s, const struct ork_program *p,
					__u32 bytes)
{
	s->line_stride = 4;
	s->surface_stride = p->rows - 4;
	s->data_banks = ork_setup_banks(p->rows * bytes);
	/* Boards have left the weights three banks, and room for 32 columns. */
	s->min_weight_banks = p->k > 1536 ? ork_setup_banks(32 * bytes) : 3;
	ork_setup_native_output(s, 1, p->rows);
}

static inline void ork_setup_i4_panel(struct ork_form_setup *s, const struct ork_program *p,
				      __u32 bytes)
{
	__u32 atoms = bytes / ORK_ATOM_BYTES;

	s->width = ORK_PANEL_ROWS;
	s->height = p->rows / ORK_PANEL_ROWS;
	/* An entry holds four atoms. Rows share their last one, unless it has three. */
	s->line_entries = 2 * (atoms % 4 == 3 ? atoms + 1 : atoms);
	s->line_stride = ORK_PANEL_ROWS * atoms;
	s->grains = ork_setup_min(s->height + 1, ork_setup_two_banks(ORK_PANEL_ROWS * bytes));
	s->data_banks = ork_setup_banks(s->height * s->line_entries * ORK_CBUF_ENTRY_BYTES);
	s->min_weight_banks = 4;
	ork_setup_native_output(s, p->rows, 1);
}

/* NULL for a form that this header does not know. */
static inline const struct ork_form_desc *ork_form_get(__u32 form)
{
	/* Every field is named, in order, for the sake of C++. */
	__extension__ static const struct ork_form_desc forms[ORK_FORM_COUNT] = {
		{
			.name = "int8", .base = ORK_FORM_I8,
			.input_bits = 8, .output_bytes = 4,
			.input_order = ORK_ORDER_ROWS, .output_order = ORK_ORDER_ROWS,
			.n_align = 32, .row_align = 1, .single_row = 0,
			.max_rows = 704, .max_k = 10752, .max_n = 8192, .row_factor = 1,
			.needs_reset = 0, .reuses_weights = 0, .residue_words = 0,
			.conv_con1 = 0x20000000, .misc_cfg = 0x001, .data_format = 0x80000000,
			.bs_ow_cfg = 0x7fc, .surface_add = 0x80, .set_up = ork_setup_i8,
		}, {
			.name = "fp16", .base = ORK_FORM_F16,
			.input_bits = 16, .output_bytes = 4,
			.input_order = ORK_ORDER_ROWS, .output_order = ORK_ORDER_ROWS,
			.n_align = 16, .row_align = 1, .single_row = 0,
			.max_rows = 704, .max_k = 2048, .max_n = 4096, .row_factor = 1,
			.needs_reset = 0, .reuses_weights = 0, .residue_words = 0,
			.conv_con1 = 0x20000120, .misc_cfg = 0x201, .data_format = 0xa8000002,
			.bs_ow_cfg = 0x36e, .surface_add = 0x40, .set_up = ork_setup_f16,
		}, {
			.name = "int4", .base = ORK_FORM_I4,
			.input_bits = 4, .output_bytes = 2,
			.input_order = ORK_ORDER_NATIVE, .output_order = ORK_ORDER_NATIVE,
			.n_align = 64, .row_align = 1, .single_row = 0,
			.max_rows = 128, .max_k = 2048, .max_n = 4096, .row_factor = 1,
			.needs_reset = 0, .reuses_weights = 0, .residue_words = 0,
			.conv_con1 = 0x00000360, .misc_cfg = 0x601, .data_format = 0x38000006,
			.bs_ow_cfg = 0x7fe, .surface_add = 0x80, .set_up = ork_setup_i4,
		}, {
			.name = "int4-batch", .base = ORK_FORM_I4_BATCH,
			.input_bits = 4, .output_bytes = 2,
			.input_order = ORK_ORDER_ROWS, .output_order = ORK_ORDER_PADDED,
			.n_align = 64, .row_align = 1, .single_row = 0,
			.max_rows = 128, .max_k = 8192, .max_n = 4096, .row_factor = 4,
			.needs_reset = 1, .reuses_weights = 1, .residue_words = ORK_RESIDUE_WORDS,
			.conv_con1 = 0x00000360, .misc_cfg = 0x601, .data_format = 0x38000006,
			.bs_ow_cfg = 0x7fe, .surface_add = 0x80, .set_up = ork_setup_i4_batch,
		}, {
			.name = "int8-native", .base = ORK_FORM_I8,
			.input_bits = 8, .output_bytes = 4,
			.input_order = ORK_ORDER_ROWS, .output_order = ORK_ORDER_NATIVE,
			.n_align = 32, .row_align = 1, .single_row = 0,
			.max_rows = 128, .max_k = 8192, .max_n = 8192, .row_factor = 1,
			.needs_reset = 0, .reuses_weights = 0, .residue_words = 0,
			.conv_con1 = 0x20000000, .misc_cfg = 0x001, .data_format = 0x80000000,
			.bs_ow_cfg = 0x7fc, .surface_add = 0x80, .set_up = ork_setup_i8_native,
		}, {
			.name = "fp16-native", .base = ORK_FORM_F16,
			.input_bits = 16, .output_bytes = 4,
			.input_order = ORK_ORDER_NATIVE, .output_order = ORK_ORDER_NATIVE,
			.n_align = 16, .row_align = 4, .single_row = 1,
			.max_rows = 384, .max_k = 4096, .max_n = 4096, .row_factor = 1,
			.needs_reset = 0, .reuses_weights = 0, .residue_words = 0,
			.conv_con1 = 0x00000120, .misc_cfg = 0x201, .data_format = 0xa8000002,
			.bs_ow_cfg = 0x36e, .surface_add = 0x40, .set_up = ork_setup_f16_native,
		}, {
			.name = "int4-panel", .base = ORK_FORM_I4,
			.input_bits = 4, .output_bytes = 2,
			.input_order = ORK_ORDER_PANELS, .output_order = ORK_ORDER_NATIVE,
			.n_align = 64, .row_align = 8, .single_row = 0,
			.max_rows = 512, .max_k = 2048, .max_n = 4096, .row_factor = 1,
			.needs_reset = 0, .reuses_weights = 0, .residue_words = 0,
			.conv_con1 = 0x20000360, .misc_cfg = 0x601, .data_format = 0x38000006,
			.bs_ow_cfg = 0x7fe, .surface_add = 0x80, .set_up = ork_setup_i4_panel,
		},
	};

	return form < ORK_FORM_COUNT ? &forms[form] : (const struct ork_form_desc *)0;
}

/* Bytes in one activation row, and in one weight column. */
static inline __u32 ork_program_row_bytes(const struct ork_program *p)
{
	return p->k * ork_form_get(p->form)->input_bits / 8;
}

/* Starts from one row a line, row-major in and out, in one data bank. */
static inline struct ork_form_setup ork_form_set_up(const struct ork_program *p)
{
	const struct ork_form_desc *form = ork_form_get(p->form);
	__u32 bytes = ork_program_row_bytes(p);
	struct ork_form_setup s;

	s.width = 1;
	s.height = p->rows * form->row_factor;
	s.line_entries = ork_setup_pieces(bytes, ORK_CBUF_ENTRY_BYTES);
	s.line_stride = bytes / ORK_ATOM_BYTES;
	s.surface_stride = 0;
	s.grains = s.height + 1;
	s.data_banks = 1;
	/* With one weight bank, narrow fp16 hangs. */
	s.min_weight_banks = bytes * p->n > 4 * ORK_CBUF_BANK_BYTES ? 1 : 2;
	s.max_rows = form->max_rows;
	s.out_width = 1;
	s.out_height = s.height;
	s.out_surface = 1;
	s.notch = p->n / 4 - 1;
	s.write_size = (s.height - 1) << 16;
	form->set_up(&s, p, bytes);
	return s;
}

/* Bytes that the NPU touches from an operand's address on. */
static inline __u32 ork_form_extent(const struct ork_program *p, enum drm_ork_operand operand)
{
	const struct ork_form_desc *form = ork_form_get(p->form);

	if (operand == DRM_ORK_OUTPUT)
		return p->rows * form->row_factor * p->n * form->output_bytes;
	if (operand == DRM_ORK_WEIGHT)
		return p->n * ork_program_row_bytes(p);
	return p->rows * ork_program_row_bytes(p) + (form->row_factor - 1) * ORK_ATOM_BYTES;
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

/* The negative errno that a refusal comes with. */
static inline int ork_reason_errno(enum drm_ork_reason reason)
{
	switch (reason) {
	case DRM_ORK_REFUSED_TASKS:
	case DRM_ORK_REFUSED_SLOTS:
		return -E2BIG;
	case DRM_ORK_REFUSED_CHAINS:
		return -EMFILE;
	case DRM_ORK_REFUSED_HANDLE:
		return -ENOENT;
	case DRM_ORK_REFUSED_SPACE:
		return -EXDEV;
	case DRM_ORK_REFUSED_EXTENT:
		return -EOVERFLOW;
	case DRM_ORK_REFUSED_IN_FLIGHT:
	case DRM_ORK_REFUSED_JOBS:
		return -EBUSY;
	case DRM_ORK_REFUSED_SHARED:
		return -EUSERS;
	default:
		return -EINVAL;
	}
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
 * here mean something only for a program that passes.
 */
static inline int ork_form_admits(const struct ork_program *p, struct drm_ork_refusal *why)
{
	const struct ork_form_desc *form = ork_form_get(p->form);
	struct ork_form_setup s;
	__u32 entries, room, i;

	if (!form)
		return ork_program_refuse(why, DRM_ORK_REFUSED_FORM, ORK_CNA_CONV_CON1, 0, 0);
	if (!p->k || p->k % ORK_K_ALIGN || p->k > form->max_k)
		return ork_program_refuse(why, DRM_ORK_REFUSED_K, ORK_CNA_DATA_SIZE1,
					  p->k, form->max_k);
	if (!p->n || p->n % form->n_align || p->n > form->max_n)
		return ork_program_refuse(why, DRM_ORK_REFUSED_N, ORK_CNA_WEIGHT_SIZE2,
					  p->n, form->max_n);
	s = ork_form_set_up(p);
	if (!p->rows || p->rows > s.max_rows ||
	    (p->rows % form->row_align && !(p->rows == 1 && form->single_row)))
		return ork_program_refuse(why, DRM_ORK_REFUSED_ROWS, ORK_CNA_DATA_SIZE3,
					  p->rows, s.max_rows);

	/* Lines that do not fit the data banks come out wrong, with no error. */
	entries = (s.height - (form->row_factor - 1)) * s.line_entries;
	room = s.data_banks * (ORK_CBUF_BANK_BYTES / ORK_CBUF_ENTRY_BYTES);
	if (entries > room)
		return ork_program_refuse(why, DRM_ORK_REFUSED_DATA_BANKS, ORK_CNA_CBUF_CON0,
					  entries, room);
	if (ORK_CBUF_BANKS - s.data_banks < s.min_weight_banks)
		return ork_program_refuse(why, DRM_ORK_REFUSED_BANK_SPLIT, ORK_CNA_CBUF_CON0,
					  s.min_weight_banks, ORK_CBUF_BANKS - s.data_banks);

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
