// SPDX-License-Identifier: MIT
/* Finds and opens ork_npu's render node, or says why there is none. */
#include "device/device.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include "base/util.h"

#define FIRST_MINOR 128
#define MINORS 64
#define NODE DRM_DIR_NAME "/" DRM_RENDER_MINOR_NAME "%d"
#define ONE_RELEASE "install both from one release, and reload the module"
#define NO_BOARD "Without a board, run the program under `ork-emulate`"

int ork_device_ioctl(const struct ork_device *device, unsigned long request, void *args)
{
	if (ork_device_inherited(device))
		return -ECHILD;
	return drmIoctl(device->fd, request, args) ? -errno : 0;
}

int ork_device_check_owner(const struct ork_device *device, const char *action,
			   struct ork_error *err)
{
	return ork_device_inherited(device) ? ork_fail_errno(err, -ECHILD, action) : 0;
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

/*
 * Searches downwards: rknpu's node comes before ours, and whoever opens it counts as its user.
 * `ork doctor` tells the rarer causes of a failure apart.
 */
static int find_node(struct ork_error *err)
{
	int denied = 0;

	for (int minor = FIRST_MINOR + MINORS - 1; minor >= FIRST_MINOR; minor--) {
		int fd = open_node(minor);

		if (fd >= 0)
			return fd;
		if (fd == -EMFILE || fd == -ENFILE)
			return ork_fail(err, fd, "cannot look for the NPU: %s", strerror(-fd));
		/* The first open runs probe jobs, which need the NPU and a little of its memory. */
		if (fd == -ETIMEDOUT || fd == -ENOSPC || fd == -ENOMEM)
			return ork_fail_errno(err, fd, "open the device");
		if (!denied && (fd == -EACCES || fd == -EPERM))
			denied = minor;
	}
	/* A container may have no sysfs to ask. */
	if (!access("/sys/module", F_OK) && access("/sys/module/" DRM_ORK_NAME, F_OK))
		return ork_fail(
			err, -ENODEV,
			"the ork_npu module is not loaded: run `sudo modprobe ork_npu`, and "
			"`ork doctor` if that fails. " NO_BOARD);
	if (denied)
		return ork_fail(err, -EACCES,
				"no permission to open " NODE
				": run `sudo usermod -aG render $USER` and log in again",
				denied);
	return ork_fail(err, -ENODEV,
			"no node in " DRM_DIR_NAME " is ork_npu's: run `sudo modprobe ork_npu` and "
			"`ork doctor`, and give a container the node with --device. " NO_BOARD);
}

static int check_module(struct ork_device *device, struct ork_error *err)
{
	struct drm_ork_query2 query;
	int ret = ork_device_query(device, &query.base, sizeof(query), err);

	if (ret)
		return ret;
	if (query.base.abi_version != DRM_ORK_ABI_VERSION)
		return ork_fail(
			err, -EPROTO,
			"the ork_npu module has interface version %u, but this libork needs "
			"%u: " ONE_RELEASE,
			query.base.abi_version, DRM_ORK_ABI_VERSION);
	if (~query.forms & ((1U << ORK_FORM_COUNT) - 1) ||
	    !(query.submit_flags & DRM_ORK_SUBMIT_TENTATIVE))
		return ork_fail(err, -EPROTO,
				"the ork_npu module is older than this libork: " ONE_RELEASE);
	if (query.base.health != DRM_ORK_HEALTHY)
		return ork_fail_errno(err, -ENOTRECOVERABLE, "use the device");
	device->max_tasks = query.base.max_tasks;
	return 0;
}

static int own(struct ork_device *device, struct ork_error *err)
{
	void *page = mmap(NULL, sizeof(*device->process), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (page == MAP_FAILED)
		return ork_out_of_memory(err);
	device->process = page;
	if (madvise(page, sizeof(*device->process), MADV_WIPEONFORK))
		return ork_fail_errno(err, -errno, "open the device");
	device->process->owner = true;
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
	ret = new->fd < 0 ? new->fd : own(new, err);
	if (!ret)
		ret = check_module(new, err);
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
	if (device && device->process)
		munmap(device->process, sizeof(*device->process));
	free(device);
}

int ork_device_fd(const struct ork_device *device)
{
	return device->fd;
}

int ork_device_query(struct ork_device *device, struct drm_ork_query *query, size_t size,
		     struct ork_error *err)
{
	struct drm_ork_query2 known = { 0 };
	int ret = ork_device_ioctl(device, DRM_IOCTL_ORK_QUERY2, &known);

	memset(query, 0, size);
	if (ret)
		return ork_fail_errno(err, ret, "query the device");
	memcpy(query, &known, size < sizeof(known) ? size : sizeof(known));
	return 0;
}
