# SPDX-License-Identifier: MIT

LIBORK_OBJECTS := $(call objects,$(wildcard libork/src/*.c libork/src/*/*.c))
# For the project's own programs: link $(LIBORK) $(LIBORK_LIBS).
LIBORK := $(O)/libork.a
LIBORK_LIBS := $(DRM_LIBS) -lm

$(LIBORK): $(LIBORK_OBJECTS)
	rm -f $@ && $(AR) rcs $@ $^

PRODUCT += $(LIBORK)
