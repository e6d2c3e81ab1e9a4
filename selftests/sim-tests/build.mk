# SPDX-License-Identifier: GPL-2.0-only

SIM_TESTS := $(patsubst selftests/sim-tests/test_%.c,$(O)/unit/sim-%, \
	$(wildcard selftests/sim-tests/test_*.c))

$(SIM_TESTS): $(O)/unit/sim-%: $(O)/obj/selftests/sim-tests/test_%.o \
		$(call objects,selftests/sim-tests/fixture.c $(wildcard selftests/sim/*.c)) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lm

UNIT_TESTS += $(SIM_TESTS)
