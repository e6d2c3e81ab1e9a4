// SPDX-License-Identifier: GPL-2.0-only
/* The functions behind kernel.h. */
#include "kernel.h"

#include <sys/uio.h>
#include <unistd.h>

/* Seeded, so that a run can be repeated. */
static unsigned short random_state[3] = { 1, 2, 3 };

u64 get_random_u64(void)
{
	u64 high = (u32)jrand48(random_state);

	return high << 32 | (u32)jrand48(random_state);
}

void get_random_bytes(void *to, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)to)[i] = (char)get_random_u64();
}

/* Through the real kernel, so that a bad pointer is an error and not a crash. */
bool copy_from_user(void *to, const void *from, size_t size)
{
	struct iovec local = { to, size }, remote = { (void *)from, size };

	return process_vm_readv(getpid(), &local, 1, &remote, 1, 0) != (ssize_t)size;
}

bool copy_to_user(void *to, const void *from, size_t size)
{
	struct iovec local = { (void *)from, size }, remote = { to, size };

	return process_vm_writev(getpid(), &local, 1, &remote, 1, 0) != (ssize_t)size;
}

/* The module holds @user_size between @size and a page. */
int copy_struct_from_user(void *to, size_t size, const void *from, size_t user_size)
{
	char whole[PAGE_SIZE];

	if (copy_from_user(whole, from, user_size))
		return -EFAULT;
	for (size_t i = size; i < user_size; i++) {
		if (whole[i])
			return -E2BIG;
	}
	memcpy(to, whole, size);
	return 0;
}

void mutex_lock(struct mutex *lock)
{
	while (lock->held)
		clock_sleep_until(CLOCK_NEVER, &lock->held);
	lock->held = true;
}

int xa_insert_lowest(struct xarray *xa, u32 *id, void *entry, u32 last)
{
	u32 lowest = 1;

	while (xa_load(xa, lowest))
		lowest++;
	if (lowest > last)
		return -EBUSY;
	if (lowest >= xa->size) {
		u32 size = 2 * lowest;
		void **entries = reallocarray(xa->entries, size, sizeof(*entries));

		if (!entries)
			return -ENOMEM;
		memset(entries + xa->size, 0, (size - xa->size) * sizeof(*entries));
		*xa = (struct xarray){ entries, size };
	}
	xa->entries[lowest] = entry;
	*id = lowest;
	return 0;
}

void *xa_erase(struct xarray *xa, u32 id)
{
	void *entry = xa_load(xa, id);

	if (entry)
		xa->entries[id] = NULL;
	return entry;
}

void drm_gem_private_object_init(struct drm_device *drm, struct drm_gem_object *gem, size_t size)
{
	gem->references = 1;
	gem->dev = drm;
	gem->size = size;
}

int drm_gem_create_mmap_offset(struct drm_gem_object *gem)
{
	static u64 next = 1ULL << 32;

	gem->vma_node = next;
	next += gem->size;
	return 0;
}

int drm_gem_handle_create(struct drm_file *file, struct drm_gem_object *gem, u32 *handle)
{
	int ret = xa_insert_lowest(&file->objects, handle, gem, INT32_MAX);

	gem->references += !ret;
	return ret;
}

struct drm_gem_object *drm_gem_object_lookup(struct drm_file *file, u32 handle)
{
	struct drm_gem_object *gem = xa_load(&file->objects, handle);

	if (gem)
		gem->references++;
	return gem;
}

void drm_gem_object_put(struct drm_gem_object *gem)
{
	if (!--gem->references)
		gem->funcs->free(gem);
}
