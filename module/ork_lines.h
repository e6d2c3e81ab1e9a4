/* SPDX-License-Identifier: GPL-2.0-only */
/* The drain's inner loops: seeding whole cache lines, and finding a seed in them. */
#ifndef ORK_LINES_H
#define ORK_LINES_H

#include <linux/types.h>

#include "ork_npu_form.h"

#ifdef CONFIG_KERNEL_MODE_NEON
#include <asm/neon.h>

/* One turn of the loops below. Less is not worth taking the vector registers for. */
#define ORK_NEON_STEP	(8 * ORK_LINE_BYTES)

/* Seeds whole steps, and returns their bytes. */
static inline size_t ork_neon_seed(void *start, size_t size, u64 seed)
{
	size -= size % ORK_NEON_STEP;
	if (!size)
		return 0;
	kernel_neon_begin();
	asm volatile(".arch_extension simd\n"
		     "	dup	v0.2d, %[seed]\n"
		     "	dup	v1.2d, %[seed]\n"
		     "	dup	v2.2d, %[seed]\n"
		     "	dup	v3.2d, %[seed]\n"
		     "1: .rept 8\n"
		     "	st1	{v0.2d-v3.2d}, [%[at]], #64\n"
		     "	.endr\n"
		     "	cmp	%[at], %[end]\n"
		     "	b.ne	1b\n"
		     : [at] "+&r" (start) : [end] "r" (start + size), [seed] "r" (seed)
		     : "cc", "memory");
	kernel_neon_end();
	return size;
}

/*
 * A word whose top 16 bits are less than the seed's is not the seed. Returns
 * the bytes of the whole steps if that goes for every word in them, or else 0.
 */
static inline size_t ork_neon_landed(const void *start, size_t size, u64 seed)
{
	int largest;

	size -= size % ORK_NEON_STEP;
	if (!size)
		return 0;
	kernel_neon_begin();
	asm volatile(".arch_extension simd\n"
		     "	movi	v4.8h, #0\n"
		     "1: .rept 8\n"
		     "	ld4	{v0.8h-v3.8h}, [%[at]], #64\n"
		     "	smax	v4.8h, v4.8h, v3.8h\n"
		     "	.endr\n"
		     "	cmp	%[at], %[end]\n"
		     "	b.ne	1b\n"
		     "	smaxv	h4, v4.8h\n"
		     "	smov	%w[largest], v4.h[0]\n"
		     : [at] "+&r" (start), [largest] "=r" (largest) : [end] "r" (start + size)
		     : "cc", "memory");
	kernel_neon_end();
	return largest < (s16)(seed >> 48) ? size : 0;
}
#else
#define ork_neon_seed(start, size, seed)	0
#define ork_neon_landed(start, size, seed)	0
#endif

/* Sixty random bits under a 7: larger, as an int16, an int32 or a float, than most results. */
static inline u64 ork_seed_from(u64 random)
{
	return 7ULL << 60 | random >> 4;
}

static inline void ork_lines_seed(void *start, size_t size, u64 seed)
{
	u64 *line = start + ork_neon_seed(start, size, seed), *end = start + size;

	/* A line at a time: arm64's memset64() stores one word a loop. */
	for (; line < end; line += 8) {
		line[0] = seed;
		line[1] = seed;
		line[2] = seed;
		line[3] = seed;
		line[4] = seed;
		line[5] = seed;
		line[6] = seed;
		line[7] = seed;
	}
}

/* Both halves, since nothing says that the NPU writes an atom in one beat. */
static inline bool ork_atom_landed(const u64 *atom, u64 seed)
{
	return atom[0] != seed && atom[1] != seed;
}

/* Returns the bytes before the first line with a hole. */
static inline size_t ork_lines_landed(const void *start, size_t size, u64 seed)
{
	const u64 *line = start + ork_neon_landed(start, size, seed), *end = start + size;

	while (line < end && ork_atom_landed(line, seed) && ork_atom_landed(line + 2, seed) &&
	       ork_atom_landed(line + 4, seed) && ork_atom_landed(line + 6, seed))
		line += 8;
	return (const void *)line - start;
}

#endif /* ORK_LINES_H */
