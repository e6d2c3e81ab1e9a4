# SPDX-License-Identifier: GPL-2.0-only

# The module's files that need only what kernel.h offers. The emulator has its own of the rest.
PORTABLE_SOURCES := $(addprefix module/ork_, \
	buffer.c chain.c check.c client.c drain.c dump.c file.c health.c image.c ioctl.c job.c \
	probe.c queue.c run.c turn.c vendor.c)
EMULATOR_OBJECTS := $(call objects,$(PORTABLE_SOURCES) \
	$(filter-out %/launch.c,$(wildcard selftests/sim/emulator/*.c)))

# Each kernel header that the module includes is empty here, bar two that user space has too.
EMPTY_HEADERS := $(addprefix $(O)/emulator/,$(filter-out linux/types.h linux/errno.h, \
	$(sort $(shell sed -n 's/^.include <\(.*\)>/\1/p' $(PORTABLE_SOURCES) module/*.h))))

$(EMPTY_HEADERS):
	@mkdir -p $(@D) && touch $@

$(EMULATOR_OBJECTS): | $(EMPTY_HEADERS)
$(EMULATOR_OBJECTS): ORK_CPPFLAGS += -Imodule -I$(O)/emulator
$(EMULATOR_OBJECTS): ORK_CFLAGS += -Wno-unused-parameter
$(call objects,$(PORTABLE_SOURCES)): ORK_CPPFLAGS += -include selftests/sim/emulator/kernel.h
# The kernel's dialect.
$(call objects,$(PORTABLE_SOURCES)): ORK_CFLAGS += -fno-strict-aliasing -Wno-sign-compare \
	-Wno-missing-field-initializers -Wno-shadow

$(O)/libork-emulate.so: $(EMULATOR_OBJECTS) $(SIM_OBJECTS) selftests/sim/emulator/preload.map
	$(LINK) -shared -Wl,-z,now -Wl,--version-script=$(filter %.map,$^) $(filter %.o,$^)

$(O)/ork-emulate: $(call objects,$(addprefix selftests/sim/emulator/,launch.c host.c clock.c)) \
		  $(SIM_OBJECTS) | $(O)/libork-emulate.so
	$(LINK) $^

PRODUCT += $(O)/ork-emulate $(O)/libork-emulate.so
