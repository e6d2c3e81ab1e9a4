// SPDX-License-Identifier: GPL-2.0-only
/*
 * Puts the gate in the way of rknpu's other users. rknpu has no lock that we
 * could share, so its device and their buffers get copies of its tables.
 *
 * drm_ioctl() may sleep between reading a handler's address and calling it, and
 * nothing tells when the last such caller has left. So once the gate is installed
 * this module cannot be unloaded, which is why it is apart from ork_npu.
 */
#include <linux/delay.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/slab.h>

#include <drm/drm_file.h>
#include <drm/drm_managed.h>
#include <drm/drm_prime.h>

#include "ork_gate.h"
#include "ork_gate_pass.h"
#include "ork_rknpu_abi.h"

/* Calls that began before the gate was there get this long to end, or to queue their jobs. */
#define ORK_GATE_SETTLE_MS	2000

static void ork_gate_hook_object(struct drm_gem_object *gem)
{
	struct ork_gate *gate = to_ork_gate(gem->dev);

	spin_lock(&gate->lock);
	if (!gate->vendor_funcs) {
		gate->vendor_funcs = gem->funcs;
		gate->funcs = *gem->funcs;
		gate->funcs.free = ork_gate_free;
	}
	if (gem->funcs == gate->vendor_funcs) {
		/* DRM reads through this pointer with no lock. */
		smp_store_release(&gem->funcs, &gate->funcs);
	}
	spin_unlock(&gate->lock);
}

/* Ends a call that has returned @ret, and a new @handle if that is 0. */
static int ork_gate_leave_with(struct drm_file *file, int ret, const u32 *handle)
{
	struct drm_gem_object *gem = ret ? NULL : drm_gem_object_lookup(file, *handle);

	if (gem) {
		ork_gate_hook_object(gem);
		drm_gem_object_put(gem);
	}
	ork_gate_leave(to_ork_gate(file->minor->dev));
	return ret;
}

static int ork_gate_pass(struct drm_file *file, enum rknpu_ioctl nr, void *args)
{
	struct ork_gate *gate = to_ork_gate(file->minor->dev);
	int ret = ork_gate_enter(gate, file);

	if (ret)
		return ret;
	ret = ork_gate_call(file, nr, args);
	ork_gate_leave(gate);
	return ret;
}

static int ork_gate_action(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct rknpu_action *args = data;

	switch (args->action) {
	case RKNPU_ACTION_DRIVER_VERSION:
	case RKNPU_ACTION_FREQUENCY:
	case RKNPU_ACTION_VOLTAGE:
	case RKNPU_ACTION_IOMMU_ENABLED:
	case RKNPU_ACTION_RENICE:
	case RKNPU_ACTION_SRAM_TOTAL:
	case RKNPU_ACTION_SRAM_FREE:
		return ork_gate_call(file, RKNPU_ACTION, args);
	case RKNPU_ACTION_SET_DOMAIN:
		ork_gate_note_space(to_ork_gate(drm), args->value);
		break;
	}
	return ork_gate_pass(file, RKNPU_ACTION, args);
}

static int ork_gate_submit(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ork_gate *gate = to_ork_gate(drm);
	struct rknpu_submit *args = data;
	int ret = ork_gate_enter(gate, file);

	if (ret)
		return ret;
	ork_gate_note_space(gate, args->iommu_domain_id);
	/* With no mask, rknpu chooses a core and does not say which. */
	if (args->flags & RKNPU_JOB_NONBLOCK)
		ork_gate_note_strays(gate, args->core_mask ?: ORK_GATE_STRAYS);
	ret = ork_gate_call(file, RKNPU_SUBMIT, args);
	ork_gate_leave(gate);
	return ret;
}

static int ork_gate_create(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ork_gate *gate = to_ork_gate(drm);
	struct rknpu_mem_create *args = data;

	ork_gate_note_space(gate, args->iommu_domain_id);
	return ork_gate_enter(gate, file) ?:
	       ork_gate_leave_with(file, ork_gate_call(file, RKNPU_MEM_CREATE, args), &args->handle);
}

static int ork_gate_destroy(struct drm_device *drm, void *data, struct drm_file *file)
{
	return ork_gate_pass(file, RKNPU_MEM_DESTROY, data);
}

static int ork_gate_sync(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct ork_gate *gate = to_ork_gate(drm);
	int ret;

	if (!ork_gate_try_sync(gate))
		return ork_gate_pass(file, RKNPU_MEM_SYNC, data);
	ret = ork_gate_call(file, RKNPU_MEM_SYNC, data);
	ork_gate_end_sync(gate);
	return ret;
}

/* Not gem_prime_import: that runs under object_name_lock, which a turn takes too. */
static int ork_gate_import(struct drm_device *drm, struct drm_file *file, int fd, u32 *handle)
{
	struct ork_gate *gate = to_ork_gate(drm);
	typeof(ork_gate_import) *import = gate->vendor->prime_fd_to_handle ?:
					  drm_gem_prime_fd_to_handle;

	return ork_gate_enter(gate, file) ?:
	       ork_gate_leave_with(file, import(drm, file, fd, handle), handle);
}

static int ork_gate_dumb_create(struct drm_file *file, struct drm_device *drm,
				struct drm_mode_create_dumb *args)
{
	struct ork_gate *gate = to_ork_gate(drm);

	return ork_gate_enter(gate, file) ?:
	       ork_gate_leave_with(file, gate->vendor->dumb_create(file, drm, args), &args->handle);
}

/* Hooks the buffers that are there already. Returns whether anyone has one of the nodes open. */
static bool ork_gate_hook_files(struct drm_device *drm)
{
	struct drm_file *file;
	bool others = false;

	mutex_lock(&drm->filelist_mutex);
	list_for_each_entry(file, &drm->filelist, lhead) {
		struct drm_gem_object *gem;
		int handle;

		/* ork_npu's files came through no node. */
		if (!S_ISCHR(file_inode(file->filp)->i_mode))
			continue;
		others = true;
		spin_lock(&file->table_lock);
		idr_for_each_entry(&file->object_idr, gem, handle)
			ork_gate_hook_object(gem);
		spin_unlock(&file->table_lock);
	}
	mutex_unlock(&drm->filelist_mutex);
	return others;
}

/* At the device's last reference, so no file is open. */
static void ork_gate_remove(struct drm_device *drm, void *data)
{
	struct ork_gate *gate = data;

	drm->driver = gate->vendor;
	kfree(gate);
}

/* The caller has checked that @device is rknpu's. One that has a gate keeps it. */
int ork_gate_install(void *device)
{
	struct drm_device *drm = device;
	const struct drm_driver *vendor = drm->driver;
	struct ork_gate *gate;
	static bool pinned;
	int ret;

	if (vendor->ioctls[RKNPU_SUBMIT].func == ork_gate_submit)
		return 0;
	gate = kzalloc(struct_size(gate, ioctls, vendor->num_ioctls), GFP_KERNEL);
	if (!gate)
		return -ENOMEM;
	ork_gate_init(gate);
	gate->vendor = vendor;
	gate->driver = *vendor;
	gate->driver.ioctls = gate->ioctls;
	gate->driver.prime_fd_to_handle = ork_gate_import;
	if (vendor->dumb_create)
		gate->driver.dumb_create = ork_gate_dumb_create;
	memcpy(gate->ioctls, vendor->ioctls, flex_array_size(gate, ioctls, vendor->num_ioctls));
	/* MEM_MAP only looks up an offset. */
	gate->ioctls[RKNPU_ACTION].func = ork_gate_action;
	gate->ioctls[RKNPU_SUBMIT].func = ork_gate_submit;
	gate->ioctls[RKNPU_MEM_CREATE].func = ork_gate_create;
	gate->ioctls[RKNPU_MEM_DESTROY].func = ork_gate_destroy;
	gate->ioctls[RKNPU_MEM_SYNC].func = ork_gate_sync;
	ret = drmm_add_action_or_reset(drm, ork_gate_remove, gate);
	if (ret)
		return ret;

	if (!pinned)
		__module_get(THIS_MODULE);
	pinned = true;
	/* drm_ioctl() reads through this pointer with no lock. */
	smp_store_release(&drm->driver, &gate->driver);

	/* Nothing is known of what those who came first have done. */
	if (ork_gate_hook_files(drm)) {
		msleep(ORK_GATE_SETTLE_MS);
		ork_gate_hook_files(drm);
		ork_gate_note_space(gate, U32_MAX);
		ork_gate_note_strays(gate, ORK_GATE_STRAYS);
	}
	return 0;
}
EXPORT_SYMBOL_GPL(ork_gate_install);

MODULE_DESCRIPTION("Lets ork_npu and rknpu's other users take turns");
MODULE_LICENSE("GPL");
