// SPDX-License-Identifier: MIT
#include "npu.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "must.h"

#define FIRST_RENDER_MINOR 128
#define RENDER_MINORS 64

/* Downwards: rknpu's node comes before ours, and whoever opens it is its user for a moment. */
int npu_open_driver(const char *driver)
{
	/* rknpu's node comes before ours, and opening the wrong one has effects. */
	bool downwards = !strcmp(driver, DRM_ORK_NAME);

	for (int step = 0; step < RENDER_MINORS; step++) {
		int i = downwards ? RENDER_MINORS - 1 - step : step;
		char path[32], name[32] = "";
		struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };
		int fd;

		(void)snprintf(path, sizeof(path), "/dev/dri/renderD%d", FIRST_RENDER_MINOR + i);
		fd = TEMP_FAILURE_RETRY(open(path, O_RDWR | O_CLOEXEC));
		if (fd < 0)
			continue;
		if (!npu_ioctl(fd, DRM_IOCTL_VERSION, &version) && strcmp(name, driver) == 0)
			return fd;
		close(fd);
	}
	return -ENODEV;
}

bool npu_shared(int fd)
{
	return npu_query2(fd).flags & DRM_ORK_QUERY_SHARED;
}

int npu_open(void)
{
	return npu_open_driver(DRM_ORK_NAME);
}

int npu_ioctl_once(int fd, unsigned long request, void *args)
{
	return ioctl(fd, request, args) ? -errno : 0;
}

int npu_ioctl(int fd, unsigned long request, void *args)
{
	int ret;

	do
		ret = npu_ioctl_once(fd, request, args);
	while (ret == -EINTR);
	return ret;
}

struct drm_ork_query npu_query(int fd)
{
	return npu_query2(fd).base;
}

struct drm_ork_query2 npu_query2(int fd)
{
	struct drm_ork_query2 query = { 0 };

	MUST(!npu_ioctl(fd, DRM_IOCTL_ORK_QUERY2, &query));
	return query;
}

int npu_buffer_try(int fd, size_t size, uint32_t space, uint32_t flags, struct npu_buffer *buffer)
{
	struct drm_ork_buffer_create args = { .size = size, .space = space, .flags = flags };
	int access = flags & DRM_ORK_BUFFER_OUTPUT ? PROT_READ : PROT_READ | PROT_WRITE;
	int ret = npu_ioctl(fd, DRM_IOCTL_ORK_BUFFER_CREATE, &args);
	void *data;

	if (ret)
		return ret;
	data = mmap(NULL, size, access, MAP_SHARED, fd, (off_t)args.mmap_offset);
	if (data == MAP_FAILED) {
		ret = -errno;
		MUST(!npu_handle_close(fd, args.handle));
		return ret;
	}
	*buffer = (struct npu_buffer){ args.handle, args.mmap_offset, size, data };
	return 0;
}

struct npu_buffer npu_buffer_create(int fd, size_t size, uint32_t space, uint32_t flags)
{
	struct npu_buffer buffer = { 0 };

	MUST(!npu_buffer_try(fd, size, space, flags, &buffer));
	return buffer;
}

void npu_buffer_free(int fd, struct npu_buffer *buffer)
{
	if (buffer->data)
		MUST(!munmap(buffer->data, buffer->size));
	if (buffer->handle)
		MUST(!npu_handle_close(fd, buffer->handle));
	*buffer = (struct npu_buffer){ 0 };
}

int npu_buffer_sync(int fd, uint32_t handle, uint32_t flags, uint64_t offset, uint64_t size)
{
	struct drm_ork_buffer_sync args = { handle, flags, offset, size };

	return npu_ioctl(fd, DRM_IOCTL_ORK_BUFFER_SYNC, &args);
}

int npu_handle_close(int fd, uint32_t handle)
{
	struct drm_gem_close args = { .handle = handle };

	return npu_ioctl(fd, DRM_IOCTL_GEM_CLOSE, &args);
}

int npu_chain_destroy(int fd, uint32_t handle)
{
	struct drm_ork_chain_destroy args = { .handle = handle };

	return npu_ioctl(fd, DRM_IOCTL_ORK_CHAIN_DESTROY, &args);
}
