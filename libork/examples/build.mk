# SPDX-License-Identifier: MIT

EXAMPLES := $(patsubst libork/%.c,$(O)/%,$(wildcard libork/examples/*.c))

$(EXAMPLES): $(O)/examples/%: $(O)/obj/libork/examples/%.o $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS)

PRODUCT += $(EXAMPLES)
