# SPDX-License-Identifier: GPL-2.0-only
# Read after the Makefile by selftests/vm/run, with the cross compiler. Copies our programs to
# /ork in $(ROOT), under the names that they have in the build or, for scripts, in the source.

GUEST_FILES := $(patsubst %.so,%.so.1,$(filter-out %.a %.pc %/ork-emulate %/libork-emulate.so, \
	$(filter-out $(GGML_FILES),$(PRODUCT)) $(SELFTESTS) \
	$(VM_TESTS) $(VM_SOAK_TESTS) $(VM_FUZZ_TESTS) $(VM_PROGRAMS)))
GUEST_COPIES := $(addprefix $(ROOT)/ork/,$(sort $(GUEST_FILES:$(O)/%=%) $(WITH)))
SANITIZED := $(addprefix $(O)/,$(filter asan/%,$(WITH)))

.PHONY: guest
guest: $(GUEST_COPIES) $(O)/dts/ork-sim-npu.dtbo

.PHONY: $(SANITIZED)
$(SANITIZED) &:
	$(MAKE) O=$(O)/asan SANITIZE=address,undefined $(SANITIZED)

$(ROOT)/ork/%: $(O)/%
	install -D $< $@

$(ROOT)/ork/%: %
	install -D $< $@
