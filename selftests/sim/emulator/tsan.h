/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef EMULATOR_TSAN_H
#define EMULATOR_TSAN_H

/*
 * ThreadSanitizer cannot see into a kernel, and must not see into this one: the
 * emulator's lock would seem to order the threads of the program, and hide its
 * races. These functions exist only in a program that is built with it.
 */
#define TSAN_ANNOTATION(name) __attribute__((weak)) void name(const char *file, int line)
TSAN_ANNOTATION(AnnotateIgnoreSyncBegin);
TSAN_ANNOTATION(AnnotateIgnoreSyncEnd);
/* These two cover reads as well. */
TSAN_ANNOTATION(AnnotateIgnoreWritesBegin);
TSAN_ANNOTATION(AnnotateIgnoreWritesEnd);

static inline void tsan_look_away(void)
{
	if (!AnnotateIgnoreSyncBegin)
		return;
	AnnotateIgnoreSyncBegin(__FILE__, __LINE__);
	AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
}

static inline void tsan_look_again(void)
{
	if (!AnnotateIgnoreSyncBegin)
		return;
	AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
	AnnotateIgnoreSyncEnd(__FILE__, __LINE__);
}

#endif /* EMULATOR_TSAN_H */
