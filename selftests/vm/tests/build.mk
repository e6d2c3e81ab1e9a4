# SPDX-License-Identifier: GPL-2.0-only

VM_PROGRAMS += selftests/vm/tests/load-order
VM_PROGRAMS += scripts/tap.sh selftests/vm/take-jobs
RUNNER_TESTS += selftests/vm/tests/diagnoses.sh

$(O)/selftests/fuzz-ioctls: $(call objects,selftests/vm/tests/ioctls_fuzz.c) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lm

LIBORK_VM_TESTS := $(O)/selftests/cgroup_test $(O)/selftests/top_test
$(LIBORK_VM_TESTS): $(O)/selftests/%: $(O)/obj/selftests/vm/tests/%.o $(TESTLIB) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS)

VM_TESTS += $(LIBORK_VM_TESTS)
VM_FUZZ_TESTS += $(O)/selftests/fuzz-ioctls

RKNN := $(call objects,selftests/vm/tests/rknn.c)

$(O)/selftests/neighbour: $(call objects,selftests/vm/tests/neighbour.c) $(RKNN) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lm

VM_PROGRAMS += $(O)/selftests/neighbour selftests/vm/tests/variant

GATE_TESTS := $(O)/selftests/gate_test $(O)/selftests/crowd_test
CROWD_SOAK := $(O)/selftests/crowd_soak
GATE_OBJECTS := $(patsubst $(O)/selftests/%,$(O)/obj/selftests/vm/tests/%.o,$(GATE_TESTS) $(CROWD_SOAK))

$(GATE_OBJECTS): ORK_CFLAGS += $(KSELFTEST_CFLAGS)
$(GATE_OBJECTS): ORK_CPPFLAGS += -isystem $(KSELFTEST_INCLUDE)
$(GATE_OBJECTS): | $(KSELFTEST_HARNESS)

$(O)/obj/selftests/vm/tests/crowd_soak.o: selftests/vm/tests/crowd_test.c
	@mkdir -p $(@D)
	$(COMPILE) -DJOBS=200

$(GATE_TESTS) $(CROWD_SOAK): $(O)/selftests/%: $(O)/obj/selftests/vm/tests/%.o $(RKNN) \
		$(call objects,selftests/kselftest/dut.c) $(TESTLIB) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS)

VM_TESTS += $(GATE_TESTS)
VM_SOAK_TESTS += $(CROWD_SOAK)
