# SPDX-License-Identifier: MIT

# Each test_PART.c tests one part of libork through its private header, with no device.
PART_TEST_SOURCES := $(wildcard selftests/host/libork/unit/test_*.c)
PART_TESTS := $(patsubst selftests/host/libork/unit/test_%.c,$(O)/selftests/part-%, \
	$(PART_TEST_SOURCES))

$(call objects,$(PART_TEST_SOURCES)): ORK_CFLAGS += -Wno-unused-parameter

$(PART_TESTS): $(O)/selftests/part-%: $(O)/obj/selftests/host/libork/unit/test_%.o $(TESTLIB) \
		$(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS) -lcmocka

UNIT_TESTS += $(PART_TESTS)
ARM64_UNIT_TESTS += $(PART_TESTS)
