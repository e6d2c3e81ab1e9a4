# SPDX-License-Identifier: MIT

.PHONY: demo quick check soak fuzz lint

DEMO := $(O)/examples/demo

demo:
	@if scripts/board present; then \
		scripts/need build board && $(MAKE) -s all $(DEMO) && \
		scripts/board load $(O) && $(DEMO); \
	else \
		scripts/need build vm && echo "No RK3588 here: using the simulated NPU, in a VM" && \
		ORK_BUILD=$(O) selftests/vm/run -- $(notdir $(DEMO)); \
	fi

# TESTS, from make's command line, reaches the script through the environment.
quick check soak fuzz:
	@ORK_BUILD=$(O) selftests/run $@

lint:
	@scripts/need build test vm clang lint
	@ORK_BUILD=$(O) scripts/lint $(FILES)

print-%:
	@echo $($*)
