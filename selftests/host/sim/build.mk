# SPDX-License-Identifier: GPL-2.0-only

SIM_TESTS := $(patsubst selftests/host/sim/test_%.c,$(O)/unit/sim-%, \
	$(wildcard selftests/host/sim/test_*.c))

$(SIM_TESTS): $(O)/unit/sim-%: $(O)/obj/selftests/host/sim/test_%.o \
		$(call objects,selftests/host/sim/fixture.c $(wildcard selftests/sim/*.c)) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lm

UNIT_TESTS += $(SIM_TESTS)
