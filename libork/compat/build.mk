# SPDX-License-Identifier: MIT

COMPAT_SOURCES := $(wildcard libork/compat/*.c)
COMPAT_SONAME := libork_npu.so.1

# One translation unit, since an alias must be in that of its function.
$(O)/obj/ork_npu.o: ORK_CPPFLAGS += -DORK_NPU_DEFINE_ALIASES \
	$(addprefix -include ,$(filter-out $<,$(COMPAT_SOURCES)))
$(O)/obj/ork_npu.o: $(COMPAT_SOURCES)
	@mkdir -p $(@D)
	$(COMPILE)

$(O)/$(COMPAT_SONAME): $(O)/obj/ork_npu.o $(LIBORK) libork/compat/ork_npu.map
	$(LINK) -shared -Wl,-soname,$(@F),--version-script,$(filter %.map,$^),--exclude-libs,ALL \
		$(filter-out %.map,$^) $(LIBORK_LIBS)

$(O)/libork_npu.so: $(O)/$(COMPAT_SONAME)
	ln -sf $(<F) $@

$(O)/libork_npu_core.a: $(O)/obj/ork_npu.o
	rm -f $@ && $(AR) rcs $@ $^

# A linker script, as glibc's libm.a is, so that applications name no further library.
$(O)/libork_npu.a: $(O)/libork_npu_core.a $(LIBORK)
	echo 'GROUP($(^F) -ldrm -lm -lpthread)' > $@

PRODUCT += $(O)/libork_npu.so $(O)/libork_npu.a
