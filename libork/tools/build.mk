# SPDX-License-Identifier: MIT

# With libork inside it, the command runs from the build directory and reports on a broken install.
$(O)/ork: $(call objects,$(wildcard libork/tools/*.c)) $(LIBORK)
	$(LINK) $^ $(LIBORK_LIBS)

$(O)/libork-run.so: $(call objects,libork/tools/preload/preload.c)
	$(LINK) -shared $^ -ldl

PRODUCT += $(O)/ork
