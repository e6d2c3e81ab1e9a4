// SPDX-License-Identifier: GPL-2.0-only
#include "cases.h"

#include <err.h>
#include <regex.h>

#include "base/util.h"
#include "lib/must.h"

/* Of a matrix, so that the baselines' buffers fit in one address space. */
#define MAX_ELEMENTS (1ULL << 29)
#define MAX_ACTIVATIONS (1ULL << 25)

/* clang-format off */

/* Qwen3 4B's feed-forward pair. */
#define UP(...) { 2560, { 9728, 9728 }, { __VA_ARGS__ }, true }
#define DOWN(...) { 9728, { 2560 }, { __VA_ARGS__ }, false }
#define ALONE(k, n, ...) { { k, { n }, { __VA_ARGS__ }, false } }

/* The peer's whole calls on boards, each with the slices and the schedule that it had there. */
static const struct bench_case published[] = {
	{ "published-w4a8-128x4096x2560", W4A8, 128, ALONE(4096, 2560, ADD_EACH, 1536, false),
	  .board_us = 1561 },
	{ "published-w4a8-128x9728x2560", W4A8, 128, { DOWN(ADD_EACH, 1888, false) }, .board_us = 3132 },
	{ "published-w4a8-128x2560x19456", W4A8, 128, ALONE(2560, 19456, ADD_EACH, 1472, false),
	  .board_us = 7200 },
	{ "published-w4a8-ffn-1", W4A8, 1, { UP(ONE_CHAIN, 1472, true), DOWN(ONE_CHAIN, 1888, true) },
	  .board_us = 1337 },
	{ "published-w4a8-ffn-8", W4A8, 8, { UP(ONE_CHAIN, 1472, false), DOWN(ONE_CHAIN, 1888, true) },
	  .board_us = 1829 },
	{ "published-w4a8-ffn-32", W4A8, 32, { UP(ADD_LAST, 1472, false), DOWN(ADD_EACH, 1888, false) },
	  .board_us = 3520 },
	{ "published-w4a8-ffn-128", W4A8, 128, { UP(ADD_LAST, 1472, false), DOWN(ADD_EACH, 1888, false) },
	  .board_us = 8196 },
	/* Its tuner's choices were not published, so these do not decide whether the estimate holds. */
	{ "published-w4a8-128x11008x4096", W4A8, 128, ALONE(11008, 4096, TUNED, 0, false),
	  .board_us = 4000 },
	{ "published-i8-ffn-128", INT8, 128, { UP(TUNED, 0, false), DOWN(TUNED, 0, false) },
	  .board_us = 11872 },
	{ "published-f16-256x1024x1024", FP16, 256, ALONE(1024, 1024, TUNED, 0, false),
	  .board_us = 731 },
	{ "published-f16-256x1024x3072", FP16, 256, ALONE(1024, 3072, TUNED, 0, false),
	  .board_us = 1654 },
	{ "published-f16-256x1024x4096", FP16, 256, ALONE(1024, 4096, TUNED, 0, false),
	  .board_us = 1888 },
	{ "published-f16-1024x1024x4096", FP16, 1024, ALONE(1024, 4096, TUNED, 0, false),
	  .board_us = 7776 },
};

#define BATCH(depth, ...) { .k = (depth), .widths = { __VA_ARGS__ } }
#define GATED(depth, ffn) { .k = (depth), .widths = { ffn, ffn }, .gated = true }
#define DECODER(hidden, q, kv, ffn) \
	{ BATCH(hidden, q, kv, kv), BATCH(q, hidden), GATED(hidden, ffn), BATCH(ffn, hidden) }
/* Those of Qwen3.6 35B-A3B. */
#define EXPERTS { BATCH(2048, 512, 512), BATCH(512, 2048) }

/* Each runs at all of these rows. */
static const uint32_t model_rows[] = { 1, 8, 128, 512 };
static const struct bench_case models[] = {
	{ "qwen2.5-0.5b-i8", INT8, 0, DECODER(896, 896, 128, 4864), .layers = 24 },
	{ "qwen3-1.7b-i8", INT8, 0, DECODER(2048, 2048, 1024, 6144), .layers = 28 },
	{ "qwen3-4b-w4a8", W4A8, 0, DECODER(2560, 4096, 1024, 9728), .layers = 36 },
};

static const struct bench_case others[] = {
	{ "whisper-small-f16-1500", FP16, 1500,
	  { BATCH(768, 768, 768, 768), BATCH(768, 768), BATCH(768, 3072), BATCH(3072, 768) },
	  .layers = 12 },
	{ "experts-i8-1", INT8, 1, EXPERTS, .experts = 8 },
	/* 16 rows each on average, as the model's 256 have with 512 tokens. */
	{ "experts-i8-64", INT8, 64, EXPERTS, .experts = MAX_EXPERTS },
	/* A tile of attention's scores. Boards have been slow to write the results of so short a K. */
	{ "scores-f16-256x128x512", FP16, 256, .batches = { BATCH(128, 512) } },
	{ "batched-i4-128x512x2048", BATCHED_INT4, 128, .batches = { BATCH(512, 2048) } },
};

/* clang-format on */

bool case_get(size_t index, struct bench_case *found)
{
	const size_t rows = ARRAY_SIZE(model_rows);

	if (index < ARRAY_SIZE(published)) {
		*found = published[index];
		return true;
	}
	index -= ARRAY_SIZE(published);
	if (index < ARRAY_SIZE(models) * rows) {
		*found = models[index / rows];
		found->m = model_rows[index % rows];
		snprintf(found->name, sizeof(found->name), "%.32s-%u", models[index / rows].name,
			 found->m);
		return true;
	}
	index -= ARRAY_SIZE(models) * rows;
	if (index < ARRAY_SIZE(others))
		*found = others[index];
	return index < ARRAY_SIZE(others);
}

bool case_is_called(const char *name, const char *words)
{
	size_t length = strlen(words);

	return !length || (!strncmp(name, words, length) && (!name[length] || name[length] == '-'));
}

bool case_parse(const char *name, struct bench_case *found)
{
	uint64_t m, k, n;
	regmatch_t parts[5];
	regex_t shape;
	bool matches;

	MUST(!regcomp(&shape, "^(f16|i8|w4a8)-([0-9]+)x([0-9]+)x([0-9]+)$", REG_EXTENDED));
	matches = !regexec(&shape, name, ARRAY_SIZE(parts), parts, 0);
	regfree(&shape);
	if (!matches)
		return false;
	m = strtoull(name + parts[2].rm_so, NULL, 10);
	k = strtoull(name + parts[3].rm_so, NULL, 10);
	n = strtoull(name + parts[4].rm_so, NULL, 10);
	if (!m || !k || !n || MAX(m, MAX(k, n)) > MAX_DIMENSION)
		errx(2, "%s: M, K and N must be from 1 to %d", name, MAX_DIMENSION);
	if (k * n > MAX_ELEMENTS || m * MAX(k, n) > MAX_ACTIVATIONS)
		errx(2, "%s: B may have %llu elements, and A and C %llu each", name, MAX_ELEMENTS,
		     MAX_ACTIVATIONS);
	*found = (struct bench_case){ .m = m, .batches = { BATCH(k, n) } };
	found->kind = *name == 'f' ? FP16 : *name == 'i' ? INT8 : W4A8;
	snprintf(found->name, sizeof(found->name), "%s", name);
	return true;
}
