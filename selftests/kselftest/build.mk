# SPDX-License-Identifier: MIT

KSELFTEST_SOURCES := $(wildcard selftests/kselftest/*_test.c)
KSELFTESTS := $(patsubst selftests/kselftest/%.c,$(O)/selftests/%,$(KSELFTEST_SOURCES))
SELFTESTS += $(KSELFTESTS)
SMALL_SPACE_TESTS += $(O)/selftests/eviction_test

# The harness's macros expand in our files, and were not written for these warnings.
KSELFTEST_CFLAGS := -Wno-missing-prototypes -Wno-sign-compare -Wno-unused-parameter
$(call objects,$(KSELFTEST_SOURCES)): ORK_CFLAGS += $(KSELFTEST_CFLAGS)
$(call objects,$(KSELFTEST_SOURCES)): ORK_CPPFLAGS += -isystem $(KSELFTEST_INCLUDE)
$(call objects,$(KSELFTEST_SOURCES)): | $(KSELFTEST_HARNESS)

$(KSELFTESTS): $(O)/selftests/%: $(O)/obj/selftests/kselftest/%.o \
		$(call objects,selftests/kselftest/dut.c) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lm
