# SPDX-License-Identifier: MIT

libork_tests = $(addprefix $(O)/selftests/libork-,$(1))
LIBORK_TEST_OBJECTS := $(call objects,$(wildcard selftests/host/libork/*.c))
LIBORK_FIXTURE := $(call objects,selftests/host/libork/fixture.c) $(TESTLIB) $(LIBORK)

# cmocka hands every test a state, which these have no use for.
$(LIBORK_TEST_OBJECTS): ORK_CFLAGS += -Wno-unused-parameter

$(O)/selftests/libork-%: $(O)/obj/selftests/host/libork/test_%.o $(LIBORK_FIXTURE)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS) -lcmocka $(LIBORK_WRAPS)

METERED_TESTS := $(call libork_tests,attention attention_faults batches linear memory own_b \
	sharing threads)
$(METERED_TESTS): $(call objects,selftests/host/libork/meter.c)
$(METERED_TESTS): LIBORK_WRAPS := \
	$(foreach f,drmIoctl malloc calloc aligned_alloc realloc reallocarray free,-Wl,--wrap=$(f))

$(O)/selftests/fuzz-saved: $(call objects,selftests/host/libork/fuzz_saved.c) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^ $(LIBORK_LIBS)

UNIT_TESTS += $(call libork_tests,fallback saved) selftests/host/libork/small-spaces
tests: $(call libork_tests,spaces)
EMULATED_TESTS += $(call libork_tests,batches check linear memory overlap own_b patterns plan \
	recovery saved_layers scales shapes sharing threads)
SOAK_TESTS += $(call libork_tests,soak) $(addprefix selftests/host/libork/,check-soak patterns-soak)
FUZZERS += $(O)/selftests/fuzz-saved
THREADED_TESTS += $(call libork_tests,attention_faults threads)
ARM64_TESTS += $(call libork_tests,shapes recovery batches linear own_b saved_layers scales sharing)
EMULATED_TESTS += $(call libork_tests,attention attention_faults fusion)
ARM64_TESTS += $(call libork_tests,attention attention_faults fusion)
