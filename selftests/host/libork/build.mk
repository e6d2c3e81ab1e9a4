# SPDX-License-Identifier: MIT

libork_tests = $(addprefix $(O)/selftests/libork-,$(1))
LIBORK_TEST_OBJECTS := $(call objects,$(wildcard selftests/host/libork/*.c))
LIBORK_FIXTURE := $(call objects,selftests/host/libork/fixture.c) $(TESTLIB) $(LIBORK)

# cmocka hands every test a state, which these have no use for.
$(LIBORK_TEST_OBJECTS): ORK_CFLAGS += -Wno-unused-parameter

$(O)/selftests/libork-%: $(O)/obj/selftests/host/libork/test_%.o $(LIBORK_FIXTURE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS) -lcmocka $(LIBORK_WRAPS)

$(O)/selftests/libork-batches: LIBORK_WRAPS := -Wl,--wrap=drmIoctl,--wrap=malloc,--wrap=calloc

$(O)/selftests/fuzz-saved: $(call objects,selftests/host/libork/fuzz_saved.c) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^ $(LIBORK_LIBS)

UNIT_TESTS += $(call libork_tests,memo saved) selftests/host/libork/small-spaces
tests: $(call libork_tests,spaces)
EMULATED_TESTS += $(call libork_tests,batches plan recovery shapes)
SOAK_TESTS += $(call libork_tests,soak)
FUZZERS += $(O)/selftests/fuzz-saved
THREADED_TESTS += $(call libork_tests,batches)
