/* SPDX-License-Identifier: GPL-2.0-only */
/* A process has the vector registers already. */
#define kernel_neon_begin() ((void)0)
#define kernel_neon_end() ((void)0)
