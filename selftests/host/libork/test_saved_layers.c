// SPDX-License-Identifier: MIT
/* The saved formats that hold a float layer. */
#include <math.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "fixture.h"
#include "lib/reference.h"

static uint8_t *save(const struct ork_linear *linear, size_t *size)
{
	struct ork_linear_info info;
	uint8_t *saved;

	ork_linear_describe(linear, &info);
	*size = info.saved_bytes;
	saved = must_alloc(*size, 1);
	assert_int_equal(ork_linear_save(linear, saved, *size - 1, NULL), -ENOBUFS);
	assert_int_equal(ork_linear_save(linear, saved, *size, NULL), 0);
	return saved;
}

static int load(const void *saved, size_t size, struct ork_linear **linear, struct ork_error *error)
{
	return ork_linear_load(context, &saved, &size, 1, linear, error);
}

static void saved_layers_come_back_the_same(void **state)
{
	FOR_EACH_PRECISION(p)
	{
		uint32_t group = p == ORK_PRECISION_INT4 ? 160 : 0;
		struct layer qkv[] = { LAYER(p, 4, 2100, 600), LAYER(p, 4, 2100, 130),
				       LAYER(p, 4, 2100, 130, .group = group, .seed = 1) };
		struct ork_linear_op ops[3];
		struct ork_linear *loaded[3];
		size_t sizes[3], size;
		uint8_t *saved[3];
		float *want[3];

		for (size_t i = 0; i < 3; i++) {
			layer_fill(&qkv[i]);
			layer_make_loud(&qkv[i], 1000);
		}
		layer_pack(qkv, 3, context);
		share_input(qkv, ops, 4);
		run_ops(ops, 3);
		for (size_t i = 0; i < 3; i++) {
			want[i] = copy_of(qkv[i].c, layer_c_bytes(&qkv[i]));
			saved[i] = save(qkv[i].linear, &sizes[i]);
			assert_memory_equal(saved[i], "ORKW\3\0\0\0", 8);
		}
		reopen(NULL);
		assert_int_equal(
			ork_linear_load(context, (const void **)saved, sizes, 3, loaded, NULL), 0);
		for (size_t i = 0; i < 3; i++)
			qkv[i].linear = loaded[i];
		share_input(qkv, ops, 4);
		assert_in_range(run_ops(ops, 3).submits, 1, 1);
		for (size_t i = 0; i < 3; i++) {
			uint8_t *again = save(loaded[i], &size);

			assert_true(size == sizes[i] && !memcmp(again, saved[i], size));
			assert_true(!memcmp(qkv[i].c, want[i], layer_c_bytes(&qkv[i])));
			free(again);
			free(saved[i]);
			free(want[i]);
			layer_free(&qkv[i]);
		}
	}
}

/* Weight @k of a column whose stored values are @stored, in blocks of 256, 128 and 64. */
static double unrotated(const double *stored, uint32_t k)
{
	static const uint64_t signs[] = { 0x243f6a8885a308d3, 0x13198a2e03707344,
					  0xa4093822299f31d0, 0x082efa98ec4e6c89 };
	uint32_t size = k < 256 ? 256 : k < 384 ? 128 : 64, i = k % size;
	double sum = 0;

	for (uint32_t j = 0; j < size; j++)
		sum += (__builtin_parity(i & j) ? -1 : 1) * stored[k - i + j];
	return (signs[i / 64] >> i % 64 & 1 ? -sum : sum) / sqrt(size);
}

static int seal_and_load(uint8_t *saved, size_t size, struct ork_linear **layer)
{
	uint64_t checksum = XXH3_64bits(saved, size - 8);

	memcpy(saved + size - 8, &checksum, 8);
	return load(saved, size, layer, NULL);
}

/* Spelt out from its specification. Every later release must load these. */
static void versions_2_and_3_are_pinned(void **state)
{
	enum {
		K = 440,
		PADDED = 448,
		N = 3
	};
	static const struct {
		uint32_t version, type, flags, bits, columns;
	} samples[] = { { 2, ORK_F16, 1, 16, 16 }, { 2, ORK_I8, 3, 8, 32 }, { 2, ORK_I4, 3, 4, 64 },
			{ 3, ORK_F16, 1, 16, 16 }, { 3, ORK_I8, 3, 8, 32 }, { 3, ORK_I8, 7, 8, 32 },
			{ 3, ORK_I4, 7, 4, 64 },   { 3, ORK_I4, 15, 4, 64 } };
	static const float scales[N] = { 1, 0.5F, 4 };

	for (size_t s = 0; s < COUNT(samples); s++) {
		const uint32_t bits = samples[s].bits;
		const uint32_t header[] = {
			0x574b524f, samples[s].version, samples[s].type, K, N, 0,
			PADDED,	    samples[s].flags
		};
		float inputs[K];
		uint8_t saved[32 + PADDED * 32 + sizeof(scales) + sizeof(inputs) + 8] = { 0 };
		size_t size = sizeof(saved) - (samples[s].flags & 4 ? 0 : sizeof(inputs));
		double stored[N][PADDED];
		struct ork_linear *layer;
		float weights[N][K];

		memcpy(saved, header, sizeof(header));
		for (size_t at = 0; at < (size_t)N * PADDED; at++) {
			size_t n = at / PADDED, k = at % PADDED;
			size_t place = k / 32 * 32 * samples[s].columns + n * 32 + k % 32;
			int value = bits == 16 && k >= K ? 0 : (int)(at * at % 251 % 16) - 8;
			uint16_t half = ref_float_to_f16((float)value);

			stored[n][k] = value + (samples[s].flags & 8 ? 0.5 : 0);
			if (bits == 16)
				memcpy(saved + 32 + 2 * place, &half, 2);
			else
				saved[32 + place * bits / 8] |=
					(uint8_t)((value & ((1 << bits) - 1)) << place * bits % 8);
		}
		for (size_t k = 0; k < K; k++)
			inputs[k] = samples[s].flags & 4 ? 1 / (float)(1 + k % 7) : 1;
		memcpy(saved + 32 + (size_t)PADDED * 32, scales, sizeof(scales));
		memcpy(saved + 32 + (size_t)PADDED * 32 + sizeof(scales), inputs, sizeof(inputs));

		assert_int_equal(seal_and_load(saved, size, &layer), 0);
		assert_int_equal(ork_linear_unpack(layer, 0, N, weights[0], NULL), 0);
		for (uint32_t n = 0; n < N; n++) {
			for (uint32_t k = 0; k < K; k++) {
				double value = bits == 16 ? stored[n][k] : unrotated(stored[n], k);

				assert_true(fabs(weights[n][k] - value * scales[n] * inputs[k]) <
					    1e-3);
			}
		}
		ork_linear_destroy(layer);

		/* Version 2 has no input scales, and none is 0. */
		if (!(samples[s].flags & 4))
			continue;
		saved[4] = 2;
		assert_int_equal(seal_and_load(saved, size, &layer), -EBADMSG);
		saved[4] = 3;
		memset(saved + size - 12, 0, 4);
		assert_int_equal(seal_and_load(saved, size, &layer), -EBADMSG);
	}
}

static void damaged_layers_are_refused(void **state)
{
	/* These three bits cancel in version 1's checksum. */
	static const uint8_t pattern[16] = { [7] = 0x80, [11] = 0x80, [15] = 0x80 };

	FOR_EACH_PRECISION(p)
	{
		struct layer l = LAYER(p, 1, 40, 5);
		struct ork_linear *linear;
		uint8_t *saved;
		size_t size;

		layer_pack(&l, 1, context);
		saved = save(l.linear, &size);
		for (size_t at = 0; at < size; at++) {
			uint8_t *copy = copy_of(saved, size), *cut = copy_of(saved, at);

			assert_int_equal(load(cut, at, &linear, NULL), -EBADMSG);
			copy[at] ^= 1 << at % 8;
			assert_int_equal(load(copy, size, &linear, NULL), -EBADMSG);
			copy[at] = saved[at];
			for (size_t i = 0; i < sizeof(pattern); i++)
				copy[(at + i) % size] ^= pattern[i];
			assert_int_equal(load(copy, size, &linear, NULL), -EBADMSG);
			free(copy);
			free(cut);
		}
		free(saved);
		layer_free(&l);
	}
}

/* Either would multiply by something other than what its caller expects. */
static void layers_and_weights_do_not_load_as_each_other(void **state)
{
	struct trial t = TRIAL(ORK_I8, 1, 64, 32, .flags = ORK_OP_SCALED);
	struct layer l = LAYER(ORK_PRECISION_INT8, 1, 64, 32);
	struct ork_weight_info info;
	struct ork_weight *weight;
	struct ork_linear *linear;
	uint8_t *saved;
	size_t size;

	layer_pack(&l, 1, context);
	saved = save(l.linear, &size);
	assert_refused(ork_weight_load(context, saved, size, &weight, &t.error), -EBADMSG, t.error,
		       "version 3");
	free(saved);

	trial_pack(&t, context);
	ork_weight_describe(t.weight, &info);
	saved = must_alloc(info.saved_bytes, 1);
	assert_int_equal(ork_weight_save(t.weight, saved, info.saved_bytes, NULL), 0);
	assert_memory_equal(saved, "ORKW\1\0\0\0", 8);
	assert_refused(load(saved, info.saved_bytes, &linear, &l.error), -EBADMSG, l.error,
		       "version 1");
	free(saved);
	trial_free(&t);
	layer_free(&l);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(saved_layers_come_back_the_same),
		FIXTURE_TEST(versions_2_and_3_are_pinned),
		FIXTURE_TEST(damaged_layers_are_refused),
		FIXTURE_TEST(layers_and_weights_do_not_load_as_each_other),
	};

	return cmocka_run_group_tests_name("libork saved layers", tests, NULL, NULL);
}
