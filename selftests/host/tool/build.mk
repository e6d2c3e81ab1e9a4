# SPDX-License-Identifier: MIT

TOOL_OUT := $(O)/selftests/host/tool

$(TOOL_OUT)/npy_test $(TOOL_OUT)/npy_fuzz: $(call objects,libork/tools/npy.c libork/tools/input.c)
$(TOOL_OUT)/coredump_test $(TOOL_OUT)/coredump_fuzz: \
	$(call objects,libork/tools/coredump.c libork/tools/input.c)
$(TOOL_OUT)/envelope_test: $(call objects,libork/tools/envelope.c)

$(TOOL_OUT)/%_test: $(O)/obj/selftests/host/tool/%_test.o $(TESTLIB) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS) -lcmocka $(if $(filter shim,$*),-Xlinker --wrap=drmIoctl)

$(TOOL_OUT)/%_fuzz: $(O)/obj/selftests/host/tool/%_fuzz.o
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^

$(TOOL_OUT)/matrices: $(O)/obj/selftests/host/tool/matrices.o $(TESTLIB) $(LIBORK)
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBORK_LIBS)

tests: $(TOOL_OUT)/matrices

UNIT_TESTS += $(addprefix $(TOOL_OUT)/,npy_test coredump_test envelope_test) \
	$(addprefix selftests/host/tool/,library.sh command.sh emulated.sh)
EMULATED_TESTS += $(TOOL_OUT)/shim_test
FUZZERS += $(TOOL_OUT)/npy_fuzz $(TOOL_OUT)/coredump_fuzz
