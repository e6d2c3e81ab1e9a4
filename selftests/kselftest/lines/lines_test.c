// SPDX-License-Identifier: GPL-2.0-only
/* The module's seeding and scanning loops, with their NEON parts on arm64. */
#include <stdint.h>
#include <sys/param.h>

#include "lib/harness.h"
#include "lib/random.h"

typedef int16_t s16;
typedef uint64_t u64;

#include "ork_lines.h"

#define LINE_WORDS (ORK_LINE_BYTES / sizeof(u64))
#define LINES 27
#define WORDS (LINES * LINE_WORDS)

TEST(seeding_fills_exactly_its_lines)
{
	for (size_t lines = 0; lines < LINES - 1; lines++) {
		u64 words[WORDS] = { 0 }, seed = ork_seed_from(0x0123456789abcdefULL * lines);

		ork_lines_seed(words + LINE_WORDS, lines * ORK_LINE_BYTES, seed);
		for (size_t i = 0; i < WORDS; i++)
			ASSERT_EQ(i >= LINE_WORDS && i / LINE_WORDS <= lines ? seed : 0, words[i]);
	}
}

/* Results that are small, of any size, and one bit away from the seed. */
static u64 result(struct rng *rng, int kind, u64 seed)
{
	if (kind == 0)
		return (u64)((int64_t)rng_next(rng) >> 4);
	return kind == 1 ? rng_next(rng) : seed ^ 1ULL << rng_range(rng, 0, 63);
}

TEST(a_scan_stops_at_the_line_of_any_seeded_word)
{
	struct rng rng = { 1 };
	u64 words[WORDS];

	for (int round = 0; round < 60; round++) {
		u64 random = rng_next(&rng), seed = round % 2 ? random : ork_seed_from(random);
		size_t lines = rng_range(&rng, 1, LINES), bytes = lines * ORK_LINE_BYTES;

		for (size_t i = 0; i < WORDS; i++)
			words[i] = result(&rng, round % 3, seed);
		for (size_t hole = 0; hole < WORDS; hole++) {
			size_t before = hole / LINE_WORDS * ORK_LINE_BYTES, landed;
			u64 kept = words[hole];

			words[hole] = seed;
			landed = ork_lines_landed(words, bytes, seed);
			words[hole] = kept;
			ASSERT_EQ(MIN(before, bytes), landed)
			TH_LOG("round %d, word %zu", round, hole);
		}
		ASSERT_EQ(bytes, ork_lines_landed(words, bytes, seed));
	}
}

TEST_HARNESS_MAIN
