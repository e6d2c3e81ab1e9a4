# SPDX-License-Identifier: MIT

# What the tests share. A build.mk that is read before this one names the archive itself.
TESTLIB := $(O)/libtest.a

$(TESTLIB): $(call objects,$(wildcard selftests/lib/*.c))
	rm -f $@ && $(AR) rcs $@ $^

# The reference takes most of the tests' time, and is not what they test.
$(call objects,selftests/lib/reference.c selftests/lib/random.c): \
	override CFLAGS += -O3 -fno-sanitize=all
