# SPDX-License-Identifier: MIT

BINDIR ?= $(PREFIX)/bin
DATADIR ?= $(PREFIX)/share
# Where ork and ork-emulate look for the libraries that they load into a program.
PRIVATEDIR = $(BINDIR)/../lib/ork
CMAKEDIR = $(LIBDIR)/cmake/ork
KSELFTESTDIR ?= $(PREFIX)/libexec/ork/kselftest

# $(call each,FUNCTION) calls it with the mode, files and directory of all that gets installed.
define each
$(call $(1),755,$(O)/ork $(O)/ork-emulate,$(BINDIR))
$(call $(1),644,$(O)/libork-emulate.so $(GGML_FILES),$(PRIVATEDIR))
$(call $(1),644,$(addprefix $(O)/,$(LIBRARIES:=.so.1) $(LIBRARIES:=.a) libork_npu_core.a),$(LIBDIR))
$(call $(1),644,$(PUBLIC_HEADERS),$(INCLUDEDIR)/ork)
$(call $(1),644,libork/compat/ork_npu.h,$(INCLUDEDIR))
$(call $(1),644,libork/tools/ork.1,$(DATADIR)/man/man1)
$(call $(1),644,dts/rk3588-npu.dts,$(DATADIR)/ork)
endef
# The same for the files that are written from libork/package's templates.
define each_template
$(call $(1),644,$(PKG_CONFIG_FILES),$(LIBDIR)/pkgconfig)
$(call $(1),644,$(CMAKE_FILES),$(CMAKEDIR))
endef
LIBRARIES := libork libork_npu
install_files = install -D -m $(1) -t "$(DESTDIR)$(3)" $(2)
install_templates = for name in $(2); do \
	$(call fill_in,$(PREFIX),$(LIBDIR),$(INCLUDEDIR)) libork/package/$$name.in | \
	install -D -m $(1) /dev/stdin "$(DESTDIR)$(3)/$$name" || exit; done
remove_files = rm -f $(foreach file,$(2),"$(DESTDIR)$(3)/$(notdir $(file))")

UPDATE_LOADER = $(if $(DESTDIR),,[ "$$(id -u)" != 0 ] || ldconfig)

.PHONY: install install-selftests uninstall deb abi-baseline

install: all
	$(call each,install_files)
	$(call each_template,install_templates)
	for name in $(LIBRARIES); do ln -sf $$name.so.1 "$(DESTDIR)$(LIBDIR)/$$name.so"; done
	$(UPDATE_LOADER)

# Apart from install, since it alone needs the kernel's source.
install-selftests: $(SELFTESTS) $(KSELFTEST_HARNESS)
	$(call install_files,755,$(SELFTESTS),$(KSELFTESTDIR)/ork_npu)
	$(call install_files,755,$(KSELFTEST_INCLUDE)/run_kselftest.sh,$(KSELFTESTDIR))
	$(call install_files,755,$(addprefix $(KSELFTEST_INCLUDE)/kselftest/,runner.sh prefix.pl),$(KSELFTESTDIR)/kselftest)
	printf 'ork_npu:%s\n' $(notdir $(SELFTESTS)) > "$(DESTDIR)$(KSELFTESTDIR)/kselftest-list.txt"
	echo timeout=900 > "$(DESTDIR)$(KSELFTESTDIR)/ork_npu/settings"

uninstall:
	$(call each,remove_files)
	$(call each_template,remove_files)
	$(call remove_files,,$(LIBRARIES:=.so),$(LIBDIR))
	cd "$(DESTDIR)$(KSELFTESTDIR)" 2>/dev/null || exit 0; \
		rm -rf ork_npu kselftest run_kselftest.sh kselftest-list.txt
	for dir in "$(KSELFTESTDIR)" "$(PREFIX)/libexec/ork" "$(PRIVATEDIR)" "$(INCLUDEDIR)/ork" \
		"$(CMAKEDIR)" "$(DATADIR)/ork"; do [ ! -d "$(DESTDIR)$$dir" ] || \
		rmdir --ignore-fail-on-non-empty "$(DESTDIR)$$dir" || exit; done
	$(UPDATE_LOADER)

# dpkg-buildpackage writes into the source and beside it, so it gets a copy.
deb:
	@scripts/need build harness deb
	rm -rf $(O)/deb && mkdir -p $(O)/deb/source
	cp -r Kbuild Makefile README.md debian docs dts libork module scripts selftests uapi \
		$(O)/deb/source
	cd $(O)/deb/source && env -u MAKEFLAGS -u MAKELEVEL -u O dpkg-buildpackage -b --no-sign
	rm -rf $(O)/deb/source
	@echo "To install: sudo apt install $(abspath $(O))/deb/*.deb"

abi-baseline: all
	@scripts/need release
	ORK_BUILD=$(O) scripts/abi dump selftests/release/abi
