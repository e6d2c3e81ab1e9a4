// SPDX-License-Identifier: MIT
#include "lib/text.h"
#include "harness.h"

typedef ork_w *loader(ork_npu *ctx, int k, int n, const void *blob, size_t size);

static const struct format {
	loader *loaders[3];
	size_t (*dump_cpu)(ork_npu *ctx, int k, int n, const int8_t *b, void *out, size_t cap);
	const char *sample;
	int sample_n;
} formats[TYPES] = {
	[I8] = {
		.loaders = { ork_i8_mm_load, ork_i8_mm_load_import },
		.dump_cpu = ork_i8_w_dump_cpu,
		.sample = SAMPLES "/int8.hex",
		.sample_n = 33,
	},
	[I4] = {
		.loaders = { ork_i4_mm_load, ork_i4_mm_load_import, ork_i4_mm_load_arena },
		.dump_cpu = ork_i4_w_dump_cpu,
		.sample = SAMPLES "/int4.hex",
		.sample_n = 65,
	},
	[F16] = {
		.loaders = { ork_f16_mm_load, ork_f16_mm_load_import },
		.sample = SAMPLES "/fp16.hex",
		.sample_n = 17,
	},
};

static void check_dump(const ork_w *w, const void *blob, size_t size)
{
	size_t dumped_size;
	const uint8_t *dumped = dump(w, &dumped_size);

	assert_int_equal(dumped_size, size);
	assert_memory_equal(dumped, blob, size);
}

static void a_reload_gives_the_same_bits(void **state)
{
	for (enum type type = 0; type < TYPES; type++) {
		struct problem p = packed(type, 6, 2600, 72), again = p;
		size_t size;
		uint8_t *blob = dump(p.w, &size), *unaligned = scratch(size + 1, 1);

		assert_int_equal(run(ctx, &p), 0);
		again.c = scratch(6 * 72, 4);
		for (int i = 0; i < 3 && formats[type].loaders[i]; i++) {
			memcpy(unaligned + 1, blob, size);
			again.w = formats[type].loaders[i](ctx, p.k, p.n, unaligned + 1, size);
			memset(unaligned, 0, size + 1);
			assert_int_equal(run(ctx, &again), 0);
			assert_memory_equal(again.c, p.c, 6 * 72 * 4);
			grade(&again);
			check_dump(again.w, blob, size);
		}
		refuses(ork_w_dump(p.w, blob, size - 1), 0, "ork_w_dump: ");
	}
}

static void packs_can_be_built_with_no_device(void **state)
{
	ork_npu *offline = ork_npu_init_offline("rk3588");

	assert_string_equal(ork_npu_soc(offline), "rk3588");
	assert_int_equal(ork_npu_cores(offline), 3);
	assert_int_equal(ork_npu_busy(offline), 0);
	for (enum type type = 0; type < TYPES; type++) {
		const struct format *format = &formats[type];
		struct problem p = packed(type, 2, 1100, 70);
		size_t size;
		uint8_t *blob = dump(p.w, &size), *direct = scratch(size, 1);

		assert_null(ork_w_codes(p.w));
		check_dump(pack(offline, &p), blob, size);
		p.w = format->loaders[0](offline, p.k, p.n, blob, size);
		check_dump(p.w, blob, size);
		refuses(run(offline, &p), -3, "an offline context cannot run");
		assert_true(poisoned(&p));
		if (!format->dump_cpu)
			continue;
		assert_memory_equal(ork_w_codes(p.w), p.b, (size_t)p.k * p.n);
		assert_int_equal(format->dump_cpu(offline, p.k, p.n, p.b, NULL, 0), size);
		assert_int_equal(format->dump_cpu(offline, p.k, p.n, p.b, direct, size), size);
		assert_memory_equal(direct, blob, size);
	}
	ork_npu_free(offline);
	refuses(ork_npu_init_offline("rk3576"), 0, "the SoC is 'rk3576'");
	refuses(ork_npu_init_offline(NULL), 0, "the SoC is ''");
}

static void check_refusals(ork_npu *context, enum type type)
{
	loader *load = formats[type].loaders[0];
	struct problem p = packed(type, 1, 64, 128);
	size_t size, header = ork_pack_hdr_bytes();
	uint8_t *blob = dump(p.w, &size), *longer = scratch(size + 1, 1);

	for (size_t bit = 0; bit < 8 * size; bit += bit < 8 * header ? 1 : 1001) {
		blob[bit / 8] ^= 1 << bit % 8;
		refuses(load(context, 64, 128, blob, size), 0, "_mm_load: ");
		blob[bit / 8] ^= 1 << bit % 8;
	}
	refuses(load(context, 64, 128, blob, size - 1), 0, "_mm_load: ");
	refuses(load(context, 64, 128, blob, 0), 0, "_mm_load: ");
	refuses(load(context, 64, 128, memcpy(longer, blob, size), size + 1), 0, "_mm_load: ");
	refuses(load(context, 64, 128, blob + header, size - header), 0, "_mm_load: ");
	refuses(load(context, 64, 128, NULL, size), 0, "the blob is NULL");
	refuses(load(context, 128, 64, blob, size), 0, " 64x128, not ");
	refuses(formats[(type + 1) % TYPES].loaders[0](context, 64, 128, blob, size), 0, "holds");
	assert_non_null(load(context, 64, 128, blob, size));
}

static void damaged_and_foreign_blobs_are_refused(void **state)
{
	ork_npu *offline = ork_npu_init_offline("rk3588");

	for (enum type type = 0; type < TYPES; type++) {
		check_refusals(ctx, type);
		check_refusals(offline, type);
	}
	ork_npu_free(offline);
}

/* A line of licence, then two hexadecimal digits a byte. */
static uint8_t *read_sample(const char *path, size_t *size)
{
	char *text = text_read(path, size), *at, *end;
	uint8_t *blob;

	MUST(text);
	blob = scratch(*size, 1);
	*size = 0;
	for (at = strchr(text, '\n'); at[1]; at = end) {
		blob[(*size)++] = strtoul(at, &end, 16);
		MUST(end > at);
	}
	free(text);
	return blob;
}

/*
 * Applications keep packs, so these must never change. The samples span two
 * blocks each way. selftests/release/test-stored has weights of several slices.
 */
static void stored_packs_still_load(void **state)
{
	assert_int_equal(ork_pack_format_version(), 0x10001);
	for (enum type type = 0; type < TYPES; type++) {
		const struct format *format = &formats[type];
		struct problem p = packed(type, 3, 33, format->sample_n);
		size_t size;
		uint8_t *blob = read_sample(format->sample, &size);

		check_dump(p.w, blob, size);
		p.w = format->loaders[0](ctx, p.k, p.n, blob, size);
		run_and_grade(ctx, &p);
		/* The next sample's values come after these. */
		draw(type, 1, 12000, 70);
	}
}

/* Written out from the layout: two columns of eight weights, which use every nibble. */
static void stored_compact_packs_still_load(void **state)
{
	static const struct {
		uint32_t words[5];
		float scales[2];
		uint32_t nibbles[2];
	} samples[] = {
		{ { 0x4f344e31, 0x00010001, 8, 2, 0 }, { 0.5F, 3 }, { 0x76543210, 0xfedcba98 } },
		{ { 0x4f344e31, 0x80010001, 8, 2, 1 }, { 0.5F, 3 }, { 0x76543210, 0xfedcba98 } },
	};
	static int8_t codes[][8 * 2] = {
		{ 0, -8, 1, -7, 2, -6, 3, -5, 4, -4, 5, -3, 6, -2, 7, -1 },
		{ -127, 10, -88, 20, -67, 31, -50, 43, -36, 56, -23, 71, -12, 92, 0, 127 },
	};

	for (int kind = 0; kind < 2; kind++) {
		struct problem p = draw(I8, 16, 8, 2);
		uint8_t blob[20 + 4 * 2 + 8 * 2 / 2];

		p.b = codes[kind];
		p.w = ork_i4a8_mm_load(ctx, 8, 2, &samples[kind], sizeof(blob));
		run_and_grade(ctx, &p);
		assert_memory_equal(ork_w_bscale(p.w), samples[kind].scales, 2 * sizeof(float));
		assert_int_equal(ork_i4a8_w_dump(p.w, blob, sizeof(blob)), sizeof(blob));
		assert_memory_equal(blob, &samples[kind], sizeof(blob));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_reload_gives_the_same_bits),
		TEST(packs_can_be_built_with_no_device),
		TEST(damaged_and_foreign_blobs_are_refused),
		TEST(stored_packs_still_load),
		TEST(stored_compact_packs_still_load),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
