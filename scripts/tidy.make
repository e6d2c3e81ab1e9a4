# SPDX-License-Identifier: MIT
# Read after the Makefile by scripts/lint. Makes clang-tidy the compiler, so that it sees each
# file with the flags that build it. Headers are checked through the files that include them.

TIDY_FLAGS = $(ORK_CPPFLAGS) $(CPPFLAGS) $(ORK_CFLAGS)
TIDY = clang-tidy --quiet $< -- $(TIDY_FLAGS) -fno-caret-diagnostics
COMPILE = $(TIDY) && { ! grep -q __aarch64__ $< || \
	$(TIDY) --target=aarch64-linux-gnu $(ARM64_FLAGS); } && \
	clang $(TIDY_FLAGS) -M -MP -MT $@ -MF $(@:.o=.d) $< && touch $@

GGML = $(shell selftests/ggml/supply source 0.11.1)/ggml
$(call objects,$(wildcard selftests/ggml/*.c)): ORK_CPPFLAGS += $(GGML_FIT) \
	-isystem $(GGML)/../include
$(call objects,$(wildcard selftests/ggml/*.c)): ORK_CFLAGS += -Wno-unused-parameter
$(call objects,libork/src/kernels/neon.c): ARM64_FLAGS := $(NEON_FLAGS)
$(call objects,selftests/bench/estimate/probe.c): ORK_CPPFLAGS += --target=aarch64-linux-gnu \
	$(PROBE_FLAGS)

TIDY_STAMPS := $(call objects,$(filter %.c,$(FILES)))
$(TIDY_STAMPS): .clang-tidy

.PHONY: tidy
tidy: $(TIDY_STAMPS)
