# SPDX-License-Identifier: GPL-2.0-only

VM_PROGRAMS += selftests/vm/tests/load-order
VM_PROGRAMS += scripts/tap.sh selftests/vm/take-jobs
RUNNER_TESTS += selftests/vm/tests/diagnoses.sh

$(O)/selftests/fuzz-ioctls: $(call objects,selftests/vm/tests/ioctls_fuzz.c) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lm

$(O)/selftests/cgroup_test: $(call objects,selftests/vm/tests/cgroup_test.c) $(TESTLIB) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS)

VM_TESTS += $(O)/selftests/cgroup_test
VM_FUZZ_TESTS += $(O)/selftests/fuzz-ioctls

$(O)/selftests/neighbour: $(call objects,selftests/vm/tests/neighbour.c) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lm

VM_PROGRAMS += $(O)/selftests/neighbour selftests/vm/tests/variant
