// SPDX-License-Identifier: MIT
/* Chooses between the portable and the NEON loops. */
#include "kernels/kernels.h"

#include <sys/auxv.h>

const struct ork_kernels *ork_kernels(void)
{
#ifdef __aarch64__
	/* Models are also packed on older arm64 machines. */
	if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP)
		return &ork_neon_kernels;
#endif
	return &ork_portable_kernels;
}
