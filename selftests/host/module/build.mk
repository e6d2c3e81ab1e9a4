# SPDX-License-Identifier: GPL-2.0-only

# The module's checker beside the simulator's model.
ORACLE := $(O)/liboracle.a

$(ORACLE): $(call objects,selftests/host/module/oracle.c module/ork_check.c) $(SIM_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(O)/fuzz-checker: $(call objects,selftests/host/module/checker_fuzz.c) $(ORACLE) $(TESTLIB)
	$(LINK) -fsanitize=fuzzer $^ -lm

FUZZERS += $(O)/fuzz-checker

PROGRAM_UNIT_TESTS := $(patsubst %.c,$(O)/%,$(wildcard selftests/host/module/*_test.c))
UNIT_TESTS += $(PROGRAM_UNIT_TESTS)

SPACE_TEST_OBJECT := $(call objects,selftests/host/module/space_test.c)
$(SPACE_TEST_OBJECT): ORK_CPPFLAGS += -Imodule -I$(O)/emulator
$(SPACE_TEST_OBJECT): | $(EMPTY_HEADERS)

$(PROGRAM_UNIT_TESTS): $(O)/selftests/host/module/%: $(O)/obj/selftests/host/module/%.o \
		$(ORACLE) $(TESTLIB) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS) -lcmocka
