# SPDX-License-Identifier: GPL-2.0-only

SIM_SUMS := selftests/sim/sums.c
# Whoever links these supplies the sim_host_*() functions of sim.h.
SIM_OBJECTS := $(call objects,$(filter-out %/sums.c,$(wildcard selftests/sim/*.c)) $(SIM_SUMS))

# The sums need the vectoriser, whatever CFLAGS says.
$(call objects,selftests/sim/sums.c): override CFLAGS += -O3
