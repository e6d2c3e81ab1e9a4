// SPDX-License-Identifier: GPL-2.0-only
/*
 * The only file that reaches into rknpu. That driver exports nothing, so this
 * opens its render node privately and calls its ioctl handlers with kernel
 * arguments, through public DRM structures alone.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/of_platform.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/slab.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>

#include "ork_device.h"
#include "ork_rknpu.h"
#include "ork_vendor.h"

#define ORK_VENDOR_COMPATIBLE	"rockchip,rk3588-rknpu"

struct ork_vendor {
	struct device *npu;
	struct drm_minor *minor;
	struct file *file;		/* open while there are clients */
	struct list_head objects;
};

static const size_t ork_vendor_sizes[] = {
	[RKNPU_ACTION] = sizeof(struct rknpu_action),
	[RKNPU_SUBMIT] = sizeof(struct rknpu_submit),
	[RKNPU_MEM_CREATE] = sizeof(struct rknpu_mem_create),
};

static int ork_vendor_call(struct ork_device *odev, enum rknpu_ioctl nr, void *args)
{
	const struct drm_ioctl_desc *ioctl = &odev->vendor->minor->dev->driver->ioctls[nr];

	lockdep_assert_held(&odev->hw_lock);
	return drm_ioctl_kernel(odev->vendor->file, ioctl->func, args, ioctl->flags);
}

int ork_vendor_open(struct ork_device *odev)
{
	struct drm_minor *minor = odev->vendor->minor;
	const struct file_operations *fops = minor->dev->driver->fops;
	struct inode *inode;
	struct file *file;
	int ret = -ENOMEM;

	file = anon_inode_getfile(DRM_ORK_NAME, fops, NULL, O_RDWR);
	if (IS_ERR(file))
		return PTR_ERR(file);

	/* drm_open() wants nothing from the inode but its minor. */
	inode = alloc_anon_inode(file_inode(file)->i_sb);
	if (!IS_ERR(inode)) {
		inode->i_rdev = minor->kdev->devt;
		ret = fops->open(inode, file);
		iput(inode);
	}
	if (ret) {
		/* It must not reach drm_release(), and fput() may outlast this module. */
		replace_fops(file, &generic_ro_fops);
		fput(file);
		return ret;
	}
	odev->vendor->file = file;
	return 0;
}

/* The file holds no handles, so its deferred release never enters rknpu. */
void ork_vendor_close(struct ork_device *odev)
{
	if (!odev->vendor || !odev->vendor->file)
		return;
	fput(odev->vendor->file);
	odev->vendor->file = NULL;
}

int ork_vendor_alloc(struct ork_device *odev, struct ork_vendor_object *object, u32 space,
		     size_t size, bool descriptors)
{
	struct drm_file *file = odev->vendor->file->private_data;
	struct rknpu_mem_create args = {
		.flags = rknpu_mem_flags(descriptors),
		.size = size,
		.iommu_domain_id = space,
	};
	int ret;

	ret = ork_vendor_select(odev, space);
	if (ret)
		return ret;
	ret = ork_vendor_call(odev, RKNPU_MEM_CREATE, &args);
	/* rknpu says -EFAULT for a full space, and shmem -ENOSPC when it has no memory. */
	if (ret)
		return ret == -EFAULT ? -ENOSPC : -ENOMEM;

	/* The last put does all that MEM_DESTROY does, and needs no file. */
	object->gem = drm_gem_object_lookup(file, args.handle);
	drm_gem_handle_delete(file, args.handle);
	object->cookie = args.obj_addr;
	object->iova = args.dma_addr;
	list_add(&object->node, &odev->vendor->objects);
	return 0;
}

/* A fresh table of CPU pages, for the caller to free. */
struct sg_table *ork_vendor_pages(struct ork_vendor_object *object)
{
	return object->gem->funcs->get_sg_table(object->gem);
}

void ork_vendor_free(struct ork_vendor_object *object)
{
	if (!object->gem)
		return;
	list_del(&object->node);
	drm_gem_object_put(object->gem);
	object->gem = NULL;
}

/*
 * rknpu may cut power as soon as a call returns, while writes still trail. It
 * first waits for its device to suspend, and tries again later if it does not.
 */
void ork_vendor_hold_power(struct ork_device *odev)
{
	pm_runtime_get_noresume(odev->vendor->npu);
}

void ork_vendor_release_power(struct ork_device *odev)
{
	pm_runtime_put(odev->vendor->npu);
}

/*
 * Fails if another user of rknpu keeps a different space busy for 6 s. That is
 * harmless here, whereas inside a submit it corrupts rknpu's use count.
 */
int ork_vendor_select(struct ork_device *odev, u32 space)
{
	struct rknpu_action args = { RKNPU_ACTION_SET_DOMAIN, space };

	return ork_vendor_call(odev, RKNPU_ACTION, &args) ? -ETIMEDOUT : 0;
}

int ork_vendor_submit(struct ork_device *odev, const struct ork_vendor_job *job)
{
	struct rknpu_submit args;

	rknpu_submit_init(&args, job);
	return ork_vendor_call(odev, RKNPU_SUBMIT, &args);
}

int ork_vendor_reset(struct ork_device *odev)
{
	struct rknpu_action args = { RKNPU_ACTION_RESET };

	return ork_vendor_call(odev, RKNPU_ACTION, &args);
}

static void ork_vendor_report_soc(void)
{
	struct device_node *node = of_find_node_by_name(NULL, "npu");
	const char *found = "no NPU";

	of_property_read_string(node, "compatible", &found);
	pr_err("found %s in the device tree, but needs %s: use an RK3588 or RK3583 with Rockchip's 6.1 kernel\n",
	       found, ORK_VENDOR_COMPATIBLE);
	of_node_put(node);
}

/* The NPU's device, bound or not, with a reference; or NULL, after saying why. */
struct device *ork_vendor_find(void)
{
	struct device_node *node = of_find_compatible_node(NULL, NULL, ORK_VENDOR_COMPATIBLE);
	struct platform_device *pdev;

	if (!node) {
		ork_vendor_report_soc();
		return NULL;
	}
	pdev = of_find_device_by_node(node);
	of_node_put(node);
	if (!pdev) {
		pr_err("the NPU is disabled in the device tree: apply ork_npu's overlay and reboot\n");
		return NULL;
	}
	return &pdev->dev;
}

static int ork_vendor_is_render_node(struct device *child, void *unused)
{
	return str_has_prefix(dev_name(child), "renderD") > 0;
}

static int ork_vendor_check_driver(struct ork_device *odev, const struct drm_driver *driver)
{
	bool known = !strcmp(driver->name, "rknpu") &&
		     driver->num_ioctls >= ARRAY_SIZE(ork_vendor_sizes);
	unsigned int nr;

	for (nr = 0; known && nr < ARRAY_SIZE(ork_vendor_sizes); nr++)
		known = _IOC_SIZE(driver->ioctls[nr].cmd) == ork_vendor_sizes[nr];
	odev->vendor_version = driver->major * 10000 + driver->minor * 100 + driver->patchlevel;
	if (known && odev->vendor_version >= ORK_VENDOR_MIN_VERSION)
		return 0;

	pr_err("found %s %d.%d.%d, but needs rknpu 0.9.8 or a later one with its ioctls: update the kernel\n",
	       driver->name, driver->major, driver->minor, driver->patchlevel);
	return -ENODEV;
}

static int ork_vendor_check_iommu(struct ork_device *odev)
{
	struct rknpu_action args = { RKNPU_ACTION_IOMMU_ENABLED };
	int ret;

	ret = ork_vendor_open(odev);
	if (!ret)
		ret = ork_vendor_call(odev, RKNPU_ACTION, &args);
	ork_vendor_close(odev);
	if (ret || args.value)
		return ret;

	pr_err("the NPU's IOMMU is off: apply ork_npu's overlay and reboot\n");
	return -ENODEV;
}

/* The caller keeps @npu bound until ork_vendor_detach(). */
int ork_vendor_attach(struct ork_device *odev, struct device *npu)
{
	struct device *node = device_find_child(npu, NULL, ork_vendor_is_render_node);
	struct drm_minor *minor;
	int ret;

	if (!node) {
		pr_err("rknpu has no render node: use a kernel with CONFIG_ROCKCHIP_RKNPU_DRM_GEM\n");
		return -ENODEV;
	}
	minor = dev_get_drvdata(node);
	put_device(node);
	ret = ork_vendor_check_driver(odev, minor->dev->driver);
	if (ret)
		return ret;

	odev->vendor = kzalloc(sizeof(*odev->vendor), GFP_KERNEL);
	if (!odev->vendor)
		return -ENOMEM;
	odev->vendor->npu = npu;
	odev->vendor->minor = minor;
	INIT_LIST_HEAD(&odev->vendor->objects);

	ret = ork_vendor_check_iommu(odev);
	if (ret)
		ork_vendor_detach(odev);
	return ret;
}

/* rknpu frees its state under open files when it unbinds, so let go of everything now. */
void ork_vendor_detach(struct ork_device *odev)
{
	struct ork_vendor_object *object, *next;

	list_for_each_entry_safe(object, next, &odev->vendor->objects, node)
		ork_vendor_free(object);
	ork_vendor_close(odev);
	kfree(odev->vendor);
	WRITE_ONCE(odev->vendor, NULL);
}
