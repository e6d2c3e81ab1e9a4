# SPDX-License-Identifier: GPL-2.0-only

PROGRAM_UNIT_TESTS := $(addprefix $(O)/selftests/unit/,checker_test program_test)
UNIT_TESTS += $(PROGRAM_UNIT_TESTS)

$(PROGRAM_UNIT_TESTS): $(O)/selftests/unit/%: $(O)/obj/selftests/unit/%.o $(ORACLE) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lm
