/* SPDX-License-Identifier: MIT */
#ifndef ORK_SRC_ERROR_H
#define ORK_SRC_ERROR_H

#include <ork/error.h>

/* Fills in @err, unless it is NULL, and returns @code: a negative errno. */
__attribute__((format(printf, 3, 4), cold)) int ork_fail(struct ork_error *err, int code,
							 const char *format, ...);

#endif /* ORK_SRC_ERROR_H */
