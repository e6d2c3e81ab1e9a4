# SPDX-License-Identifier: MIT

COMPAT_OBJECTS := $(call objects,$(wildcard libork/compat/*.c))
COMPAT_SONAME := libork_npu.so.1

# ork_npu.h's second names become symbols here, at their functions' addresses. The linker needs
# machine code for that.
$(COMPAT_OBJECTS): override CFLAGS += -fno-lto
$(O)/obj/ork_npu.o: $(COMPAT_OBJECTS) libork/compat/ork_npu.h
	$(CC) -r -nostdlib -o $@ $(COMPAT_OBJECTS) \
		$$(sed -n 's/^ORK_NPU_ALIAS(\(.*\), \(.*\));/-Wl,--defsym,\1=\2/p' $(filter %.h,$^))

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
