# SPDX-License-Identifier: MIT

.PHONY: lint
lint:
	@scripts/need build test vm clang lint
	@ORK_BUILD=$(O) scripts/lint $(FILES)
