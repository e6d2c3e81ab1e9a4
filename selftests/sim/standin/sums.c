// SPDX-License-Identifier: GPL-2.0-only
/* The inner loops for the kernel and all else in the VM, in the shapes that QEMU runs fastest. */
#include "../model.h"

#define HIGH_NIBBLES 0xf0f0f0f0f0f0f0f0ULL

size_t sim_wide_bytes(enum sim_type type, u32 elements)
{
	return elements * (type == SIM_FP16 ? sizeof(s64) : sizeof(s8));
}

static bool widen_fp16(s64 *to, const u16 *from, u32 count)
{
	bool finite = true;

	for (; count; count--, from++) {
		finite &= (*from & 0x7c00) != 0x7c00;
		*to++ = sim_fp16_to_fixed(*from);
	}
	return finite;
}

bool sim_widen(enum sim_type type, void *wide, const u8 *from, u32 count, u32 atoms, u64 step)
{
	bool finite = true;
	u64 *to = wide;
	u32 i;

	for (; count; count--, from += step) {
		const u64 *words = (const u64 *)from;

		if (type == SIM_FP16) {
			finite &= widen_fp16((s64 *)to, (const u16 *)from, atoms * 8);
			to += atoms * 8;
			continue;
		}
		for (i = 0; i < 2 * atoms; i++) {
			/* An int4 becomes an int8 of 16 times its value. */
			if (type == SIM_INT4)
				*to++ = words[i] << 4 & HIGH_NIBBLES;
			*to++ = type == SIM_INT4 ? words[i] & HIGH_NIBBLES : words[i];
		}
	}
	return finite;
}

/*
 * One row times four columns. kernel_neon_begin() refuses while interrupts are
 * off, as they are here; but then it is enough to put the registers back.
 */
static void four_sums(u32 *sums, const s8 *a, const s8 *b, u64 k)
{
	const s8 *b1 = b + k, *b2 = b1 + k, *b3 = b2 + k;
	u64 saved[16];

	asm volatile(".arch armv8.2-a+dotprod\n"
		     "st1 {v0.16b-v3.16b}, [%[low]]\n"
		     "st1 {v4.16b-v7.16b}, [%[high]]\n"
		     ".irp sum, v0, v1, v2, v3\n"
		     "movi \\sum\\().4s, #0\n"
		     ".endr\n"
		     "1: ldp q4, q5, [%[a]], #32\n"
		     "ldp q6, q7, [%[b]], #32\n"
		     "sdot v0.4s, v4.16b, v6.16b\n"
		     "sdot v0.4s, v5.16b, v7.16b\n"
		     "ldp q6, q7, [%[b1]], #32\n"
		     "sdot v1.4s, v4.16b, v6.16b\n"
		     "sdot v1.4s, v5.16b, v7.16b\n"
		     "ldp q6, q7, [%[b2]], #32\n"
		     "sdot v2.4s, v4.16b, v6.16b\n"
		     "sdot v2.4s, v5.16b, v7.16b\n"
		     "ldp q6, q7, [%[b3]], #32\n"
		     "sdot v3.4s, v4.16b, v6.16b\n"
		     "sdot v3.4s, v5.16b, v7.16b\n"
		     "sub %[k], %[k], #32\n"
		     "cbnz %[k], 1b\n"
		     "addp v0.4s, v0.4s, v1.4s\n"
		     "addp v2.4s, v2.4s, v3.4s\n"
		     "addp v0.4s, v0.4s, v2.4s\n"
		     "str q0, [%[sums]]\n"
		     "ld1 {v0.16b-v3.16b}, [%[low]]\n"
		     "ld1 {v4.16b-v7.16b}, [%[high]]\n"
		     : [a] "+&r" (a), [b] "+&r" (b), [b1] "+&r" (b1), [b2] "+&r" (b2),
		       [b3] "+&r" (b3), [k] "+&r" (k)
		     : [sums] "r" (sums), [low] "r" (saved), [high] "r" (saved + 8)
		     : "memory");
}

void sim_sums(const struct sim_program *p, u32 *sums, const void *row, const void *columns,
	      bool finite)
{
	size_t wide = sim_wide_bytes(p->type, p->k);
	u32 c;

	if (p->type == SIM_FP16) {
		for (c = 0; c < p->group; c++, columns += wide)
			sums[c] = (finite ? 0 : sim_fp16_dot_special(row, columns, p->k)) ?:
				  sim_fp16_dot_finite(row, columns, p->k);
		return;
	}
	for (c = 0; c < p->group; c += 4)
		four_sums(sums + c, row, columns + c * wide, p->k);
	for (c = 0; p->type == SIM_INT4 && c < p->group; c++)
		sums[c] = (s32)sums[c] >> 8;
}
