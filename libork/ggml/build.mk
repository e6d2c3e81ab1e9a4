# SPDX-License-Identifier: MIT
#
# Plain `make` builds a backend for every known ggml. `make ggml GGML=DIR` replaces it with one that
# is fitted to the source in DIR.

GGML_SOURCES := $(wildcard libork/ggml/*.c)
GGML_FILES := $(O)/libggml-ork.so $(O)/libork-run.so
GGML_FIT = -DFIT_GGML -isystem "$(GGML)/include" -isystem "$(GGML)/src"
GGML_LINK = $(CC) $(ORK_CFLAGS) $(CFLAGS) $(LDFLAGS) -shared -o $(O)/libggml-ork.so \
	-Wl,-z,nodelete,--version-script,libork/ggml/ggml-ork.map

# ggml's callbacks have parameters that we have no use for.
ggml $(call objects,$(GGML_SOURCES)): private ORK_CFLAGS += -Wno-unused-parameter

$(O)/libggml-ork.so: $(call objects,$(GGML_SOURCES)) $(LIBORK)
	$(GGML_LINK) $^ $(LIBORK_LIBS) -ldl

PRODUCT += $(GGML_FILES)

.PHONY: ggml install-ggml uninstall-ggml

ggml: $(LIBORK) $(O)/ork $(GGML_FILES)
	@[ -f "$(GGML)/src/ggml-backend-impl.h" ] || { echo >&2 \
		"Set GGML to the ggml folder of llama.cpp's or whisper.cpp's source."; exit 1; }
	$(GGML_LINK) $(ORK_CPPFLAGS) $(CPPFLAGS) $(GGML_FIT) $(GGML_SOURCES) $(LIBORK) \
		$(LIBORK_LIBS) -ldl

install-ggml: $(GGML_FILES)
	$(call install_files,644,$^,$(PRIVATEDIR))

uninstall-ggml:
	$(call remove_files,,$(GGML_FILES),$(PRIVATEDIR))
	[ ! -d "$(DESTDIR)$(PRIVATEDIR)" ] || rmdir --ignore-fail-on-non-empty "$(DESTDIR)$(PRIVATEDIR)"
