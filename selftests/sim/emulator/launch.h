/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef EMULATOR_LAUNCH_H
#define EMULATOR_LAUNCH_H

/* What ork-emulate and its library tell each other. */

/* In the environment. The commands are those of /dev/ork_sim, one a line. */
#define LAUNCH_SETUP "ORK_EMULATE_SETUP"
#define LAUNCH_FAULTS "ORK_EMULATE_FAULTS"
#define LAUNCH_SPACE_MIB "ORK_EMULATE_SPACE_MIB"
#define LAUNCH_REPORT "ORK_EMULATE_REPORT"

#define LAUNCH_COUNTERS 32

/* The report file holds one of these, which every emulated process maps. */
struct launch_report {
	_Atomic unsigned int violations;
	/* Some process has no fault of the command line's left unfired. */
	_Atomic unsigned int all_fired;
	/* Processes that have armed a fault through /dev/ork_sim, and not seen it fire. */
	_Atomic int waiting;
	/* The lines of /dev/ork_sim, each summed over the processes. */
	_Atomic unsigned long long counters[LAUNCH_COUNTERS];
	_Bool wants_counters;
};

#endif /* EMULATOR_LAUNCH_H */
