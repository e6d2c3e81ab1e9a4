// SPDX-License-Identifier: MIT
/* This machine's loops of attention, against the C library in float64. */
#include <math.h>

#include "kernels/kernels.h"
#include "kernels/softmax.h"
#include "lib/harness.h"

/* The harness's checks end in an empty loop. NOLINTBEGIN(bugprone-suspicious-semicolon) */

#define COLUMNS 16384

static float scores[COLUMNS], zeros[COLUMNS], masks[COLUMNS];
static const struct ork_floats one_row = { scores, 1, COLUMNS, COLUMNS, 4 };

TEST(weights_are_rounded_powers_of_two)
{
	static uint8_t halves[2 * COLUMNS];
	struct ork_softmax_row row = { .top = 3, .scale = 0.5F };
	double bias = 0, squares = 0;

	for (size_t n = 0; n < COLUMNS; n++)
		scores[n] = 3 - 58 * (float)n / COLUMNS;
	ork_softmax_kernels()->weigh(&one_row, zeros, halves, 16, &row);
	for (size_t n = 0; n < COLUMNS; n++) {
		double error = ork_from_half(halves + 2 * n) / exp2((scores[n] - 3.0) / 2 + 15) - 1;

		ASSERT_LE(fabs(error), 0x1p-10);
		squares += error * error / COLUMNS;
		bias += error / COLUMNS;
	}
	EXPECT_LE(fabs(bias), 2e-5);
	/* Exact rounding to fp16 gives 2.1e-4. */
	EXPECT_LE(sqrt(squares), 2.2e-4);

	for (size_t n = 0; n < COLUMNS; n++)
		scores[n] = n % 2 ? -57 - (float)n * (float)n : n % 4 ? -INFINITY : NAN;
	ork_softmax_kernels()->weigh(&one_row, zeros, halves, 16, &row);
	for (size_t i = 0; i < sizeof(halves); i++)
		ASSERT_EQ(0, halves[i]);
}

TEST(capped_scores_keep_their_digits)
{
	struct ork_softmax_row row = { .scale = 2, .slope = 1 };

	for (size_t n = 0; n < COLUMNS; n++)
		scores[n] = (n % 2 ? -1.0F : 1) * exp2f(40 * (float)n / COLUMNS - 25);
	ork_softmax_kernels()->adjust(&one_row, zeros, 50, masks, &row);
	for (size_t n = 0; n < COLUMNS; n++)
		ASSERT_LE(fabs(masks[n] / (50 * tanh(scores[n] / 25.0)) - 1), 1e-6);
	EXPECT_EQ(50, row.top);
}

TEST(a_half_that_is_not_finite_is_found_anywhere)
{
	uint16_t from[64], to[64];

	for (size_t bad = 0; bad <= 64; bad++) {
		for (size_t i = 0; i < 64; i++)
			from[i] = (i % 2 ? 0x8000 : 0) | (i == bad ? 0x7c00 + i / 32
							  : i % 3  ? 0x7bff
								   : 0x7c);
		EXPECT_EQ(bad == 64, ork_softmax_kernels()->copy_halves((uint8_t *)to, 64,
									(uint8_t *)from, 64));
		EXPECT_EQ(0, memcmp(from, to, sizeof(to)));
	}
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN
