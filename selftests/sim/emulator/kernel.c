// SPDX-License-Identifier: GPL-2.0-only
/* The functions behind kernel.h. */
#include "kernel.h"

#include <linux/futex.h>
#include <sys/syscall.h>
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

/*
 * Asks the real kernel, so that a bad pointer is an error and not a crash. These two
 * futex operations do no harm: one reads a word, and the other adds 0 to it.
 */
static bool accessible(const void *address, size_t size, bool write)
{
	uintptr_t start = (uintptr_t)address & ~3UL, end = (uintptr_t)address + size;

	for (uintptr_t word = start; size && word < end; word = PAGE_ALIGN(word + 1)) {
		if (syscall(SYS_futex, word,
			    write ? FUTEX_WAKE_OP_PRIVATE : FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, word,
			    FUTEX_OP(FUTEX_OP_ADD, 0, 0, 0)) < 0 &&
		    errno != EAGAIN)
			return false;
	}
	return end >= start;
}

bool copy_from_user(void *to, const void *from, size_t size)
{
	if (!accessible(from, size, false))
		return true;
	if (size)
		memcpy(to, from, size);
	return false;
}

bool copy_to_user(void *to, const void *from, size_t size)
{
	return !accessible(to, size, true) || copy_from_user(to, from, size);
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
