# SPDX-License-Identifier: MIT

LIBORK_KSELFTEST_SOURCES := $(wildcard selftests/kselftest/libork/*_test.c)
LIBORK_KSELFTEST_OBJECTS := $(call objects,$(LIBORK_KSELFTEST_SOURCES))
LIBORK_KSELFTESTS := $(addprefix $(O)/selftests/,$(notdir $(LIBORK_KSELFTEST_SOURCES:.c=)))

$(LIBORK_KSELFTEST_OBJECTS): ORK_CFLAGS += $(KSELFTEST_CFLAGS)
$(LIBORK_KSELFTEST_OBJECTS): ORK_CPPFLAGS += -isystem $(KSELFTEST_INCLUDE)
$(LIBORK_KSELFTEST_OBJECTS): | $(KSELFTEST_HARNESS)

# They are built for arm64 with sanitizers too, which is slow enough without the rest of libork.
LOOPS_TEST := $(addprefix $(O)/selftests/,loops_test rows_test softmax_test)
$(LOOPS_TEST): $(call objects,$(wildcard libork/src/kernels/*.c) \
	$(addprefix selftests/lib/,gguf.c random.c reference.c))
$(filter-out $(LOOPS_TEST),$(LIBORK_KSELFTESTS)): $(TESTLIB) $(LIBORK)

$(LIBORK_KSELFTESTS): $(O)/selftests/%: $(O)/obj/selftests/kselftest/libork/%.o
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS)

SELFTESTS += $(LIBORK_KSELFTESTS)
ARM64_UNIT_TESTS += $(LOOPS_TEST)
