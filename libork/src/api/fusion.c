// SPDX-License-Identifier: MIT
/* Checks a struct ork_fusion, and fills in its defaults. */
#include <math.h>

#include "api/api.h"

static int check_norm(const struct ork_norm *norm, struct ork_error *err)
{
	if (norm->kind > ORK_NORM_LAYER)
		return ork_fail(err, -EINVAL, "there is no kind of norm %u", norm->kind);
	if (!norm->kind && (norm->weight || norm->bias))
		return ork_fail(err, -EINVAL, "a norm has a weight or a bias, but no kind");
	if (!isfinite(norm->epsilon) || norm->epsilon < 0)
		return ork_fail(err, -EINVAL,
				"a norm's epsilon is %g, but must be finite and not negative",
				(double)norm->epsilon);
	return 0;
}

static int resolve_heads(struct ork_fusion *f, uint32_t n, struct ork_error *err)
{
	if (!f->head_norm.kind && !f->rope) {
		f->head_width = 0;
		return 0;
	}
	if (!f->head_width || n % f->head_width)
		return ork_fail(err, -EINVAL, "the heads' width is %u, but must divide N = %u",
				f->head_width, n);
	f->rope_width = f->rope_width ?: f->head_width;
	if (f->rope && (f->rope_width % 2 || f->rope_width > f->head_width))
		return ork_fail(err, -EINVAL,
				"RoPE's width is %u, but must be even, and at most a head's %u",
				f->rope_width, f->head_width);
	if (f->pairing > ORK_PAIR_NEIGHBOURS)
		return ork_fail(err, -EINVAL, "there is no pairing %u", f->pairing);
	return 0;
}

int ork_read_fusion(struct ork_gemm *gemm, const struct ork_fusion *from, struct ork_error *err)
{
	struct ork_fusion *f = &gemm->fusion;
	uint32_t n = gemm->b->desc.n;

	*f = *from;
	if (RESERVED_USED(f, 0))
		return ork_fail(err, -EINVAL, "the fusion's reserved fields are not zero");
	if (f->activation > ORK_ACTIVATION_GELU)
		return ork_fail(err, -EINVAL, "there is no activation %u", f->activation);
	if (f->c_format > ORK_BFLOAT16)
		return ork_fail(err, -EINVAL, "there is no float format %u", f->c_format);
	if (check_norm(&f->norm, err) || check_norm(&f->head_norm, err) ||
	    ork_resolve_stride(&f->residual_stride, "the residual", 'N', n, err))
		return -EINVAL;
	return resolve_heads(f, n, err);
}
