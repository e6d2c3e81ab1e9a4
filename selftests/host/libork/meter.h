/* SPDX-License-Identifier: MIT */
/* Counts the ioctls and allocations of libork and the test, through the linker's --wrap. */
#ifndef SELFTESTS_LIBORK_METER_H
#define SELFTESTS_LIBORK_METER_H

#include <stdatomic.h>

struct meter {
	atomic_long ioctls, chains_created, buffers_created, allocations;
	atomic_long heap_bytes, most_heap_bytes;
};

extern struct meter meter;
/* If it is set, this thread calls it before each of its ioctls. */
extern __thread void (*before_ioctl)(void);

void meter_reset(void);

#endif /* SELFTESTS_LIBORK_METER_H */
