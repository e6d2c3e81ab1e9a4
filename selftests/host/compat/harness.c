// SPDX-License-Identifier: MIT
#include "harness.h"

#include <math.h>

#define MAX_BLOCKS 4096

ork_npu *ctx;
struct rng rng;

static void *blocks[MAX_BLOCKS];
static size_t block_count;

/* Only the stream is replaced, so a sanitizer's report still gets out. */
static FILE *real_stderr;
static char *printed;
static size_t printed_size, looked_at;

int open_context(void **state)
{
	(void)state;
	rng = (struct rng){ 1 };
	ctx = ork_npu_init();
	MUST(ctx);
	real_stderr = stderr;
	stderr = open_memstream(&printed, &printed_size);
	MUST(stderr);
	looked_at = 0;
	return 0;
}

int close_context(void **state)
{
	bool unread;

	(void)state;
	ork_npu_free(ctx);
	MUST(!fclose(stderr));
	stderr = real_stderr;
	unread = printed_size > looked_at;
	if (unread)
		fprintf(stderr, "the library also printed: %s", printed + looked_at);
	free(printed);
	while (block_count)
		free(blocks[--block_count]);
	return unread ? -1 : 0;
}

void reopen_with(const char *name, const char *value)
{
	ork_npu_free(ctx);
	MUST(!setenv(name, value, 1));
	ctx = ork_npu_init();
	MUST(!unsetenv(name));
}

void *scratch(size_t count, size_t size)
{
	MUST(block_count < MAX_BLOCKS);
	return blocks[block_count++] = must_alloc(count, size);
}

void said_at(const char *text, const char *file, int line)
{
	const char *news, *end;

	MUST(!fflush(stderr));
	news = printed + looked_at;
	looked_at = printed_size;
	end = strchr(news, '\n');
	if (!strstr(news, text) || !end || end[1]) {
		printf("# wanted one line with '%s', not '%s'\n", text, news);
		_fail(file, line);
	}
}

size_t input_bytes(enum type type)
{
	return type == F16 ? 2 : 1;
}

void fill_random(enum type type, void *values, size_t count)
{
	if (type == F16)
		rng_fill_f16(&rng, values, count);
	else
		(type == I8 ? rng_fill_i8 : rng_fill_i4)(&rng, values, count);
}

struct problem draw(enum type type, int m, int k, int n)
{
	struct problem p = { .type = type, .m = m, .k = k, .n = n };

	p.a = scratch((size_t)m * k, input_bytes(type));
	p.b = scratch((size_t)k * n, input_bytes(type));
	p.c = scratch((size_t)m * n, 4);
	fill_random(type, p.a, (size_t)m * k);
	fill_random(type, p.b, (size_t)k * n);
	spoil(&p);
	return p;
}

ork_w *pack(ork_npu *context, const struct problem *p)
{
	if (p->type == F16)
		return ork_f16_mm_pack(context, p->k, p->n, p->b);
	return (p->type == I8 ? ork_i8_mm_pack : ork_i4_mm_pack)(context, p->k, p->n, p->b);
}

struct problem packed(enum type type, int m, int k, int n)
{
	struct problem p = draw(type, m, k, n);

	p.w = pack(ctx, &p);
	assert_non_null(p.w);
	return p;
}

int run(ork_npu *context, const struct problem *p)
{
	if (p->type == F16)
		return ork_f16_mm_run(context, p->w, p->m, p->a, p->c);
	return (p->type == I8 ? ork_i8_mm_run : ork_i4_mm_run)(context, p->w, p->m, p->a, p->c);
}

size_t wrong_cells(const struct problem *p)
{
	if (p->type == F16)
		return ref_wrong_f16(p->a, p->b, p->c, p->m, p->k, p->n);
	return ref_wrong_int(p->a, p->b, p->c, p->m, p->k, p->n);
}

void spoil(const struct problem *p)
{
	memset(p->c, 0x5a, (size_t)p->m * p->n * 4);
}

bool poisoned(const struct problem *p)
{
	bool all = true;

	for (int i = 0; i < p->m * p->n; i++)
		all &= p->type == F16 ? !!isnan(((float *)p->c)[i])
				      : ((int32_t *)p->c)[i] == INT32_MIN;
	spoil(p);
	return all;
}

uint8_t *dump(const ork_w *w, size_t *size)
{
	uint8_t *blob;

	*size = ork_w_dump(w, NULL, 0);
	assert_true(*size);
	blob = scratch(*size, 1);
	assert_int_equal(ork_w_dump(w, blob, *size), *size);
	return blob;
}
