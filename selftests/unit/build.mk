# SPDX-License-Identifier: GPL-2.0-only

PROGRAM_UNIT_TESTS := $(addprefix $(O)/selftests/unit/,checker_test program_test space_test)
UNIT_TESTS += $(PROGRAM_UNIT_TESTS)

SPACE_TEST_OBJECT := $(call objects,selftests/unit/space_test.c)
$(SPACE_TEST_OBJECT): ORK_CPPFLAGS += -Imodule -I$(O)/emulator
$(SPACE_TEST_OBJECT): | $(EMPTY_HEADERS)

$(PROGRAM_UNIT_TESTS): $(O)/selftests/unit/%: $(O)/obj/selftests/unit/%.o $(ORACLE) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lm
