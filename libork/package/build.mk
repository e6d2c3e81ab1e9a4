# SPDX-License-Identifier: MIT
# The files by which pkg-config and CMake find libork. Those in $(O) describe the build itself;
# `make install` fills in the same templates for the installed copy.

PKG_CONFIG_FILES := libork.pc ork_npu.pc
CMAKE_FILES := ork-config.cmake ork-config-version.cmake
PUBLIC_HEADERS := $(wildcard libork/include/ork/*.h uapi/*.h)

# $(call fill_in,PREFIX,LIBDIR,INCLUDEDIR[,LINKER_FLAGS]) is a filter.
fill_in = sed -e 's|@PREFIX@|$(1)|' -e 's|@LIBDIR@|$(2)|' -e 's|@INCLUDEDIR@|$(3)|' \
	-e 's| @RPATH@|$(if $(4), $(4))|' -e 's|@VERSION@|$(VERSION)|'

BUILD_DIR := $(abspath $(O))
BUILD_RPATH := -Wl,-rpath,$(BUILD_DIR)
BUILD_PACKAGE := $(addprefix $(O)/,$(PKG_CONFIG_FILES) $(CMAKE_FILES))

$(BUILD_PACKAGE): $(O)/%: libork/package/%.in Makefile | $(O)/include
	$(call fill_in,$(BUILD_DIR),$(BUILD_DIR),$(BUILD_DIR)/include,$(BUILD_RPATH)) < $< > $@

# The headers, laid out as they are installed.
$(O)/include: $(PUBLIC_HEADERS) libork/compat/ork_npu.h
	rm -rf $@ && mkdir -p $@/ork
	ln -sr -t $@/ork $(PUBLIC_HEADERS)
	ln -sr -t $@ libork/compat/ork_npu.h

all: $(BUILD_PACKAGE)
