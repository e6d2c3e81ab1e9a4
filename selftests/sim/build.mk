# SPDX-License-Identifier: GPL-2.0-only

# Whoever links these supplies the sim_host_*() functions of sim.h.
SIM_OBJECTS := $(call objects,$(wildcard selftests/sim/*.c))

# The sums need the vectoriser, whatever CFLAGS says.
$(call objects,selftests/sim/sums.c): override CFLAGS += -O3
