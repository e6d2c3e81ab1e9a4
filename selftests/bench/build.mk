# SPDX-License-Identifier: GPL-2.0-only

BENCH := $(O)/selftests/ork-bench
BENCH_OBJECTS := $(call objects,$(wildcard selftests/bench/*.c))
BENCH_COUNTED := malloc calloc realloc reallocarray

# The portable loops once more, as the NEON twins' baseline.
$(O)/obj/selftests/bench/scalar.o: override CFLAGS += -fno-tree-vectorize -fno-tree-slp-vectorize \
	-Dork_portable_loops=scalar_loops
$(O)/obj/selftests/bench/scalar.o: libork/src/cpu/portable.c
	@mkdir -p $(@D)
	$(COMPILE)

$(BENCH): $(BENCH_OBJECTS) $(O)/obj/selftests/bench/scalar.o $(O)/libork_npu_core.a $(LIBORK) \
	  $(TESTLIB)
	@mkdir -p $(@D)
	$(LINK) $(BENCH_COUNTED:%=-Wl,--wrap=%) $^ $(LIBORK_LIBS)

VM_PROGRAMS += $(BENCH)

.PHONY: bench
bench:
	@if scripts/board present; then \
		scripts/need build board && $(MAKE) -s all $(BENCH) && \
		scripts/board load $(O) && $(BENCH) $(CASES); \
	else \
		scripts/need build vm && \
		ORK_BUILD=$(O) selftests/vm/run --icount --timeout 3600 -- $(notdir $(BENCH)) $(CASES); \
	fi
