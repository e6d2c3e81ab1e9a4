// SPDX-License-Identifier: MIT
/* Several float layers in one run: on a shared input, or on routed rows. */
#include "fixture.h"
#include "meter.h"

static void grade_three(const struct layer qkv[3])
{
	for (size_t i = 0; i < 3; i++)
		assert_true(layer_error(&qkv[i]) <= layer_tolerance[qkv[i].precision]);
}

static void a_shared_input_takes_one_submit(void **state)
{
	FOR_EACH_PRECISION(p)
	{
		struct layer qkv[] = { LAYER(p, 8, 2560, 900), LAYER(p, 8, 2560, 256, .seed = 1),
				       LAYER(p, 8, 2560, 256, .seed = 2) };
		struct ork_linear_op ops[3];

		layer_pack(qkv, 3, context);
		share_input(qkv, ops, 8);
		assert_int_equal(run_ops(ops, 3).submits, 1);
		grade_three(qkv);

		/* A warm decode step is one system call, and allocates nothing. */
		share_input(qkv, ops, 1);
		run_ops(ops, 3);
		share_input(qkv, ops, 1);
		meter_reset();
		run_ops(ops, 3);
		assert_int_equal(meter.ioctls, 1);
		assert_int_equal(meter.allocations, 0);
		grade_three(qkv);

		/* Layers that were packed together do not depend on each other. */
		layer_free(&qkv[0]);
		layer_free(&qkv[2]);
		assert_close(&qkv[1]);
		layer_free(&qkv[1]);
	}
}

/* The inputs have equal values, but only in the first run do they have one address. */
static void a_shared_input_is_packed_once(void **state)
{
	FOR_EACH_PRECISION(p)
	{
		struct layer qkv[] = { LAYER(p, 128, 2048, 64), LAYER(p, 128, 2048, 64, .seed = 1),
				       LAYER(p, 128, 2048, 64, .seed = 2) };
		struct ork_linear_op ops[3];
		uint64_t synced[2];

		layer_pack(qkv, 3, context);
		share_input(qkv, ops, 128);
		for (size_t apart = 0; apart < 2; apart++) {
			run_ops(ops, 3);
			synced[apart] = sim_stat("cache_bytes");
			run_ops(ops, 3);
			synced[apart] = sim_stat("cache_bytes") - synced[apart];
			ops[1].a = qkv[1].a;
			ops[2].a = qkv[2].a;
		}
		assert_true(synced[1] >= synced[0] + 2 * 128 * 2048);
		for (size_t i = 0; i < 3; i++)
			layer_free(&qkv[i]);
	}
}

/* Such fp16 weights lie in several buffers, which one chain must not mix. */
static void layers_packed_apart_run_together(void **state)
{
	for (uint32_t mix = 0; mix < PRECISIONS + 1; mix++) {
		struct ork_linear_op ops[3];
		struct layer qkv[3];

		for (uint32_t i = 0; i < 3; i++) {
			qkv[i] = LAYER(mix < PRECISIONS ? mix : i, 4, 1024, 1100, .seed = i);
			layer_pack(&qkv[i], 1, context);
		}
		share_input(qkv, ops, 4);
		run_ops(ops, 3);
		grade_three(qkv);
		for (size_t i = 0; i < 3; i++)
			layer_free(&qkv[i]);
	}
}

enum {
	EXPERTS = 8,
	TOKENS = 48,
	EXPERT_K = 200,
	EXPERT_N = 72
};

struct routing {
	struct ork_linear_op ops[EXPERTS];
	uint32_t a_rows[EXPERTS][TOKENS], c_rows[EXPERTS][TOKENS];
	float c[2 * TOKENS + 1][EXPERT_N];
};

/* Each token goes to two experts, and has two rows of C. The last expert gets none. */
static void route(struct routing *r, const struct layer *experts, struct rng *rng)
{
	memset(r, 0, sizeof(*r));
	for (size_t e = 0; e < EXPERTS; e++)
		r->ops[e] = (struct ork_linear_op){
			.layer = experts[e].linear,
			.a = experts[0].a,
			.c = r->c[0],
			.a_rows = r->a_rows[e],
			.c_rows = r->c_rows[e],
		};
	for (uint32_t i = 0; i < TOKENS; i++) {
		uint32_t token = i * 29 % TOKENS, first = rng_range(rng, 0, EXPERTS - 2);

		for (uint32_t pick = 0; pick < 2; pick++) {
			uint32_t e =
				(first + pick * rng_range(rng, 1, EXPERTS - 2)) % (EXPERTS - 1);

			r->a_rows[e][r->ops[e].m] = token;
			r->c_rows[e][r->ops[e].m++] = 2 * token + pick;
		}
	}
}

static void routed_rows_reach_their_experts(void **state)
{
	static struct routing r;
	struct rng rng = { 9 };

	FOR_EACH_PRECISION(p)
	{
		struct layer experts[EXPERTS];

		for (size_t e = 0; e < EXPERTS; e++)
			experts[e] = LAYER(p, TOKENS, EXPERT_K, EXPERT_N, .seed = e);
		layer_pack(experts, EXPERTS, context);
		for (size_t e = 0; e < EXPERTS; e++) {
			memmove(experts[e].a, experts[0].a, sizeof(float[TOKENS][EXPERT_K]));
			assert_close(&experts[e]);
		}
		for (int call = 0; call < 120; call++) {
			if (call == 60)
				meter_reset();
			route(&r, experts, &rng);
			run_ops(r.ops, EXPERTS);
			for (size_t e = 0; e < EXPERTS; e++)
				for (size_t i = 0; i < r.ops[e].m; i++)
					assert_memory_equal(r.c[r.c_rows[e][i]],
							    experts[e].c +
								    r.a_rows[e][i] * EXPERT_N,
							    sizeof(r.c[0]));
			assert_true(r.c[COUNT(r.c) - 1][0] == 0);
		}
		/* No two calls have the same row counts, yet the chains are soon all there. */
		assert_in_range(meter.chains_created, 0, 60 / 4);
		for (size_t e = 0; e < EXPERTS; e++)
			layer_free(&experts[e]);
	}
}

/* Two ops of one row each, within one array of four rows: every choice of rows. */
static void routed_rows_may_interleave_but_not_meet(void **state)
{
	struct layer l = LAYER(ORK_PRECISION_INT8, 4, 64, 64);

	layer_pack(&l, 1, context);
	for (uint32_t i = 0; i < 4 * 4 * 4 * 4; i++) {
		const uint32_t a[2] = { i % 4, i / 4 % 4 }, c[2] = { i / 16 % 4, i / 64 };
		bool meet = c[0] == c[1] || c[0] == a[0] || c[0] == a[1] || c[1] == a[0] ||
			    c[1] == a[1];
		struct ork_linear_op ops[2];

		memcpy(l.c, l.a, layer_c_bytes(&l));
		for (size_t j = 0; j < 2; j++)
			ops[j] = (struct ork_linear_op){ .layer = l.linear,
							 .m = 1,
							 .a = l.c,
							 .c = l.c,
							 .a_rows = &a[j],
							 .c_rows = &c[j] };
		assert_int_equal(ork_linear_run(context, ops, 2, NULL, NULL, NULL),
				 meet ? -EINVAL : 0);
	}
	layer_free(&l);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LARGE_TEST(a_shared_input_takes_one_submit),
		LARGE_TEST(a_shared_input_is_packed_once),
		LARGE_TEST(layers_packed_apart_run_together),
		LARGE_TEST(routed_rows_reach_their_experts),
		FIXTURE_TEST(routed_rows_may_interleave_but_not_meet),
	};

	return cmocka_run_group_tests_name("libork layers in one run", tests, NULL, NULL);
}
