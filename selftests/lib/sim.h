/* SPDX-License-Identifier: MIT */
/* The simulator's control file, /dev/ork_sim, which a board does not have. */
#ifndef SELFTESTS_SIM_H
#define SELFTESTS_SIM_H

#include <stdbool.h>
#include <stdint.h>

bool sim_present(void);
/* Present, and in ork-emulate: there is no kernel, and each process has its own device. */
bool sim_emulated(void);
/* For instance sim_command("fault drop task=%u", 2). A refused command aborts the test. */
void sim_command(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* For instance sim_stat("kicks"). An unknown name aborts the test. */
uint64_t sim_stat(const char *name);

#endif /* SELFTESTS_SIM_H */
