// SPDX-License-Identifier: MIT
/* Walks the rows of all operands in the order of their addresses, which a heap keeps. */
#include "api/api.h"

#define INLINE_AREAS 224
/* The most arrays that list_others() finds. */
#define OTHER_AREAS 11

/* Evenly spaced rows. */
struct area {
	uintptr_t first;
	size_t width;
	size_t stride;
	size_t rows;
	const char *read; /* what it is; NULL for a C */
};

static size_t area_count(const struct ork_rows *rows, uint32_t m)
{
	return rows->index ? m : 1;
}

static struct area *list_array(struct area *area, const void *data, size_t bytes, const char *read)
{
	if (data)
		*area++ = (struct area){ (uintptr_t)data, bytes, SIZE_MAX, 1, read };
	return area;
}

static struct area *list_rows(struct area *area, const struct ork_rows *rows, uint32_t m,
			      size_t width, const char *read)
{
	if (!rows->data)
		return area;
	/* As one, or many ops that read them would walk them one by one. */
	if (!rows->index && rows->stride == width)
		return list_array(area, rows->data, m * width, read);
	for (size_t i = 0; i < area_count(rows, m); i++)
		*area++ = (struct area){ (uintptr_t)ork_row(rows, i), width, rows->stride,
					 rows->index ? 1 : m, read };
	return area;
}

static struct area *list_norm(struct area *area, const struct ork_norm *norm, size_t count)
{
	area = list_array(area, norm->weight, count * sizeof(float), "a norm's weight");
	return list_array(area, norm->bias, count * sizeof(float), "a norm's bias");
}

static struct area *list_others(struct area *area, const struct ork_gemm *gemm)
{
	const struct ork_source *own = gemm->b->source;
	size_t groups = gemm->b->layout.groups, row = sizeof(float) * gemm->b->desc.n;
	size_t column = sizeof(float) * gemm->m;
	const struct ork_fusion *fusion = &gemm->fusion;
	const struct ork_rows residual = ork_residual(gemm);

	area = list_rows(area, &residual, gemm->m, row, "a residual");
	area = list_array(area, fusion->rope, fusion->rope_width * column, "RoPE's table");
	area = list_norm(area, &fusion->norm, gemm->b->desc.k);
	area = list_norm(area, &fusion->head_norm, fusion->head_width);
	area = list_array(area, gemm->epilogue.a_scales, groups * column, "an array of scales");
	area = list_array(area, gemm->epilogue.b_scales, groups * row, "an array of scales");
	area = list_array(area, gemm->epilogue.bias, row, "a bias");
	area = list_array(area, gemm->a.index, column, "a list of rows");
	area = list_array(area, gemm->c.index, column, "a list of rows");
	if (own && own->data) {
		ptrdiff_t down = own->k_stride * (own->desc.k - 1);
		ptrdiff_t across = own->n_stride * (own->desc.n - 1);

		area = list_array(area, own->data + MIN(down, 0) + MIN(across, 0),
				  (size_t)(labs(down) + labs(across)) + own->value_bytes, "a B");
	}
	return area;
}

static uintptr_t end_of(const struct area *area)
{
	return area->first + (area->rows - 1) * area->stride + area->width;
}

static void sift_down(struct area *heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].first < heap[child].first;
		if (heap[at].first <= heap[child].first)
			return;
		ORK_SWAP(heap[at], heap[child]);
	}
}

static int sweep(struct area *heap, size_t count, bool *collide, struct ork_error *err)
{
	uintptr_t written_to = 0, read_to = 0;
	const char *read = NULL; /* what reaches that far */

	for (size_t i = count / 2; i--;)
		sift_down(heap, count, i);
	while (count) {
		uintptr_t next = MIN(count > 1 ? heap[1].first : UINTPTR_MAX,
				     count > 2 ? heap[2].first : UINTPTR_MAX);
		/* The rows that begin no later than the next area meet only what came before. */
		size_t rows = MIN((next - heap->first) / heap->stride, heap->rows - 1) + 1;
		uintptr_t end = heap->first + (rows - 1) * heap->stride + heap->width;

		if (heap->first < (heap->read ? written_to : read_to))
			return ork_fail(err, -EINVAL,
					"%s overlaps a C: a run must not write what it reads",
					heap->read ? heap->read : read);
		if (!heap->read && heap->first < written_to) {
			if (!collide)
				return ork_fail(err, -EINVAL, "two rows of C overlap");
			*collide = true;
		}
		if (!heap->read) {
			written_to = MAX(written_to, end);
		} else if (end > read_to) {
			read_to = end;
			read = heap->read;
		}
		heap->first += rows * heap->stride;
		heap->rows -= rows;
		if (!heap->rows)
			*heap = heap[--count];
		sift_down(heap, count, 0);
	}
	return 0;
}

int ork_check_overlap(const struct ork_gemm *gemms, size_t count, bool *collide,
		      struct ork_error *err)
{
	struct area few[INLINE_AREAS], *areas = few, *end;
	size_t total = 0;
	int ret = 0;

	for (const struct ork_gemm *gemm = gemms; gemm < gemms + count; gemm++)
		total += area_count(&gemm->a, gemm->m) + OTHER_AREAS +
			 area_count(&gemm->c, gemm->m) * (gemm->fusion.residual ? 2 : 1);
	if (total > INLINE_AREAS)
		areas = calloc(total, sizeof(*areas));
	if (!areas)
		return ork_out_of_memory(err);
	end = areas;
	for (const struct ork_gemm *gemm = gemms; !ret && gemm < gemms + count; gemm++) {
		struct area *a = end,
			    *c = list_rows(a, &gemm->a, gemm->m, ork_a_row_bytes(gemm), "an A");

		end = list_rows(c, &gemm->c, gemm->m, ork_c_row_bytes(gemm), NULL);
		/* An op's own A between the rows of its C is more likely a stride gone wrong. */
		if (end == a + 2 && a->first < end_of(c) && c->first < end_of(a))
			ret = ork_fail(err, -EINVAL, "A overlaps C, or lies between its rows");
		end = list_others(end, gemm);
	}
	if (!ret)
		ret = sweep(areas, (size_t)(end - areas), collide, err);
	if (areas != few)
		free(areas);
	return ret;
}
