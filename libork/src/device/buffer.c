// SPDX-License-Identifier: MIT
/* Device buffers, each mapped for as long as it lives. */
#include <sys/mman.h>
#include <xf86drm.h>

#include "base/util.h"
#include "device/device.h"

struct ork_buffer {
	struct ork_device *device;
	void *data;
	size_t size;
	uint32_t handle;
	uint32_t space;
	uint32_t flags;
};

static int explain_create(const struct ork_buffer *buffer, int code, struct ork_error *err)
{
	struct drm_ork_query query;

	if (code == -EINVAL && !buffer->size)
		return ork_fail(err, code, "a buffer cannot be empty");
	if (ork_device_query(buffer->device, &query, sizeof(query), NULL))
		return ork_fail_errno(err, code, "create a buffer");
	if (buffer->space >= query.space_count || buffer->space >= DRM_ORK_MAX_SPACES)
		return ork_fail(err, code, "there is no address space %u: the device has %u",
				buffer->space, query.space_count);
	switch (code) {
	case -E2BIG:
		return ork_fail(err, code, "a buffer of %zu bytes is over the limit of %llu",
				buffer->size, query.max_buffer_size);
	case -ENOSPC:
		return ork_fail(err, code,
				"no room for %zu bytes in address space %u, where %llu of %llu are "
				"taken: free some buffers or use another space",
				buffer->size, buffer->space, query.space_used[buffer->space],
				query.space_size);
	case -ENOMEM:
		return ork_fail(err, code, "out of memory for a buffer of %zu bytes", buffer->size);
	default:
		if (buffer->flags & ~DRM_ORK_BUFFER_OUTPUT)
			return ork_fail(err, code, "unknown buffer flags %#x", buffer->flags);
		return ork_fail_errno(err, code, "create a buffer");
	}
}

static int create_and_map(struct ork_buffer *buffer, struct ork_error *err)
{
	struct drm_ork_buffer_create args = {
		.size = buffer->size,
		.space = buffer->space,
		.flags = buffer->flags,
	};
	int prot = buffer->flags & DRM_ORK_BUFFER_OUTPUT ? PROT_READ : PROT_READ | PROT_WRITE;
	int fd = buffer->device->fd;
	int ret = ork_device_ioctl(buffer->device, DRM_IOCTL_ORK_BUFFER_CREATE, &args);

	if (ret)
		return explain_create(buffer, ret, err);
	buffer->handle = args.handle;
	buffer->data = mmap(NULL, buffer->size, prot, MAP_SHARED, fd, (off_t)args.mmap_offset);
	if (buffer->data != MAP_FAILED)
		return 0;
	ret = -errno;
	drmCloseBufferHandle(fd, args.handle);
	return ork_fail_errno(err, ret, "map a buffer");
}

int ork_buffer_create(struct ork_device *device, size_t size, uint32_t space, uint32_t flags,
		      struct ork_buffer **buffer, struct ork_error *err)
{
	struct ork_buffer *new = malloc(sizeof(*new));
	int ret;

	*buffer = NULL;
	if (!new)
		return ork_fail_errno(err, -ENOMEM, "create a buffer");
	*new = (struct ork_buffer){
		.device = device, .size = size, .space = space, .flags = flags
	};
	ret = create_and_map(new, err);
	if (ret) {
		free(new);
		return ret;
	}
	*buffer = new;
	return 0;
}

void ork_buffer_destroy(struct ork_buffer *buffer)
{
	if (!buffer)
		return;
	munmap(buffer->data, buffer->size);
	if (!ork_device_inherited(buffer->device))
		drmCloseBufferHandle(buffer->device->fd, buffer->handle);
	free(buffer);
}

void *ork_buffer_data(const struct ork_buffer *buffer)
{
	return buffer->data;
}

size_t ork_buffer_size(const struct ork_buffer *buffer)
{
	return buffer->size;
}

uint32_t ork_buffer_space(const struct ork_buffer *buffer)
{
	return buffer->space;
}

uint32_t ork_buffer_flags(const struct ork_buffer *buffer)
{
	return buffer->flags;
}

uint32_t ork_buffer_handle(const struct ork_buffer *buffer)
{
	return buffer->handle;
}

static int sync_range(struct ork_buffer *buffer, uint32_t flags, size_t offset, size_t size,
		      struct ork_error *err)
{
	struct drm_ork_buffer_sync args = {
		.handle = buffer->handle,
		.flags = flags,
		.offset = offset,
		.size = size,
	};
	int ret = ork_device_ioctl(buffer->device, DRM_IOCTL_ORK_BUFFER_SYNC, &args);
	const char *cause;

	if (!ret)
		return 0;
	if (offset > buffer->size || size > buffer->size - offset)
		cause = "the range runs past its end";
	else if (!flags != !(buffer->flags & DRM_ORK_BUFFER_OUTPUT))
		cause = "inputs are synced, and outputs seeded";
	else if (ret == -EBUSY)
		cause = "a job holds the range; drain it first";
	else if (ret == -EINVAL && flags && (offset | size) % ORK_LINE_BYTES)
		cause = "seeds take whole 64-byte lines";
	else
		return ork_fail_errno(err, ret, flags ? "seed a buffer" : "sync a buffer");
	return ork_fail(err, ret, "cannot %s %zu bytes at offset %zu of a %zu-byte buffer: %s",
			flags ? "seed" : "sync", size, offset, buffer->size, cause);
}

int ork_buffer_sync(struct ork_buffer *buffer, size_t offset, size_t size, struct ork_error *err)
{
	return sync_range(buffer, 0, offset, size, err);
}

int ork_buffer_seed(struct ork_buffer *buffer, size_t offset, size_t size, struct ork_error *err)
{
	return sync_range(buffer, DRM_ORK_SYNC_SEED, offset, size, err);
}
