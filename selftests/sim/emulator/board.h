/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef EMULATOR_BOARD_H
#define EMULATOR_BOARD_H

/* The process's simulated board, with the module loaded on it. */

struct ork_dev;
struct sim;

/* Both switch it on at first use. */
struct sim *board_sim(void);
struct ork_dev *board_device(void);

/* Arms the command line's faults, once. */
void board_arm_faults(void);
/* Tells ork-emulate what has become of the faults, and the counters if it wants them. */
void board_report(void);
/* For a child of fork(): its next use switches on another board. */
void board_forget(void);

#endif /* EMULATOR_BOARD_H */
