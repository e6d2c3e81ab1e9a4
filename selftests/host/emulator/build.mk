# SPDX-License-Identifier: MIT

EMULATOR_TEST := $(O)/selftests/emulator-threads

$(call objects,selftests/host/emulator/test_threads.c): ORK_CFLAGS += -Wno-unused-parameter

$(EMULATOR_TEST): $(call objects,selftests/host/emulator/test_threads.c) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lcmocka -lm

$(O)/selftests/misbehave: $(call objects,selftests/host/emulator/misbehave.c) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lm

TEST_PROGRAMS += $(O)/selftests/misbehave
EMULATED_TESTS += $(EMULATOR_TEST)
THREADED_TESTS += $(EMULATOR_TEST)
UNIT_TESTS += selftests/host/emulator/launcher.sh
