// SPDX-License-Identifier: MIT
#include "meter.h"

#include <malloc.h>
#include <ork/chain.h>

struct meter meter;
__thread void (*before_ioctl)(void);

void meter_reset(void)
{
	meter.ioctls = meter.chains_created = meter.buffers_created = meter.allocations = 0;
	meter.heap_bytes = meter.most_heap_bytes = 0;
}

static void *allocated(void *memory)
{
	long size = (long)malloc_usable_size(memory);
	long now = atomic_fetch_add(&meter.heap_bytes, size) + size;

	meter.allocations++;
	if (now > meter.most_heap_bytes)
		meter.most_heap_bytes = now;
	return memory;
}

static void *released(void *memory)
{
	meter.heap_bytes -= (long)malloc_usable_size(memory);
	return memory;
}

#define WRAP(type, name, ...)            \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

WRAP(int, drmIoctl, int fd, unsigned long request, void *args)
{
	meter.ioctls++;
	meter.chains_created += request == DRM_IOCTL_ORK_CHAIN_CREATE;
	meter.buffers_created += request == DRM_IOCTL_ORK_BUFFER_CREATE;
	if (before_ioctl)
		before_ioctl();
	return __real_drmIoctl(fd, request, args);
}

WRAP(void *, malloc, size_t size)
{
	return allocated(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
	return allocated(__real_calloc(count, size));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
	return allocated(__real_aligned_alloc(alignment, size));
}

WRAP(void *, realloc, void *memory, size_t size)
{
	return allocated(__real_realloc(released(memory), size));
}

WRAP(void *, reallocarray, void *memory, size_t count, size_t size)
{
	return allocated(__real_reallocarray(released(memory), count, size));
}

WRAP(void, free, void *memory)
{
	__real_free(released(memory));
}
