# SPDX-License-Identifier: MIT

EXAMPLES := $(patsubst libork/%.c,$(O)/%,$(wildcard libork/examples/*.c))
OPENMP_EXAMPLE := $(O)/examples/openmp

$(EXAMPLES): $(O)/examples/%: $(O)/obj/libork/examples/%.o $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS)

$(OPENMP_EXAMPLE) $(call objects,libork/examples/openmp.c): private ORK_CFLAGS += -fopenmp

# Not every compiler comes with OpenMP, so only the tests need that one.
PRODUCT += $(filter-out $(OPENMP_EXAMPLE),$(EXAMPLES))
tests: $(OPENMP_EXAMPLE)
