# SPDX-License-Identifier: MIT
#
# Each directory's build.mk adds its own rules, and its targets to the lists below.

VERSION := 1.0.0

# Where everything built goes.
O ?= build
PKG_CONFIG ?= pkg-config

CFLAGS ?= -O2 -g
# CI passes WERROR=1, and SANITIZE=address,undefined for a second build.
ORK_CFLAGS := -std=gnu11 -fPIC -pthread -ffp-contract=off -Wall -Wextra -Wshadow -Wformat=2 \
	-Wstrict-prototypes -Wmissing-prototypes -Wvla $(if $(WERROR),-Werror) \
	$(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -fno-omit-frame-pointer)
ORK_CPPFLAGS := -D_GNU_SOURCE -DORK_VERSION='"$(VERSION)"' -Iuapi -Ilibork/include \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags libdrm))
DRM_LIBS := $(shell $(PKG_CONFIG) --libs libdrm)

COMPILE = $(CC) $(ORK_CPPFLAGS) $(CPPFLAGS) $(ORK_CFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@
LINK = $(CC) $(ORK_CFLAGS) $(CFLAGS) $(LDFLAGS) -o $@
objects = $(patsubst %.c,$(O)/obj/%.o,$(1))

# What plain `make` builds.
PRODUCT :=
# kselftests: the same binaries run on a board, in the VM and in the emulator.
SELFTESTS :=
# Programs that need no device, and programs that run under ork-emulate. Both print TAP.
UNIT_TESTS :=
EMULATED_TESTS :=
# libFuzzer programs, which need CC=clang.
FUZZERS :=

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:

include libork/build.mk
include $(filter-out libork/build.mk,$(wildcard */build.mk */*/build.mk))

.PHONY: all selftests tests fuzzers clean
all: $(PRODUCT)
selftests: $(SELFTESTS)
tests: all $(UNIT_TESTS) $(EMULATED_TESTS)
fuzzers: $(FUZZERS)

$(O)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE)

clean:
	rm -rf $(O)

-include $(shell find $(O)/obj -name '*.d' 2>/dev/null)
