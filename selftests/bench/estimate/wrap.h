/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef ESTIMATE_WRAP_H
#define ESTIMATE_WRAP_H

/* Starts the function that the linker puts in @name's place. build.mk looks for these. */
#define WRAP(type, name, parameters)                   \
	__typeof__(name) __real_##name, __wrap_##name; \
	type __wrap_##name parameters

#endif /* ESTIMATE_WRAP_H */
