# SPDX-License-Identifier: MIT

# For make lint. The tests build these against other copies of the library.
$(call objects,$(wildcard selftests/release/*.c)): ORK_CPPFLAGS += -Ilibork/compat
