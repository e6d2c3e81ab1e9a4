# SPDX-License-Identifier: GPL-2.0-only

LINES_OBJECT := $(call objects,selftests/kselftest/lines/lines_test.c)

$(LINES_OBJECT): ORK_CPPFLAGS += -Imodule -Iselftests/kselftest/lines -isystem $(KSELFTEST_INCLUDE)
$(LINES_OBJECT): ORK_CFLAGS += $(KSELFTEST_CFLAGS) -fno-strict-aliasing
# As in the kernel, whose assembly therefore names no vector register as clobbered.
$(LINES_OBJECT): ORK_CFLAGS += $(if $(filter aarch64%,$(shell $(CC) -dumpmachine)), \
	-mgeneral-regs-only -DCONFIG_KERNEL_MODE_NEON)
$(LINES_OBJECT): | $(KSELFTEST_HARNESS)

$(O)/selftests/lines_test: $(LINES_OBJECT) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $^ -lm

SELFTESTS += $(O)/selftests/lines_test
