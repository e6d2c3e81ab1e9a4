# SPDX-License-Identifier: MIT
#
# Each directory's build.mk adds its own rules, and its targets to the lists below.

VERSION := 1.2.0

# Where everything built goes.
O ?= build
PKG_CONFIG ?= pkg-config
# The kernel that `make module` builds for.
KDIR ?= /lib/modules/$(shell uname -r)/build

CFLAGS ?= -O2 -g
# CI passes WERROR=1. `make check` passes SANITIZE for its further builds.
ORK_CFLAGS := -std=gnu11 -fPIC -pthread -ffp-contract=off -Wall -Wextra -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror) \
	$(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
ORK_CPPFLAGS := -D_GNU_SOURCE -DORK_VERSION='"$(VERSION)"' -Iuapi -Ilibork/include -Ilibork/src \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libdrm 2>/dev/null))
DRM_LIBS := $(shell $(PKG_CONFIG) --libs libdrm 2>/dev/null)

COMPILE = $(CC) $(ORK_CPPFLAGS) $(CPPFLAGS) $(ORK_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
ifeq ($(DRM_LIBS),)
COMPILE = $(error pkg-config does not find libdrm; "scripts/need build" installs both)
endif
LINK = $(CC) $(ORK_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@
objects = $(patsubst %.c,$(O)/obj/%.o,$(1))

# What plain `make` builds.
PRODUCT :=
# kselftests: the same binaries run on a board, in the VM and in the emulator.
SELFTESTS :=
# Programs that need no device, and programs that run under ork-emulate. Both print TAP.
UNIT_TESTS :=
EMULATED_TESTS :=
# Those of EMULATED_TESTS that also run under ThreadSanitizer, and those that also run on arm64.
THREADED_TESTS :=
ARM64_TESTS :=
# Programs that need no device, and also run on arm64 with sanitizers.
ARM64_UNIT_TESTS :=
# Programs that the tests call.
TEST_PROGRAMS :=
# More that print TAP. `make check` runs VM_TESTS in the VM; `make soak` runs SOAK_TESTS under
# ork-emulate and VM_SOAK_TESTS in the VM; the debug stage runs VM_FUZZ_TESTS.
VM_TESTS :=
SOAK_TESTS :=
VM_SOAK_TESTS :=
VM_FUZZ_TESTS :=
# Scripts for the slow stage that run on the host, call selftests/vm/run and print TAP.
RUNNER_TESTS :=
# What else the VM has on its PATH.
VM_PROGRAMS :=
# libFuzzer programs, which need CC=clang.
FUZZERS :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

# The first ones set variables that the others use.
SHARED_RULES := libork/build.mk $(addprefix selftests/,build.mk lib/build.mk sim/build.mk \
	sim/emulator/build.mk)
include $(SHARED_RULES)
include $(filter-out $(SHARED_RULES),$(sort $(shell find dts libork selftests -name build.mk)))
include $(wildcard scripts/*.mk)

.PHONY: all selftests tests fuzzers module clean
all: $(PRODUCT)
selftests: $(SELFTESTS)
tests: all selftests $(UNIT_TESTS) $(EMULATED_TESTS) $(TEST_PROGRAMS)
fuzzers: $(FUZZERS)

module:
	scripts/kbuild $(KDIR) $(O)/module . $(if $(WERROR),KCFLAGS=-Werror)

# This file has the version, and the flags.
$(O)/obj/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(COMPILE)

clean:
	rm -rf $(O)

-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)
