# SPDX-License-Identifier: MIT
#
# `make ggml GGML=DIR` builds the backend for the ggml whose source is in DIR. A backend sees
# ggml's private structures, so it fits that one version, and is compiled afresh every time.

GGML_VERSION ?= $(shell sed -n 's/^set(GGML_VERSION_\(MAJOR\|MINOR\|PATCH\) \([0-9]*\))/\2/p' \
	"$(GGML)/CMakeLists.txt" | paste -sd.)
GGML_CPPFLAGS = -isystem "$(GGML)/include" -isystem "$(GGML)/src" \
	-DBUILT_FOR_GGML='"$(GGML_VERSION)"'
GGML_SOURCES := $(filter-out %/preload.c,$(wildcard libork/ggml/*.c))
# Where the two libraries are built, and where they are installed for `ork run` to find.
GGML_OUT ?= $(O)
GGML_DIR = $(DESTDIR)$(PREFIX)/lib/ork
GGML_FILES := libggml-ork.so libork-run.so

.PHONY: ggml install-ggml uninstall-ggml

# ggml's symbols stay undefined: the program that loads the backend has them.
ggml: $(LIBORK) $(O)/ork $(call objects,libork/ggml/preload.c)
	@[ -f "$(GGML)/src/ggml-backend-impl.h" ] || { echo >&2 \
		"Set GGML to the ggml folder of llama.cpp's or whisper.cpp's source."; exit 1; }
	@[ -n "$(GGML_VERSION)" ] || { echo >&2 \
		"$(GGML)/CMakeLists.txt names no version: it takes ggml 0.9.4 or later."; exit 1; }
	@mkdir -p "$(GGML_OUT)"
	$(CC) $(ORK_CPPFLAGS) $(GGML_CPPFLAGS) $(CPPFLAGS) $(ORK_CFLAGS) $(CFLAGS) $(LDFLAGS) \
		-fopenmp -shared -Wl,-z,nodelete,--version-script,libork/ggml/ggml-ork.map \
		-o "$(GGML_OUT)/libggml-ork.so" $(GGML_SOURCES) $(LIBORK) $(LIBORK_LIBS)
	$(CC) $(ORK_CFLAGS) $(CFLAGS) $(LDFLAGS) -shared -o "$(GGML_OUT)/libork-run.so" \
		$(call objects,libork/ggml/preload.c)

install-ggml:
	@[ -f "$(GGML_OUT)/libggml-ork.so" ] || { echo >&2 "Run 'make ggml GGML=DIR' first."; exit 1; }
	install -D -m 644 -t "$(GGML_DIR)" $(GGML_FILES:%="$(GGML_OUT)/%")

uninstall-ggml:
	rm -f $(GGML_FILES:%="$(GGML_DIR)/%")
	[ ! -d "$(GGML_DIR)" ] || rmdir --ignore-fail-on-non-empty "$(GGML_DIR)"
