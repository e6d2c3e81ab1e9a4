/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR MIT) */
/*
 * The words of a program, and the links between programs. libork builds with
 * these. The kernel checks a program by building it again, and runs its own.
 *
 * An application should get its words from libork's ork_program_build(), so
 * that a corrected register value needs no new build of the application.
 */
#ifndef ORK_NPU_PROGRAM_H
#define ORK_NPU_PROGRAM_H

#include "ork_npu_form.h"

#define ORK_PROGRAM_WORDS	108
#define ORK_TRAILER_WORDS	4
#define ORK_LINKED_WORDS	(ORK_PROGRAM_WORDS + ORK_TRAILER_WORDS)
#define ORK_MAX_STRIDE_WORDS	(ORK_LINKED_WORDS + ORK_RESIDUE_WORDS)

/* Places in a program. */
#define ORK_WORD_BANKS		0
#define ORK_WORD_PRECISION	3
#define ORK_WORD_K		9
#define ORK_WORD_ROWS		11
#define ORK_WORD_N		14
#define ORK_WORD_BANKS_AGAIN	15
#define ORK_WORD_ACTIVATION	25
#define ORK_WORD_WEIGHT		34
#define ORK_WORD_OUTPUT		61

static inline __u32 ork_operand_word(enum drm_ork_operand operand)
{
	if (operand == DRM_ORK_OUTPUT)
		return ORK_WORD_OUTPUT;
	return operand == DRM_ORK_WEIGHT ? ORK_WORD_WEIGHT : ORK_WORD_ACTIVATION;
}

static inline __u64 ork_word(__u32 target, __u32 reg, __u32 value)
{
	return (__u64)target << 48 | (__u64)value << 16 | reg;
}

static inline __u32 ork_word_target(__u64 word)
{
	return (__u32)(word >> 48);
}

static inline __u32 ork_word_reg(__u64 word)
{
	return (__u32)(word & 0xffff);
}

static inline __u32 ork_word_value(__u64 word)
{
	return (__u32)(word >> 16);
}

/* The word that writes a CNA, CORE or DPU register. */
static inline __u64 ork_write(__u32 reg, __u32 value)
{
	if (reg >= ORK_DPU_S_POINTER)
		return ork_word(ORK_TARGET_DPU, reg, value);
	return ork_word(reg >= ORK_CORE_MISC_CFG ? ORK_TARGET_CORE : ORK_TARGET_CNA, reg, value);
}

/* Writes one value to @count neighbouring registers, and returns the next word. */
static inline __u64 *ork_write_run(__u64 *w, __u32 reg, __u32 count, __u32 value)
{
	for (; count; count--, reg += 4)
		*w++ = ork_write(reg, value);
	return w;
}

/* The convolution front end, which fetches both inputs. */
static inline __u64 *ork_emit_cna(const struct ork_program *p, __u64 *w)
{
	const struct ork_form_desc *form = ork_form_get(p->form);
	struct ork_form_setup s = ork_form_set_up(p);
	__u32 row_bytes = ork_program_row_bytes(p);
	__u32 banks = (ORK_CBUF_BANKS - s.data_banks) << 4 | s.data_banks;

	*w++ = ork_write(ORK_CNA_CBUF_CON0, banks);
	*w++ = ork_write(ORK_CNA_DCOMP_REGNUM, 0);
	*w++ = ork_write(ORK_CNA_DCOMP_CTRL, 0);
	*w++ = ork_write(ORK_CNA_CONV_CON1, form->conv_con1);
	*w++ = ork_write(ORK_DPU_S_POINTER, 0xe);
	*w++ = ork_write(ORK_CNA_CONV_CON1, form->conv_con1);
	*w++ = ork_write(ORK_CNA_CONV_CON2, s.grains << 4);
	*w++ = ork_write(ORK_CNA_CONV_CON3, 0x9);
	*w++ = ork_write(ORK_CNA_DATA_SIZE0, s.width << 16 | s.height);
	*w++ = ork_write(ORK_CNA_DATA_SIZE1, (p->k - 1) << 16 | p->k);
	*w++ = ork_write(ORK_CNA_DATA_SIZE2, s.width);
	*w++ = ork_write(ORK_CNA_DATA_SIZE3, s.width * s.height);
	*w++ = ork_write(ORK_CNA_WEIGHT_SIZE0, row_bytes * p->n);
	*w++ = ork_write(ORK_CNA_WEIGHT_SIZE1, row_bytes);
	*w++ = ork_write(ORK_CNA_WEIGHT_SIZE2, 0x01010000 | p->n);
	*w++ = ork_write(ORK_CNA_CBUF_CON0, banks);
	*w++ = ork_write(ORK_CNA_CBUF_CON1, s.line_entries);
	*w++ = ork_write(ORK_CNA_CVT_CON0, 0xb);
	w = ork_write_run(w, ORK_CNA_CVT_CON1, 4, 0x10000);
	w = ork_write_run(w, ORK_CNA_FC_CON0, 3, 0);
	*w++ = ork_write(ORK_CNA_FEATURE_DATA_ADDR, p->offset[DRM_ORK_ACTIVATION]);
	*w++ = ork_write(ORK_CNA_FC_CON2, 0);
	*w++ = ork_write(ORK_CNA_DMA_CON0, 0x000f000f);
	*w++ = ork_write(ORK_CNA_DMA_CON1, s.line_stride);
	*w++ = ork_write(ORK_CNA_DMA_CON2, s.surface_stride & 0x0fffffff);
	*w++ = ork_write(ORK_CNA_FC_DATA_SIZE0, s.width << 16 | s.height);
	*w++ = ork_write(ORK_CNA_FC_DATA_SIZE1, p->k);
	w = ork_write_run(w, ORK_CNA_DCOMP_CTRL, 2, 0);
	*w++ = ork_write(ORK_CNA_DCOMP_ADDR0, p->offset[DRM_ORK_WEIGHT]);
	w = ork_write_run(w, ORK_CNA_DCOMP_AMOUNT0, 16, 0);
	return ork_write_run(w, ORK_CNA_CVT_CON5, 2, 0);
}

/* The multipliers, and the output stage with all its arithmetic bypassed. */
static inline __u64 *ork_emit_core_dpu(const struct ork_program *p, __u64 *w)
{
	const struct ork_form_desc *form = ork_form_get(p->form);
	struct ork_form_setup s = ork_form_set_up(p);

	*w++ = ork_write(ORK_CORE_MISC_CFG, form->misc_cfg);
	*w++ = ork_write(ORK_CORE_DATAOUT_SIZE_0, (s.height - 1) << 16 | (s.width - 1));
	*w++ = ork_write(ORK_CORE_DATAOUT_SIZE_1, p->n - 1);
	*w++ = ork_write(ORK_CORE_CLIP_TRUNCATE, 0);
	*w++ = ork_write(ORK_CORE_3030, 0);
	*w++ = ork_write(ORK_DPU_FEATURE_MODE_CFG, 0x1e4);
	*w++ = ork_write(ORK_DPU_DATA_FORMAT, form->data_format);
	*w++ = ork_write(ORK_DPU_OFFSET_PEND, 0);
	*w++ = ork_write(ORK_DPU_DST_BASE_ADDR, p->offset[DRM_ORK_OUTPUT]);
	*w++ = ork_write(ORK_DPU_DST_SURF_STRIDE, s.out_surface * ORK_ATOM_BYTES);
	*w++ = ork_write(ORK_DPU_DATA_CUBE_WIDTH, s.out_width - 1);
	*w++ = ork_write(ORK_DPU_DATA_CUBE_HEIGHT, s.out_height - 1);
	*w++ = ork_write(ORK_DPU_DATA_CUBE_NOTCH_ADDR, s.notch * 0x10001);
	*w++ = ork_write(ORK_DPU_DATA_CUBE_CHANNEL, (p->n - 1) * 0x10001);
	*w++ = ork_write(ORK_DPU_BS_CFG, 0x53);
	w = ork_write_run(w, ORK_DPU_BS_ALU_CFG, 3, 0);
	*w++ = ork_write(ORK_DPU_BS_OW_CFG, form->bs_ow_cfg);
	*w++ = ork_write(ORK_DPU_BS_OW_OP, 0);
	*w++ = ork_write(ORK_DPU_WDMA_SIZE_0, p->n - 1);
	*w++ = ork_write(ORK_DPU_WDMA_SIZE_1, s.write_size);
	*w++ = ork_write(ORK_DPU_BN_CFG, 0x53);
	w = ork_write_run(w, ORK_DPU_BN_ALU_CFG, 3, 0);
	*w++ = ork_write(ORK_DPU_EW_CFG, 0x383);
	*w++ = ork_write(ORK_DPU_EW_CVT_OFFSET_VALUE, 0);
	*w++ = ork_write(ORK_DPU_EW_CVT_SCALE_VALUE, 1);
	*w++ = ork_write(ORK_DPU_EW_RELUX_CMP_VALUE, 0);
	*w++ = ork_write(ORK_DPU_OUT_CVT_OFFSET, 0);
	*w++ = ork_write(ORK_DPU_OUT_CVT_SCALE, 1);
	*w++ = ork_write(ORK_DPU_OUT_CVT_SHIFT, 0);
	w = ork_write_run(w, ORK_DPU_EW_OP_VALUE_0, 8, 0);
	*w++ = ork_write(ORK_DPU_SURFACE_ADD, s.out_surface * form->surface_add);
	*w++ = ork_write(ORK_DPU_40C4, 0);
	return ork_write_run(w, ORK_DPU_LUT_ACCESS_CFG, 12, 0);
}

/* Writes the ORK_PROGRAM_WORDS of an admitted program, with its offsets as addresses. */
static inline void ork_form_emit(const struct ork_program *p, __u64 *words)
{
	ork_emit_core_dpu(p, ork_emit_cna(p, words));
}

/* Words from one linked program to the next. */
static inline __u32 ork_form_stride(__u32 form)
{
	return ORK_LINKED_WORDS + ork_form_get(form)->residue_words;
}

/* Whether @p may skip its weight fetch after @prev on the same core, if both name one slot. */
static inline int ork_program_reuses(const struct ork_program *p, const struct ork_program *prev)
{
	return ork_form_get(p->form)->reuses_weights && p->form == prev->form &&
	       p->k == prev->k && p->n == prev->n &&
	       p->offset[DRM_ORK_WEIGHT] == prev->offset[DRM_ORK_WEIGHT] &&
	       ork_form_extent(p, DRM_ORK_WEIGHT) <=
	       (ORK_CBUF_BANKS - ork_form_set_up(p).data_banks) * ORK_CBUF_BANK_BYTES;
}

/*
 * Completes emitted @words to ork_form_stride() of them. @next is the device
 * address of the core's next program, or 0 after its last.
 */
static inline void ork_program_link(__u32 form, __u64 *words, int reuse, __u32 next)
{
	__u64 *w = words + ORK_PROGRAM_WORDS;
	__u32 i;

	if (reuse) {
		words[ORK_WORD_BANKS] |= ork_word(0, 0, ORK_CBUF_WEIGHT_REUSE);
		words[ORK_WORD_BANKS_AGAIN] = words[ORK_WORD_BANKS];
	}
	*w++ = next ? ork_word(ORK_TARGET_PC, ORK_PC_BASE_ADDRESS, next) : 0;
	*w++ = ork_word(ORK_TARGET_PC, ORK_PC_REGISTER_AMOUNTS,
			next ? ORK_LINKED_WORDS / 2 - 1 : 0);
	*w++ = ork_word(ORK_TARGET_MARKER, 0, 0);
	*w++ = ork_word(ORK_TARGET_ENABLE, ORK_PC_OPERATION_ENABLE, ORK_ENABLE_MATMUL);
	for (i = 0; i < ork_form_stride(form) - ORK_LINKED_WORDS; i++)
		*w++ = words[i];
}

#endif /* ORK_NPU_PROGRAM_H */
