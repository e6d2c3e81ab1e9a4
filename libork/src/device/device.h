/* SPDX-License-Identifier: MIT */
#ifndef ORK_SRC_DEVICE_H
#define ORK_SRC_DEVICE_H

#include <ork/chain.h>

struct ork_device {
	int fd;
	uint32_t max_tasks;
};

/* Restarts after a signal. Returns 0 or a negative errno. */
int ork_device_ioctl(const struct ork_device *device, unsigned long request, void *args);

#endif /* ORK_SRC_DEVICE_H */
