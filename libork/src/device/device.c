// SPDX-License-Identifier: MIT
/* Finds and opens ork_npu's render node, or says why there is none. */
#include "device/device.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

#include "base/error.h"
#include "device/refusal.h"

#define FIRST_MINOR 128
#define MINORS 64
#define NODE DRM_DIR_NAME "/" DRM_RENDER_MINOR_NAME "%d"
#define SYSFS_NODE "/sys/bus/platform/devices/" DRM_ORK_NAME "/drm/" DRM_RENDER_MINOR_NAME "%d"
#define JOIN_GROUP "run `sudo usermod -aG render $USER` and log in again"

int ork_device_ioctl(const struct ork_device *device, unsigned long request, void *args)
{
	return drmIoctl(device->fd, request, args) ? -errno : 0;
}

/* A descriptor, or a negative errno: -ENOENT also for another driver's node. */
static int open_node(int minor)
{
	drmVersionPtr version;
	char path[32];
	bool ours;
	int fd;

	snprintf(path, sizeof(path), NODE, minor);
	fd = TEMP_FAILURE_RETRY(open(path, O_RDWR | O_CLOEXEC));
	if (fd < 0)
		return -errno;
	version = drmGetVersion(fd);
	ours = version && version->name && !strcmp(version->name, DRM_ORK_NAME);
	drmFreeVersion(version);
	if (ours)
		return fd;
	close(fd);
	return -ENOENT;
}

static bool is_denial(int code)
{
	return code == -EACCES || code == -EPERM;
}

/* Sysfs names this node as ours, and opening it gave @code. */
static int explain_our_node(int minor, int code, struct ork_error *err)
{
	if (is_denial(code))
		return ork_fail(err, -EACCES, "no permission to open " NODE ": " JOIN_GROUP, minor);
	if (code == -ENOENT)
		return ork_fail(err, -ENODEV,
				"ork_npu is loaded, but its node is not in " DRM_DIR_NAME
				": if this is a container, start it with --device " NODE,
				minor);
	return ork_fail(err, code, "cannot open " NODE ": %s", minor, strerror(-code));
}

/* Any node that would not open may be ours. */
static int explain_without_sysfs(const int *codes, struct ork_error *err)
{
	for (int i = 0; i < MINORS; i++) {
		if (is_denial(codes[i]))
			return ork_fail(err, -EACCES,
					"no permission to open " NODE
					", which may be ork_npu's node: " JOIN_GROUP,
					FIRST_MINOR + i);
		if (codes[i] != -ENOENT)
			return explain_our_node(FIRST_MINOR + i, codes[i], err);
	}
	return ork_fail(err, -ENODEV,
			"no node in " DRM_DIR_NAME " is ork_npu's: run `sudo modprobe ork_npu` on "
			"the host, and give a container the node with --device");
}

/* @codes holds what each node gave. */
static int explain_absence(const int *codes, struct ork_error *err)
{
	char path[64];

	if (access("/sys/module", F_OK))
		return explain_without_sysfs(codes, err);
	if (access("/sys/module/" DRM_ORK_NAME, F_OK))
		return ork_fail(err, -ENODEV,
				"the ork_npu module is not loaded: run `sudo modprobe ork_npu`, "
				"and `ork doctor` if that fails");
	for (int i = 0; i < MINORS; i++) {
		snprintf(path, sizeof(path), SYSFS_NODE, FIRST_MINOR + i);
		if (!access(path, F_OK))
			return explain_our_node(FIRST_MINOR + i, codes[i], err);
	}
	return ork_fail(err, -ENODEV,
			"ork_npu is loaded, but is waiting for the vendor's rknpu driver: "
			"run `ork doctor` to see why that has not bound");
}

static int find_node(struct ork_error *err)
{
	int codes[MINORS];

	for (int i = 0; i < MINORS; i++) {
		codes[i] = open_node(FIRST_MINOR + i);
		if (codes[i] >= 0)
			return codes[i];
		if (codes[i] == -EMFILE || codes[i] == -ENFILE)
			return ork_fail(err, codes[i], "cannot look for the NPU: %s",
					strerror(-codes[i]));
	}
	return explain_absence(codes, err);
}

static int check_module(struct ork_device *device, struct ork_error *err)
{
	struct drm_ork_query query;
	int ret = ork_device_query(device, &query, sizeof(query), err);

	if (ret)
		return ret;
	if (query.abi_version != DRM_ORK_ABI_VERSION)
		return ork_fail(
			err, -EPROTO,
			"the ork_npu module has interface version %u, but this libork needs "
			"%u: install both from one release, and reload the module",
			query.abi_version, DRM_ORK_ABI_VERSION);
	if (query.health != DRM_ORK_HEALTHY)
		return ork_fail_errno(err, -ENOTRECOVERABLE, "use the device");
	device->max_tasks = query.max_tasks;
	return 0;
}

int ork_device_open(struct ork_device **device, struct ork_error *err)
{
	struct ork_device *new = calloc(1, sizeof(*new));
	int ret;

	*device = NULL;
	if (!new)
		return ork_fail_errno(err, -ENOMEM, "open the device");
	new->fd = find_node(err);
	ret = new->fd < 0 ? new->fd : check_module(new, err);
	if (ret) {
		ork_device_close(new);
		return ret;
	}
	*device = new;
	return 0;
}

void ork_device_close(struct ork_device *device)
{
	if (device && device->fd >= 0)
		close(device->fd);
	free(device);
}

int ork_device_fd(const struct ork_device *device)
{
	return device->fd;
}

int ork_device_query(struct ork_device *device, struct drm_ork_query *query, size_t size,
		     struct ork_error *err)
{
	struct drm_ork_query known = { 0 };
	int ret = ork_device_ioctl(device, DRM_IOCTL_ORK_QUERY, &known);

	memset(query, 0, size);
	if (ret)
		return ork_fail_errno(err, ret, "query the device");
	memcpy(query, &known, size < sizeof(known) ? size : sizeof(known));
	return 0;
}
