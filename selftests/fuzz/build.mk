# SPDX-License-Identifier: GPL-2.0-only

# The module's checker beside the simulator's model. The unit tests link this too.
ORACLE := $(O)/liboracle.a

$(ORACLE): $(call objects,selftests/fuzz/oracle.c module/ork_check.c $(wildcard selftests/sim/*.c))
	rm -f $@ && $(AR) rcs $@ $^

$(O)/fuzz-checker: $(call objects,selftests/fuzz/checker.c) $(ORACLE) $(TESTLIB)
	$(LINK) -fsanitize=fuzzer $^ -lm

$(O)/selftests/fuzz-ioctls: $(call objects,selftests/fuzz/ioctls.c) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lm

FUZZERS += $(O)/fuzz-checker
VM_FUZZ_TESTS += $(O)/selftests/fuzz-ioctls
