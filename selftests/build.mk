# SPDX-License-Identifier: MIT

# Tests include "lib/must.h", "sim/sim.h" and "libork/tools/npy.h".
$(O)/obj/selftests/%.o: ORK_CPPFLAGS += -iquote selftests -iquote .

# Optimising the tests' own code takes longer than running it.
$(O)/obj/selftests/host/%.o $(O)/obj/selftests/kselftest/%.o: \
	override CFLAGS += -Og -g1 -fno-sanitize=undefined

# A directory with the kernel's kselftest_harness.h: by default a copy from the distribution's
# kernel source package, or else tools/testing/selftests of any kernel tree.
KSELFTEST_INCLUDE ?= $(O)/kselftest-include
KSELFTEST_HARNESS := $(KSELFTEST_INCLUDE)/kselftest_harness.h

$(O)/kselftest-include/kselftest_harness.h:
	@mkdir -p $(@D)
	dir=$$(scripts/kselftest-files) && cp -r "$$dir"/* $(@D)

UNIT_TESTS += selftests/test-suites
