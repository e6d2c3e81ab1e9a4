# SPDX-License-Identifier: MIT

libork_tests = $(addprefix $(O)/selftests/libork-,$(1))
LIBORK_TEST_OBJECTS := $(call objects,$(wildcard selftests/libork/*.c))
LIBORK_TRIAL := $(call objects,selftests/libork/trial.c) $(LIBORK) $(O)/libtest.a
LIBORK_FIXTURE := $(call objects,selftests/libork/fixture.c) $(LIBORK_TRIAL)

# cmocka hands every test a state, which these have no use for.
$(LIBORK_TEST_OBJECTS): ORK_CFLAGS += -Wno-unused-parameter

$(O)/selftests/libork-%: $(O)/obj/selftests/libork/test_%.o $(LIBORK_FIXTURE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS) -lcmocka $(LIBORK_WRAPS)

$(O)/selftests/libork-batches: LIBORK_WRAPS := -Wl,--wrap=drmIoctl,--wrap=malloc,--wrap=calloc

LIBORK_KSELFTESTS := $(addprefix $(O)/selftests/,loops_test matmul_test)
LIBORK_KSELFTEST_OBJECTS := $(call objects,$(wildcard selftests/libork/*_test.c))

# The harness's macros expand in our files, and were not written for these warnings.
$(LIBORK_KSELFTEST_OBJECTS): ORK_CFLAGS += -Wno-missing-prototypes -Wno-sign-compare
$(LIBORK_KSELFTEST_OBJECTS): ORK_CPPFLAGS += -isystem $(KSELFTEST_INCLUDE)
$(LIBORK_KSELFTEST_OBJECTS): | $(KSELFTEST_HARNESS)

$(LIBORK_KSELFTESTS): $(O)/selftests/%: $(O)/obj/selftests/libork/%.o $(LIBORK_TRIAL)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS)

$(O)/selftests/fuzz-saved: $(call objects,selftests/libork/fuzz_saved.c) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^ $(LIBORK_LIBS)

UNIT_TESTS += $(call libork_tests,memo saved) selftests/libork/small-spaces
tests: $(call libork_tests,spaces)
EMULATED_TESTS += $(call libork_tests,batches plan recovery shapes)
SOAK_TESTS += $(call libork_tests,soak)
SELFTESTS += $(LIBORK_KSELFTESTS)
FUZZERS += $(O)/selftests/fuzz-saved
