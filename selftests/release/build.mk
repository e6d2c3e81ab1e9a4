# SPDX-License-Identifier: MIT

# For make lint. The tests build it against what they have installed.
$(call objects,selftests/release/compat-app.c): ORK_CPPFLAGS += -Ilibork/compat
