# SPDX-License-Identifier: GPL-2.0-only

BENCH := $(O)/bench/ork-bench
ESTIMATE := $(O)/bench/ork-estimate
ARM_OBJECTS := $(call objects,$(filter-out %/board.c,$(wildcard selftests/bench/*.c)))

$(call objects,selftests/bench/board.c): ORK_CFLAGS += -fopenmp

$(BENCH): $(ARM_OBJECTS) $(call objects,selftests/bench/board.c) $(LIBORK) $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) -fopenmp $^ $(LIBORK_LIBS)

# The loops as a board builds them, whatever this machine is.
PROBE_FLAGS := -march=armv8.2-a+dotprod -DCONFIG_KERNEL_MODE_NEON -Iselftests/kselftest/lines
BUILD_PROBE = aarch64-linux-gnu-gcc $(ORK_CPPFLAGS) $(CPPFLAGS) -iquote selftests -iquote . -std=gnu11 -O2 \
	-ffp-contract=off -fno-strict-aliasing $(PROBE_FLAGS) -static -o $@ $(filter %.c,$^) -lm
$(O)/bench/probe $(O)/bench/attention_probe: selftests/bench/estimate/probe.h
$(O)/bench/probe: selftests/bench/estimate/probe.c $(wildcard libork/src/kernels/*) \
		  selftests/bench/estimate/cycles.h selftests/bench/swiglu.c module/ork_lines.h
	@mkdir -p $(@D)
	$(BUILD_PROBE)

$(O)/bench/cycles.c: selftests/bench/estimate/cycles $(O)/bench/probe
	$^ bench/estimate/cycles.h loop_cycles >$@

# What it does not call is left out, and so need not be linked.
ATTENTION_PROBE := selftests/bench/estimate/attention_probe.c
$(call objects,$(ATTENTION_PROBE)): ORK_CFLAGS += -Wno-unused-parameter
$(O)/bench/attention_probe: $(ATTENTION_PROBE) selftests/bench/estimate/attention_cycles.h \
		$(wildcard $(addprefix libork/src/,kernels/* nn/attention_* nn/*.h format/*))
	@mkdir -p $(@D)
	$(BUILD_PROBE) -ffunction-sections -fdata-sections -Wl,--gc-sections \
		$(call wraps,$(ATTENTION_PROBE))

$(O)/bench/attention_cycles.c: selftests/bench/estimate/cycles $(O)/bench/attention_probe
	$^ bench/estimate/attention_cycles.h attention_cycles >$@

CYCLES_OBJECTS := $(O)/bench/cycles.o $(O)/bench/attention_cycles.o
$(CYCLES_OBJECTS): ORK_CPPFLAGS += -iquote selftests
$(CYCLES_OBJECTS): %.o: %.c
	$(COMPILE)

ESTIMATE_SOURCES := $(filter-out %probe.c,$(wildcard selftests/bench/estimate/*.c))
ESTIMATE_KERNEL := $(call objects,$(addprefix selftests/bench/estimate/,drain.c emulator.c))

$(ESTIMATE_KERNEL): | $(EMPTY_HEADERS)
$(ESTIMATE_KERNEL): ORK_CPPFLAGS += -Imodule -I$(O)/emulator
$(ESTIMATE_KERNEL): ORK_CFLAGS += -fno-strict-aliasing -Wno-sign-compare -Wno-unused-parameter \
	-Wno-missing-field-initializers -Wno-shadow

ESTIMATE_MACHINE := $(call objects,$(ESTIMATE_SOURCES)) $(CYCLES_OBJECTS) $(SIM_OBJECTS) \
	$(filter-out %/ork_drain.o,$(EMULATOR_OBJECTS)) $(LIBORK) $(TESTLIB)
wraps = $$(sed -n 's/^WRAP([^,]*, \([a-z0-9_]*\),.*/-Wl,--wrap=\1/p' $(1))

$(ESTIMATE): $(ARM_OBJECTS) $(ESTIMATE_MACHINE) | $(O)/ork-emulate
	$(LINK) $(call wraps,$(ESTIMATE_SOURCES)) $^ $(LIBORK_LIBS)

# Whole models have programs of their own, since only they need ggml. No CASES runs both kinds.
LAYER_CASES = $(filter-out model model-%,$(CASES))
MODEL_CASES = $(if $(CASES),$(filter model model-%,$(CASES)),model)
# $(call run_bench,PROGRAM,LAUNCHER)
run_bench = $(if $(LAYER_CASES)$(if $(CASES),,all), \
		$(MAKE) -s $(O)/bench/ork-$(1) && $(2) $(O)/bench/ork-$(1) $(LAYER_CASES) &&) \
	$(if $(MODEL_CASES),scripts/need models && $(MAKE) -s $(O)/bench/ork-model-$(1) && \
		$(2) $(O)/bench/ork-model-$(1) $(MODEL_CASES),true)

.PHONY: bench
bench:
	@if scripts/board present; then \
		scripts/need build board && $(MAKE) -s all && scripts/board load $(O) && \
		$(call run_bench,bench); \
	else \
		scripts/need build bench && $(call run_bench,estimate,$(O)/ork-emulate); \
	fi
