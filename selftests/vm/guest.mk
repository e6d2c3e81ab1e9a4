# SPDX-License-Identifier: GPL-2.0-only
# Read after the Makefile by selftests/vm/run, with the cross compiler: puts our programs in $(ROOT).

GUEST_FILES := $(filter-out %.a %.pc %/ork-emulate %/libork-emulate.so, \
	$(sort $(PRODUCT) $(SELFTESTS) $(VM_TESTS) $(VM_SOAK_TESTS) $(VM_FUZZ_TESTS) $(VM_PROGRAMS)))
GUEST_LIBRARIES := $(foreach file,$(GUEST_FILES),$(if $(findstring .so,$(file)),$(file)))

.PHONY: guest
guest: $(GUEST_FILES) $(O)/dts/ork-sim-npu.dtbo
	for file in $(filter-out $(GUEST_LIBRARIES),$(GUEST_FILES)); do \
		cp $$file $(ROOT)/usr/bin || exit; done
	$(if $(GUEST_LIBRARIES),cp $(GUEST_LIBRARIES) $(ROOT)/lib)
