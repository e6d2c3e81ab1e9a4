// SPDX-License-Identifier: MIT
/*
 * "DMA" buffers are ordinary mappings. One pointer may serve as A and as C, and
 * the CPU may write it, so it cannot be a buffer that the NPU's results land in.
 */
#include <errno.h>
#include <linux/dma-buf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include "compat.h"

struct dma_buffer {
	struct view bytes;
	int fd; /* -1 unless imported */
	LIST_ENTRY(dma_buffer) link;
};

/* Shared memory of another kind refuses this, and needs none. */
static void cpu_access(const struct dma_buffer *buffer, uint64_t edge)
{
	struct dma_buf_sync sync = { .flags = edge | DMA_BUF_SYNC_RW };

	if (buffer->fd >= 0)
		drmIoctl(buffer->fd, DMA_BUF_IOCTL_SYNC, &sync);
}

static void *map(const char *call, ork_npu *ctx, int fd, size_t size)
{
	int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED;
	struct dma_buffer *buffer;
	void *data;

	if (ork_compat_check_pointer(call, "the context", ctx))
		return NULL;
	buffer = ork_compat_alloc(call, 1, sizeof(*buffer));
	if (!buffer)
		return NULL;
	data = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
	if (data == MAP_FAILED) {
		ork_compat_fail(call, RC_FAILED, "cannot map %zu bytes: %s", size, strerror(errno));
		free(buffer);
		return NULL;
	}
	buffer->bytes = ork_compat_dense(data, size, 1, 1, 1);
	buffer->fd = fd;
	cpu_access(buffer, DMA_BUF_SYNC_START);
	pthread_mutex_lock(&ctx->lock);
	LIST_INSERT_HEAD(&ctx->buffers, buffer, link);
	pthread_mutex_unlock(&ctx->lock);
	return data;
}

void *ork_dma_alloc(ork_npu *ctx, size_t size)
{
	return map(__func__, ctx, -1, size);
}

void *ork_dma_import_fd(ork_npu *ctx, int dmabuf_fd, size_t size)
{
	off_t present = lseek(dmabuf_fd, 0, SEEK_END);

	if (present < 0)
		ork_compat_fail(__func__, RC_ARGUMENT, "descriptor %d: %s", dmabuf_fd,
				strerror(errno));
	else if ((size_t)present < size)
		ork_compat_fail(__func__, RC_ARGUMENT, "the dma-buf has %zu bytes, not %zu",
				(size_t)present, size);
	else
		return map(__func__, ctx, dmabuf_fd, size);
	return NULL;
}

/*
 * The application may touch an import at any time, so CPU access stays open.
 * Closing it writes back the CPU's stores, and opening it shows everyone else's.
 */
void ork_compat_sync(ork_npu *ctx, const struct view *views, size_t count)
{
	if (!ctx)
		return;
	pthread_mutex_lock(&ctx->lock);
	for (struct dma_buffer *it = LIST_FIRST(&ctx->buffers); it; it = LIST_NEXT(it, link)) {
		if (ork_compat_overlaps(&it->bytes, views, count)) {
			cpu_access(it, DMA_BUF_SYNC_END);
			cpu_access(it, DMA_BUF_SYNC_START);
		}
	}
	pthread_mutex_unlock(&ctx->lock);
}

bool ork_compat_in_buffer(ork_npu *ctx, const struct view *view)
{
	struct dma_buffer *it = LIST_FIRST(&ctx->buffers);

	while (it && !ork_compat_overlaps(&it->bytes, view, 1))
		it = LIST_NEXT(it, link);
	return it;
}

void ork_dma_import_sync(ork_npu *ctx, void *ptr, size_t size)
{
	struct view bytes = ork_compat_dense(ptr, size ? size : 1, 1, 1, 1);

	ork_compat_sync(ctx, &bytes, 1);
}

void ork_dma_free(ork_npu *ctx, void *ptr)
{
	struct dma_buffer *buffer;

	if (!ptr || ork_compat_check_pointer(__func__, "the context", ctx))
		return;
	pthread_mutex_lock(&ctx->lock);
	buffer = LIST_FIRST(&ctx->buffers);
	while (buffer && buffer->bytes.base != ptr)
		buffer = LIST_NEXT(buffer, link);
	if (buffer)
		LIST_REMOVE(buffer, link);
	pthread_mutex_unlock(&ctx->lock);
	if (!buffer) {
		ork_compat_fail(__func__, RC_ARGUMENT, "%p is not a buffer of this context", ptr);
		return;
	}
	cpu_access(buffer, DMA_BUF_SYNC_END);
	munmap(ptr, buffer->bytes.element_bytes);
	if (buffer->fd >= 0)
		close(buffer->fd);
	free(buffer);
}

void ork_compat_free_buffers(ork_npu *ctx)
{
	while (!LIST_EMPTY(&ctx->buffers))
		ork_dma_free(ctx, LIST_FIRST(&ctx->buffers)->bytes.base);
}
