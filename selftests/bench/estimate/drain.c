// SPDX-License-Identifier: GPL-2.0-only
/* The module's drain, with its inline loops replaced by twins that are charged for. */
#include "sim/emulator/kernel.h"

#include "bench/machine.h"
#include "ork_lines.h"

#define ork_lines_seed machine_seed
#define ork_lines_landed machine_landed

#include "ork_drain.c" /* NOLINT(bugprone-suspicious-include) */
