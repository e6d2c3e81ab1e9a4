// SPDX-License-Identifier: MIT
/* The device memory that weights take, and give back. */
#include "fixture.h"
#include "meter.h"

static int never_read(void *user, uint32_t first, uint32_t count, float *rows)
{
	(*(uint32_t *)user)++;
	*rows = 0;
	return -EIO;
}

/* One layer of 128 GiB, or as much in many. The data of the weight cannot be read. */
static void too_much_is_refused_before_anything_is_done(void **state)
{
	struct ork_linear_source sources[256];
	struct ork_linear *layers[COUNT(sources)];
	struct ork_weight *weight;
	struct ork_error error;
	uint32_t reads = 0;

	meter_reset();
	for (uint32_t i = 0; i < 2 * PRECISIONS; i++) {
		uint32_t count = i % 2 ? COUNT(sources) : 1;
		const struct ork_weight_source huge = { i / 2, 1 << 18, 1 << 20,
							.data = (void *)8 };

		for (size_t j = 0; j < count; j++)
			sources[j] =
				(struct ork_linear_source){ i / 2, 1 << 17, (1 << 20) / count,
							    .read = never_read, .user = &reads };
		assert_refused(ork_linear_pack(context, sources, count, NULL, layers, &error),
			       -ENOSPC, error, "no room");
		assert_int_equal(ork_weight_pack(context, &huge, &weight, NULL), -ENOSPC);
	}
	assert_int_equal(reads + meter.buffers_created, 0);
	assert_in_range(meter.most_heap_bytes, 0, MIB);
}

static void the_room_of_destroyed_neighbours_is_used_again(void **state)
{
	for (uint32_t kept = 0; kept < 16; kept += 5) {
		struct layer layers[16], others[3];

		for (uint32_t i = 0; i < COUNT(layers); i++)
			layers[i] = LAYER(ORK_PRECISION_INT8, 2, 256, 384, .seed = i);
		layer_pack(layers, COUNT(layers), context);
		for (uint32_t i = 0; i < COUNT(layers); i++)
			if (i != kept)
				layer_free(&layers[i]);

		/* Of other sizes, each of which needs five of the old ones' places. */
		meter_reset();
		for (uint32_t i = 0; i < COUNT(others); i++) {
			others[i] = LAYER(ORK_PRECISION_INT8, 2, 256, 5 * 384, .seed = i);
			layer_pack(&others[i], 1, context);
		}
		assert_int_equal(meter.buffers_created, 0);
		assert_close(&layers[kept]);
		layer_free(&layers[kept]);
		for (size_t i = 0; i < COUNT(others); i++) {
			assert_close(&others[i]);
			layer_free(&others[i]);
		}
	}
}

/* A weight that shared a byte with another would give a wrong result. */
static void weights_come_and_go_at_random(void **state)
{
	struct trial trials[40] = { 0 };
	struct rng rng = { 7 };

	for (uint32_t i = 0; i < 1500; i++) {
		struct trial *t = &trials[rng_range(&rng, 0, COUNT(trials) - 1)];

		if (t->weight) {
			assert_exact(t);
			trial_free(t);
			t->weight = NULL;
		} else {
			*t = TRIAL(i % 3, 1, log_uniform(&rng, 9), log_uniform(&rng, 9), .seed = i);
			trial_pack(t, context);
		}
	}
	for (struct trial *t = trials; t < trials + COUNT(trials); t++)
		if (t->weight)
			trial_free(t);
	assert_in_range(query().space_used[0], 0, MIB);
}

/* Whatever their sizes are. */
static void many_weights_take_few_buffers(void **state)
{
	static const int8_t zeros[32 * 32];
	struct ork_weight_source source = { .data = zeros, .k_stride = 0, .n_stride = 1, .n = 32 };
	struct ork_weight *weight;
	uint64_t bytes = 0;

	meter_reset();
	for (uint32_t i = 0; i < 2000; i++) {
		source.k = 32 * (1 + i * 7 % 100);
		assert_int_equal(ork_weight_pack(context, &source, &weight, NULL), 0);
		bytes += (uint64_t)source.k * source.n;
	}
	assert_in_range(meter.buffers_created, 1, 50);
	assert_in_range(query().space_used[0], bytes, bytes + bytes / 4);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		FIXTURE_TEST(too_much_is_refused_before_anything_is_done),
		FIXTURE_TEST(the_room_of_destroyed_neighbours_is_used_again),
		FIXTURE_TEST(weights_come_and_go_at_random),
		LARGE_TEST(many_weights_take_few_buffers),
	};

	return cmocka_run_group_tests_name("libork memory", tests, NULL, NULL);
}
