# SPDX-License-Identifier: GPL-2.0-only

# The module's checker beside the simulator's model.
ORACLE := $(O)/liboracle.a

$(ORACLE): $(call objects,selftests/host/module/oracle.c module/ork_check.c) $(SIM_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(O)/fuzz-checker: $(call objects,selftests/host/module/checker_fuzz.c) $(ORACLE) $(TESTLIB)
	$(LINK) -fsanitize=fuzzer $^ -lm

FUZZERS += $(O)/fuzz-checker

PROGRAM_UNIT_TESTS := $(patsubst %.c,$(O)/%,$(wildcard selftests/host/module/*_test.c))
PROGRAM_UNIT_TESTS += $(O)/selftests/host/module/space_64k_test
UNIT_TESTS += $(PROGRAM_UNIT_TESTS)

SPACE_TEST_OBJECTS := $(call objects,$(addprefix selftests/host/module/,space_test.c space_64k_test.c))
$(SPACE_TEST_OBJECTS): ORK_CPPFLAGS += -Imodule -I$(O)/emulator
$(SPACE_TEST_OBJECTS): | $(EMPTY_HEADERS)

$(lastword $(SPACE_TEST_OBJECTS)): selftests/host/module/space_test.c
	@mkdir -p $(@D)
	$(COMPILE) -DPAGE_SIZE=65536UL

$(PROGRAM_UNIT_TESTS): $(O)/selftests/host/module/%: $(O)/obj/selftests/host/module/%.o \
		$(ORACLE) $(TESTLIB) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS) -lcmocka
