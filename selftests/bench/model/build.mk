# SPDX-License-Identifier: GPL-2.0-only

MODEL_BENCH := $(O)/bench/ork-model-bench
MODEL_ESTIMATE := $(O)/bench/ork-model-estimate
MODEL_OBJECTS := $(call objects,$(wildcard selftests/bench/model/*.c))
MODEL_ESTIMATE_SOURCES := $(filter-out %/probe.c,$(wildcard selftests/bench/model/estimate/*.c))
# The backend, as a board has it and with its passes over memory counted.
MODEL_BACKEND := $(wildcard libork/ggml/*.c)
COUNTED_BACKEND := $(MODEL_BACKEND:%.c=$(O)/obj/counted/%.o)

# Links into the cache. Only a board's ggml needs to be fast; elsewhere the ggml tests' serves.
MODEL_GGML := $(O)/bench/ggml
$(MODEL_GGML)/source:
	@mkdir -p $(@D)
	dir=$$(selftests/ggml/supply source 1.0.0) && ln -sfn "$$dir/ggml" $@

$(MODEL_GGML)/lib:
	@mkdir -p $(@D)
ifneq ($(filter aarch64%,$(shell $(CC) -dumpmachine)),)
	dir=$$(selftests/ggml/supply a76) && ln -sfn "$$dir/lib" $@
else
	dir=$$(selftests/ggml/supply bindings) && ln -sfn "$$dir"/lib/*/site-packages/lib $@
endif

MODEL_LIBS = $(LIBORK_LIBS) -L$(MODEL_GGML)/lib -lggml -lggml-cpu -lggml-base -ldl \
	-Wl,--disable-new-dtags,-rpath,$(abspath $(MODEL_GGML))/lib

MODEL_USERS := $(call objects,$(wildcard selftests/bench/model/*.c selftests/bench/model/*/*.c))
$(MODEL_USERS) $(O)/bench/node_cycles.o: | $(MODEL_GGML)/source
$(MODEL_USERS) $(O)/bench/node_cycles.o: ORK_CPPFLAGS += -isystem $(MODEL_GGML)/source/include \
	-isystem $(MODEL_GGML)/source/src

# A setup leaves out the last fields that it has no use for.
$(call objects,selftests/bench/model/cases.c): ORK_CFLAGS += -Wno-missing-field-initializers

$(MODEL_BENCH): $(MODEL_OBJECTS) $(call objects,$(MODEL_BACKEND)) \
		$(call objects,selftests/bench/board.c selftests/bench/cases.c) $(LIBORK) $(TESTLIB) \
		| $(MODEL_GGML)/lib
	$(LINK) -fopenmp $^ $(MODEL_LIBS)

$(O)/obj/counted/%.o: %.c
	@mkdir -p $(@D)
	$(COMPILE) -Wno-unused-parameter -DCOUNT_CALLS -include selftests/bench/model/estimate/counted.h

$(O)/bench/node_cycles.c: $(addprefix selftests/bench/model/estimate/,trace probe.c cycles.h) \
			  $(addprefix selftests/bench/estimate/,cycles probe.h)
	@mkdir -p $(@D)
	$< >$@

$(O)/bench/node_cycles.o: $(O)/bench/node_cycles.c
	$(COMPILE) -iquote selftests

$(MODEL_ESTIMATE): $(MODEL_OBJECTS) $(call objects,$(MODEL_ESTIMATE_SOURCES) selftests/bench/cases.c) \
		   $(O)/bench/node_cycles.o $(COUNTED_BACKEND) \
		   $(filter-out %/plans.o %/swiglu.o,$(ESTIMATE_MACHINE)) | $(MODEL_GGML)/lib $(O)/ork-emulate
	$(LINK) $(call wraps,$(ESTIMATE_SOURCES) $(MODEL_ESTIMATE_SOURCES)) $^ $(MODEL_LIBS)

$(O)/bench/ork-model-untraced: $(O)/bench/node_cycles.o \
		$(call objects,$(addprefix selftests/bench/model/,tests/untraced.c estimate/price.c)) \
		| $(MODEL_GGML)/lib
	$(LINK) $^ $(MODEL_LIBS)
