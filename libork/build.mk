# SPDX-License-Identifier: MIT

LIBORK_OBJECTS := $(call objects,$(wildcard libork/src/*/*.c libork/threads/*.c))
# For the project's own programs: link $(LIBORK) $(LIBORK_LIBS).
LIBORK := $(O)/libork.a
LIBORK_LIBS := $(DRM_LIBS) -lm
LIBORK_SONAME := libork.so.1

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include

$(LIBORK): $(LIBORK_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

$(O)/$(LIBORK_SONAME): $(LIBORK_OBJECTS) libork/libork.map
	$(LINK) -shared -Wl,-soname,$(@F),--version-script,libork/libork.map \
		$(LIBORK_OBJECTS) $(LIBORK_LIBS)

$(O)/libork.so: $(O)/$(LIBORK_SONAME)
	ln -sf $(<F) $@

PRODUCT += $(LIBORK) $(O)/libork.so

NEON_FLAGS := -march=armv8.2-a+dotprod
ifneq ($(filter aarch64%,$(shell $(CC) -dumpmachine)),)
$(call objects,libork/src/kernels/neon.c): ORK_CFLAGS += $(NEON_FLAGS)
endif
