// SPDX-License-Identifier: MIT
#include <string.h>

#include "compat.h"

struct view ork_compat_dense(const void *base, size_t element_bytes, int matrices, int rows,
			     int columns)
{
	if (!base || matrices < 1 || rows < 1 || columns < 1)
		return (struct view){ 0 };
	return (struct view){
		.base = (char *)base,
		.element_bytes = element_bytes,
		.size = { matrices, rows, columns },
		.stride = { (ptrdiff_t)rows * columns, columns, 1 },
	};
}

/* @row counts on from one matrix into the next. */
static char *cell(const struct view *view, ptrdiff_t row, ptrdiff_t column)
{
	ptrdiff_t index = row / view->size[1] * view->stride[0] +
			  row % view->size[1] * view->stride[1] + column * view->stride[2];

	return view->base + index * (ptrdiff_t)view->element_bytes;
}

struct view ork_compat_slice(const struct view *view, int first, int count)
{
	struct view slice = *view;

	slice.base = cell(view, first * view->size[1], 0);
	slice.size[0] = count;
	return slice;
}

struct view ork_compat_head(const struct view *view)
{
	struct view head = *view;
	ptrdiff_t cells = 1;
	bool dense = true;

	for (int i = 2; head.base && i >= 0; i--) {
		dense &= head.stride[i] == cells;
		if (!dense)
			head.size[i] = 1;
		cells *= head.size[i];
	}
	return head;
}

void ork_compat_copy(const struct view *to, const struct view *from)
{
	ptrdiff_t bytes = (ptrdiff_t)to->element_bytes;
	ptrdiff_t run = to->stride[2] == 1 && from->stride[2] == 1 ? to->size[2] : 1;

	for (ptrdiff_t row = 0; row < to->size[0] * to->size[1]; row++) {
		const char *source = cell(from, row, 0);
		char *target = cell(to, row, 0);

		for (ptrdiff_t i = 0; i < to->size[2]; i += run)
			memcpy(target + i * to->stride[2] * bytes,
			       source + i * from->stride[2] * bytes, run * bytes);
	}
}

struct span {
	uintptr_t start;
	uintptr_t end;
};

static struct span span_of(const struct view *view)
{
	struct span span = { (uintptr_t)view->base, (uintptr_t)view->base + view->element_bytes };

	for (int i = 0; i < 3; i++) {
		uintptr_t reach = (view->size[i] - 1) * view->element_bytes * view->stride[i];

		if (view->stride[i] < 0)
			span.start += reach;
		else
			span.end += reach;
	}
	return span;
}

bool ork_compat_overlaps(const struct view *view, const struct view *others, size_t count)
{
	struct span span = span_of(view);

	for (size_t i = 0; i < count; i++) {
		struct span other = span_of(&others[i]);

		if (span.start < other.end && other.start < span.end)
			return true;
	}
	return false;
}

/* A caller who retries must find its inputs as they were. */
void ork_compat_poison(const struct view *c, uint32_t poison, const struct view *inputs,
		       size_t count)
{
	if (!ork_compat_overlaps(c, inputs, count))
		count = 0;
	for (ptrdiff_t row = 0; row < c->size[0] * c->size[1]; row++) {
		for (ptrdiff_t i = 0; i < c->size[2]; i++) {
			struct view one = ork_compat_dense(cell(c, row, i), OUTPUT_BYTES, 1, 1, 1);

			if (one.base && !ork_compat_overlaps(&one, inputs, count))
				memcpy(one.base, &poison, OUTPUT_BYTES);
		}
	}
}
