# SPDX-License-Identifier: MIT

COMPAT_TESTS := $(patsubst %.c,$(O)/%,$(wildcard selftests/host/compat/test_*.c))
COMPAT_TEST_OBJECTS := $(call objects,$(wildcard selftests/host/compat/*.c))
COMPAT_SAMPLES := selftests/host/compat/samples

$(COMPAT_TEST_OBJECTS): ORK_CPPFLAGS += -Ilibork/compat -DSAMPLES='"$(COMPAT_SAMPLES)"'
$(COMPAT_TEST_OBJECTS): ORK_CFLAGS += -Wno-unused-parameter

# Linked as an application is, with the shared library.
$(COMPAT_TESTS): $(O)/%: $(O)/obj/%.o $(call objects,selftests/host/compat/harness.c) $(TESTLIB) \
		$(O)/libork_npu.so
	@mkdir -p $(@D)
	$(LINK) $(filter-out %.so,$^) -L$(O) -Wl,-rpath,'$$ORIGIN/../../..' -lork_npu -lcmocka -lm

EMULATED_TESTS += $(COMPAT_TESTS)
UNIT_TESTS += selftests/host/compat/interface.sh selftests/host/compat/examples.sh
THREADED_TESTS += $(filter %/test_context,$(COMPAT_TESTS))
ARM64_TESTS += $(COMPAT_TESTS)
VM_PROGRAMS += $(wildcard $(COMPAT_SAMPLES)/*)
