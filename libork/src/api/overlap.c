// SPDX-License-Identifier: MIT
#include "api/overlap.h"

#define INLINE_AREAS 32

/* Evenly spaced rows. It has no padding. */
struct area {
	uintptr_t first;
	size_t width;
	size_t stride;
	uint32_t rows;
	uint32_t written;
};

static uintptr_t end_of(const struct area *area)
{
	return area->first + (area->rows - 1) * area->stride + area->width;
}

static size_t area_count(const struct ork_rows *rows, uint32_t m)
{
	return rows->index ? m : 1;
}

static struct area *list_areas(struct area *area, const struct ork_rows *rows, uint32_t m,
			       size_t width, bool written)
{
	for (size_t i = 0; i < area_count(rows, m); i++)
		*area++ = (struct area){ (uintptr_t)ork_row(rows, i), width, rows->stride,
					 rows->index ? 1 : m, written };
	return area;
}

static int by_start(const void *one, const void *other)
{
	const struct area *x = one, *y = other;

	return x->first == y->first ? memcmp(x, y, sizeof(*x)) : x->first < y->first ? -1 : 1;
}

/* @y starts no earlier than @x. */
static bool touch(const struct area *x, const struct area *y)
{
	/* With one stride, each row repeats the case of the first. */
	uint32_t rows = x->stride == y->stride ? 1 : y->rows;

	for (uintptr_t at = y->first; rows-- && at < end_of(x); at += y->stride) {
		size_t row = MIN((at + y->width - 1 - x->first) / x->stride, x->rows - 1);

		if (x->first + row * x->stride + x->width > at)
			return true;
	}
	return false;
}

/* Returns how many Cs were in the first pair that is not allowed, or 0. */
static uint32_t sweep(struct area *areas, size_t count, bool *collide)
{
	size_t open = 0;

	qsort(areas, count, sizeof(*areas), by_start);
	/* The first @open entries are those that reach this far. */
	for (size_t i = 0; i < count; i++) {
		struct area y = areas[i];
		size_t kept = 0;

		for (const struct area *x = areas; x < areas + open; x++) {
			uint32_t written = x->written + y.written;

			if (written && touch(x, &y)) {
				if (written == 1 || !collide)
					return written;
				*collide = true;
			}
			if (end_of(x) > y.first && memcmp(x, &y, sizeof(y)) != 0)
				areas[kept++] = *x;
		}
		areas[kept] = y;
		open = kept + 1;
	}
	return 0;
}

int ork_check_overlap(const struct ork_gemm *gemms, size_t count, bool *collide,
		      struct ork_error *err)
{
	struct area few[INLINE_AREAS], *areas = few, *end;
	uint32_t written = 0;
	size_t total = 0;

	for (const struct ork_gemm *gemm = gemms; gemm < gemms + count; gemm++)
		total += area_count(&gemm->a, gemm->m) + area_count(&gemm->c, gemm->m);
	if (total > INLINE_AREAS)
		areas = calloc(total, sizeof(*areas));
	if (!areas)
		return ork_out_of_memory(err);
	end = areas;
	for (const struct ork_gemm *gemm = gemms; gemm < gemms + count; gemm++) {
		struct area *a = end,
			    *c = list_areas(a, &gemm->a, gemm->m, ork_a_row_bytes(gemm), false);

		end = list_areas(c, &gemm->c, gemm->m, ork_c_row_bytes(gemm), true);
		/* An op's own A between the rows of its C is more likely a stride gone wrong. */
		written |= end == a + 2 && a->first < end_of(c) && c->first < end_of(a);
	}
	if (!written)
		written = sweep(areas, total, collide);
	if (areas != few)
		free(areas);
	if (written == 2)
		return ork_fail(err, -EINVAL, "two rows of C overlap");
	if (written)
		return ork_fail(err, -EINVAL, "%s",
				count == 1 ? "A overlaps C, or lies between its rows"
					   : "an A overlaps a C: a batch must be independent");
	return 0;
}
