/* SPDX-License-Identifier: MIT */
#ifndef ORK_ERROR_H
#define ORK_ERROR_H

/*
 * A libork call that can fail returns 0 or a negative errno. On failure it
 * also fills in its last argument, unless that is NULL. Nothing is printed.
 */
struct ork_error {
	int code; /* what the call returned */
	char message[508]; /* the cause, and the remedy if there is one */
};

#endif /* ORK_ERROR_H */
