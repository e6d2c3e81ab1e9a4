# SPDX-License-Identifier: MIT

CHAIN_SOAK := $(O)/selftests/chain-soak

$(CHAIN_SOAK): $(call objects,$(wildcard selftests/host/soak/*.c)) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lm

SOAK_TESTS += $(CHAIN_SOAK)
VM_SOAK_TESTS += $(CHAIN_SOAK)
EMULATED_TESTS += selftests/host/soak/soak-slice
VM_TESTS += selftests/host/soak/soak-slice
tests: $(CHAIN_SOAK)
