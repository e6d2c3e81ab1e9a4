// SPDX-License-Identifier: GPL-2.0-only
/*
 * ork_npu's only file that calls rknpu's ioctls. That driver exports nothing, so
 * this opens its render node privately and calls the handlers with kernel
 * arguments, through public DRM structures alone.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/gfp.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/of_platform.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>

#include "ork_device.h"
#include "ork_gate.h"
#include "ork_rknpu.h"

struct ork_rknpu {
	struct device *npu;
	struct drm_minor *minor;
	struct file *file;
	unsigned int opens;
};

/* Lets QUERY, which must not wait for hw_lock, keep rknpu from going. */
static DEFINE_MUTEX(ork_rknpu_lock);

static const size_t ork_rknpu_sizes[] = {
	[RKNPU_ACTION] = sizeof(struct rknpu_action),
	[RKNPU_SUBMIT] = sizeof(struct rknpu_submit),
	[RKNPU_MEM_CREATE] = sizeof(struct rknpu_mem_create),
};

/* Not drm_ioctl_kernel(): from Linux 6.12 that waits for RCU whenever the process changes. */
int ork_rknpu_call(struct ork_dev *odev, enum rknpu_ioctl nr, void *args)
{
	lockdep_assert_held(&odev->hw_lock);
	return ork_gate_call(odev->rknpu->file->private_data, nr, args);
}

/* rknpu's pages are movable until it pins them, and would otherwise eat into the CMA pool. */
int ork_rknpu_create(struct ork_dev *odev, struct rknpu_mem_create *args)
{
	unsigned int flags = memalloc_pin_save();
	int ret = ork_rknpu_call(odev, RKNPU_MEM_CREATE, args);

	memalloc_pin_restore(flags);
	return ret;
}

/* The IOMMU takes its page tables from low memory, and cannot reclaim. False if there is none. */
bool ork_rknpu_reclaim(void)
{
	struct page *page = alloc_page(GFP_KERNEL | GFP_DMA32 | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);

	if (page)
		__free_page(page);
	return page;
}

int ork_rknpu_close_gate(struct ork_dev *odev, u32 space, u32 timeout_ms)
{
	lockdep_assert_held(&odev->hw_lock);
	return ork_gate_close(odev->rknpu->file->private_data, space, timeout_ms);
}

void ork_rknpu_open_gate(struct ork_dev *odev, u32 state)
{
	ork_gate_open(odev->rknpu->file->private_data, state);
}

/* Whether anyone else has one of rknpu's nodes open. Our own files came through no node. */
bool ork_rknpu_shared(struct ork_dev *odev)
{
	struct drm_file *file;
	bool shared = false;

	mutex_lock(&ork_rknpu_lock);
	if (odev->rknpu) {
		struct drm_device *drm = odev->rknpu->minor->dev;

		mutex_lock(&drm->filelist_mutex);
		list_for_each_entry(file, &drm->filelist, lhead)
			shared |= S_ISCHR(file_inode(file->filp)->i_mode);
		mutex_unlock(&drm->filelist_mutex);
	}
	mutex_unlock(&ork_rknpu_lock);
	return shared;
}

static int ork_rknpu_open_file(struct ork_rknpu *rknpu)
{
	struct drm_minor *minor = rknpu->minor;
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
	rknpu->file = file;
	return 0;
}

int ork_rknpu_open(struct ork_dev *odev)
{
	int ret = odev->rknpu->opens ? 0 : ork_rknpu_open_file(odev->rknpu);

	odev->rknpu->opens += !ret;
	return ret;
}

/* The file holds no handles, so its deferred release never enters rknpu. */
void ork_rknpu_close(struct ork_dev *odev)
{
	if (odev->rknpu && !--odev->rknpu->opens)
		fput(odev->rknpu->file);
}

/* Trades a new object's handle for a reference. The last put does all that MEM_DESTROY does. */
struct drm_gem_object *ork_rknpu_take(struct ork_dev *odev, u32 handle)
{
	struct drm_file *file = odev->rknpu->file->private_data;
	struct drm_gem_object *gem = drm_gem_object_lookup(file, handle);

	drm_gem_handle_delete(file, handle);
	return gem;
}

void ork_rknpu_put(struct drm_gem_object *gem)
{
	drm_gem_object_put(gem);
}

/*
 * rknpu may cut power as soon as a call returns, while writes still trail. It
 * first waits for its device to suspend, and tries again later if it does not.
 */
void ork_rknpu_hold_power(struct ork_dev *odev)
{
	pm_runtime_get_noresume(odev->rknpu->npu);
}

void ork_rknpu_release_power(struct ork_dev *odev)
{
	pm_runtime_put(odev->rknpu->npu);
}

static void ork_rknpu_report_soc(void)
{
	struct device_node *node = of_find_node_by_name(NULL, "npu");
	const char *found = "no NPU";

	of_property_read_string(node, "compatible", &found);
	pr_err("found %s in the device tree, but needs %s: use an RK3588 or RK3583 with Rockchip's 6.1 kernel\n",
	       found, ORK_NPU_COMPATIBLE);
	of_node_put(node);
}

/* The NPU's device, bound or not, with a reference; or NULL, after saying why. */
struct device *ork_rknpu_find(void)
{
	struct device_node *node = of_find_compatible_node(NULL, NULL, ORK_NPU_COMPATIBLE);
	struct platform_device *pdev;

	if (!node) {
		ork_rknpu_report_soc();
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

static int ork_rknpu_is_render_node(struct device *child, void *unused)
{
	return str_has_prefix(dev_name(child), "renderD") > 0;
}

static int ork_rknpu_check_driver(struct ork_dev *odev, const struct drm_driver *driver)
{
	bool known = !strcmp(driver->name, "rknpu") && driver->num_ioctls >= RKNPU_IOCTL_COUNT;
	unsigned int nr;

	for (nr = 0; known && nr < ARRAY_SIZE(ork_rknpu_sizes); nr++)
		known = _IOC_SIZE(driver->ioctls[nr].cmd) == ork_rknpu_sizes[nr];
	odev->vendor_version = driver->major * 10000 + driver->minor * 100 + driver->patchlevel;
	if (known && odev->vendor_version >= ORK_RKNPU_MIN_VERSION)
		return 0;

	pr_err("found %s %d.%d.%d, but needs rknpu " ORK_RKNPU_FORMAT " or a later one with its ioctls: update the kernel\n",
	       driver->name, driver->major, driver->minor, driver->patchlevel,
	       ORK_RKNPU_PART(ORK_RKNPU_MIN_VERSION, 10000),
	       ORK_RKNPU_PART(ORK_RKNPU_MIN_VERSION, 100),
	       ORK_RKNPU_PART(ORK_RKNPU_MIN_VERSION, 1));
	return -ENODEV;
}

/* Before there is a gate, so that a host that is refused is left as it was. */
static int ork_rknpu_check_iommu(struct ork_dev *odev)
{
	struct drm_device *drm = odev->rknpu->minor->dev;
	struct rknpu_action args = { RKNPU_ACTION_IOMMU_ENABLED };
	int ret;

	ret = ork_rknpu_open(odev);
	if (ret)
		return ret;
	ret = drm->driver->ioctls[RKNPU_ACTION].func(drm, &args, odev->rknpu->file->private_data);
	ork_rknpu_close(odev);
	if (ret || args.value)
		return ret;

	pr_err("the NPU's IOMMU is off: apply ork_npu's overlay and reboot\n");
	return -ENODEV;
}

/* The caller keeps @npu bound until ork_rknpu_detach(). */
int ork_rknpu_attach(struct ork_dev *odev, struct device *npu)
{
	struct device *node = device_find_child(npu, NULL, ork_rknpu_is_render_node);
	struct drm_minor *minor;
	int ret;

	if (!node) {
		pr_err("rknpu has no render node: use a kernel with CONFIG_ROCKCHIP_RKNPU_DRM_GEM\n");
		return -ENODEV;
	}
	minor = dev_get_drvdata(node);
	put_device(node);
	ret = ork_rknpu_check_driver(odev, minor->dev->driver);
	if (ret)
		return ret;

	odev->rknpu = kzalloc(sizeof(*odev->rknpu), GFP_KERNEL);
	if (!odev->rknpu)
		return -ENOMEM;
	odev->rknpu->npu = npu;
	odev->rknpu->minor = minor;

	ret = ork_rknpu_check_iommu(odev) ?: ork_gate_install(minor->dev);
	if (ret)
		ork_rknpu_detach(odev);
	return ret;
}

void ork_rknpu_detach(struct ork_dev *odev)
{
	if (odev->rknpu->opens)
		fput(odev->rknpu->file);
	mutex_lock(&ork_rknpu_lock);
	kfree(odev->rknpu);
	WRITE_ONCE(odev->rknpu, NULL);
	mutex_unlock(&ork_rknpu_lock);
}
