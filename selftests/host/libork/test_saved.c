// SPDX-License-Identifier: MIT
/* Packing and the saved format, with no device. */
#include "fixture.h"
#include "lib/saved.h"

static uint8_t *save(const struct ork_weight_source *source, struct ork_weight_info *info)
{
	uint8_t *saved;

	assert_int_equal(ork_source_describe(source, info, NULL), 0);
	saved = must_alloc(info->saved_bytes, 1);
	assert_int_equal(ork_source_save(source, saved, info->saved_bytes - 1, NULL), -ENOBUFS);
	assert_int_equal(ork_source_save(source, saved, info->saved_bytes, NULL), 0);
	return saved;
}

/*
 * Version 1, spelt out from its specification, with checksums computed outside
 * libork. Every later release must load these. B is 1100x3 in groups of 1056.
 */
static void version_1_is_pinned(void **state)
{
	static const struct {
		uint32_t header[8];
		size_t bits, columns;
		uint64_t checksum;
	} samples[] = {
		{ { 0x574b524f, 1, ORK_I8, 1100, 3, 1056, 1024, 1 }, 8, 32, 0x193e97f1165a0cc4 },
		{ { 0x574b524f, 1, ORK_F16, 1100, 3, 0, 1024, 0 }, 16, 16, 0x20d8ae540a81fc71 },
		{ { 0x574b524f, 1, ORK_I4, 1100, 3, 1056, 1056, 1 }, 4, 64, 0x288087e80e650fdf },
	};
	static const float scales[] = { 1, 2, 3, 0.5F, -0.25F, 0 };

	for (size_t i = 0; i < COUNT(samples); i++) {
		const uint32_t *header = samples[i].header;
		size_t bits = samples[i].bits, bytes = bits == 16 ? 2 : 1;
		size_t size = 32 + 1120 * 32 + header[7] * sizeof(scales) + 8;
		uint8_t *saved = must_alloc(size, 1), b[1100 * 3 * 2], back[sizeof(b)], *again;
		struct ork_weight_source source = {
			header[2], 1100, 3, header[5], b, .scales = header[7] ? scales : NULL
		};
		struct ork_weight_info info;

		memcpy(saved, header, 32);
		/* With one column group, slices do not change the order. */
		for (size_t at = 0; at < 3300; at++) {
			size_t k = at / 3,
			       place = k / 32 * 32 * samples[i].columns + at % 3 * 32 + k % 32;
			int16_t value = (int16_t)(at * 7 % 16 - 8);

			memcpy(b + at * bytes, &value, bytes);
			if (bits == 4)
				saved[32 + place / 2] |= (uint8_t)((value & 15) << place % 2 * 4);
			else
				memcpy(saved + 32 + place * bytes, &value, bytes);
		}
		memcpy(saved + 32 + 1120 * 32, scales, header[7] * sizeof(scales));
		memcpy(saved + size - 8, &samples[i].checksum, 8);

		assert_int_equal(ork_saved_unpack(saved, size, back, NULL), 0);
		assert_memory_equal(back, b, 3300 * bytes);
		again = save(&source, &info);
		assert_int_equal(info.saved_bytes, size);
		/* Today's slices may be others, which changes the header and so the checksum. */
		assert_memory_equal(again + 32, saved + 32, size - 40);
		if (info.k_slice == header[6])
			assert_memory_equal(again, saved, size);
		free(again);
		free(saved);
	}
}

/* The layout of the hardware, a slice after a slice. */
static void slices_and_column_groups_are_pinned(void **state)
{
	struct trial t = TRIAL(ORK_I8, 1, 2100, 70);
	struct ork_weight_source source;
	struct ork_weight_info info;
	uint8_t *saved;

	trial_fill(&t);
	source = trial_source(&t);
	saved = save(&source, &info);
	assert_in_range(info.k_slice, 1056, 2080);
	for (size_t k = 0; k < t.k; k++) {
		size_t start = k / info.k_slice * info.k_slice,
		       length = start ? 2112 - start : info.k_slice;

		for (size_t n = 0; n < t.n; n++)
			assert_int_equal(saved[32 + start * 96 + n / 32 * 32 * length +
					       (k - start) / 32 * 1024 + n % 32 * 32 + k % 32],
					 ((uint8_t *)t.b)[k * t.n + n]);
	}
	free(saved);
	trial_free(&t);
}

static void any_strides_give_the_same_bytes(void **state)
{
	struct rng rng = { 6 };

	for (uint32_t i = 0; i < 90; i++) {
		struct trial t = TRIAL(i % 3, 1, log_uniform(&rng, 12), log_uniform(&rng, 10));
		ptrdiff_t k = t.k, n = t.n, size = (ptrdiff_t)trial_value_bytes(&t);
		const ptrdiff_t strides[][2] = { { 1, k }, { n + 3, 1 }, { -n, 1 }, { 2, -2 * k } };
		const ptrdiff_t *stride = strides[i / 3 % 4];
		char *room = must_alloc(8 * k * n, size), *origin = room + 4 * k * n * size;
		struct ork_weight_source source;
		struct ork_weight_info info;
		uint8_t *dense, *strided;

		trial_fill(&t);
		source = trial_source(&t);
		dense = save(&source, &info);
		for (ptrdiff_t at = 0; at < k * n; at++)
			memcpy(origin + (at / n * stride[0] + at % n * stride[1]) * size,
			       (char *)t.b + at * size, size);
		source.data = origin;
		source.k_stride = stride[0];
		source.n_stride = stride[1];
		strided = save(&source, &info);
		assert_true(!memcmp(dense, strided, info.saved_bytes));
		assert_int_equal(ork_saved_unpack(dense, info.saved_bytes, room, NULL), 0);
		assert_true(!memcmp(room, t.b, k * n * size));
		free(room);
		free(dense);
		free(strided);
		trial_free(&t);
	}
}

static void all_damage_is_refused(void **state)
{
	struct trial t = TRIAL(ORK_I4, 1, 40, 5, .flags = ORK_OP_SCALED);
	struct ork_weight_source source;
	struct ork_weight_info info;
	uint8_t *saved;
	size_t size;

	trial_fill(&t);
	source = trial_source(&t);
	saved = save(&source, &info);
	size = info.saved_bytes;
	for (size_t bit = 0; bit < 8 * size; bit++) {
		saved[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(ork_saved_describe(saved, size, &info, NULL), -EBADMSG);
		saved[bit / 8] ^= 1 << bit % 8;
		assert_int_equal(ork_saved_describe(saved, bit / 8, &info, NULL), -EBADMSG);
	}
	assert_int_equal(ork_saved_describe(saved, size, &info, NULL), 0);
	saved[32 + 5 * 16] = 1;
	saved_seal(saved, size);
	assert_refused(ork_saved_describe(saved, size, &info, &t.error), -EBADMSG, t.error,
		       "padding");
	saved[4] = 2;
	assert_refused(ork_saved_describe(saved, size, &info, &t.error), -EBADMSG, t.error,
		       "version 2");
	free(saved);
	trial_free(&t);
}

static bool slices_are_exact(const int8_t *column, uint32_t k, uint32_t slice)
{
	int least = 0, most = 0;

	for (uint32_t i = 0; i < k; i++) {
		if (i % slice == 0)
			least = most = 0;
		least += MIN(-8 * column[i], 7 * column[i]);
		most += MAX(-8 * column[i], 7 * column[i]);
		if (least < INT16_MIN || most > INT16_MAX)
			return false;
	}
	return true;
}

static void int4_takes_the_fewest_exact_slices(void **state)
{
	struct rng rng = { 7 };
	int8_t column[6000];

	for (int i = 0; i < 2000; i++) {
		uint32_t k = rng_range(&rng, 1, sizeof(column)), fewest = howmany(k, 480);
		struct ork_weight_source source = {
			.type = ORK_I4, .k = k, .n = 1, .data = column
		};
		struct ork_weight_info info;

		/* Runs of equal values, so that what is exact depends on where slices end. */
		for (uint32_t at = 0, run; at < k; at += run) {
			run = rng_range(&rng, 1, 700);
			memset(column + at,
			       rng_range(&rng, 0, 1) * ((int)rng_range(&rng, 0, 15) - 8),
			       MIN(run, k - at));
		}
		for (uint32_t slice = 512; slice <= 2048; slice += 128)
			if (slices_are_exact(column, k, slice))
				fewest = MIN(fewest, howmany(k, slice));
		assert_int_equal(ork_source_describe(&source, &info, NULL), 0);
		assert_true(slices_are_exact(column, k, info.k_slice));
		assert_int_equal(howmany(k, info.k_slice), fewest);
	}
}

static void a_slice_that_could_overflow_is_refused(void **state)
{
	int8_t column[512];
	struct ork_weight_source source = { .type = ORK_I4, .k = 512, .n = 1, .data = column };
	struct ork_weight_info info;
	uint8_t *saved;

	memset(column, -8, sizeof(column));
	saved = save(&source, &info);
	assert_int_equal(info.k_slice, 480);
	memcpy(saved + 24, &source.k, 4);
	saved_seal(saved, info.saved_bytes);
	assert_int_equal(ork_saved_describe(saved, info.saved_bytes, &info, NULL), -EBADMSG);
	free(saved);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(version_1_is_pinned),
		cmocka_unit_test(slices_and_column_groups_are_pinned),
		cmocka_unit_test(any_strides_give_the_same_bytes),
		cmocka_unit_test(all_damage_is_refused),
		cmocka_unit_test(int4_takes_the_fewest_exact_slices),
		cmocka_unit_test(a_slice_that_could_overflow_is_refused),
	};

	return cmocka_run_group_tests_name("libork saved weights", tests, NULL, NULL);
}
