# SPDX-License-Identifier: MIT

COMPAT_TESTS := $(patsubst %.c,$(O)/%,$(wildcard selftests/compat/test_*.c))
COMPAT_TEST_OBJECTS := $(call objects,$(wildcard selftests/compat/*.c))

$(COMPAT_TEST_OBJECTS): ORK_CPPFLAGS += -Ilibork/compat \
	-DSAMPLES='"$(CURDIR)/selftests/compat/samples"'
$(COMPAT_TEST_OBJECTS): ORK_CFLAGS += -Wno-unused-parameter

# Linked as an application is, with the shared library.
$(COMPAT_TESTS): $(O)/%: $(O)/obj/%.o $(call objects,selftests/compat/harness.c) $(TESTLIB) \
		$(O)/libork_npu.so
	@mkdir -p $(@D)
	$(LINK) $(filter-out %.so,$^) -L$(O) -Wl,-rpath,'$$ORIGIN/../..' -lork_npu -lcmocka -lm

EMULATED_TESTS += $(COMPAT_TESTS)
UNIT_TESTS += selftests/compat/interface.sh selftests/compat/examples.sh
