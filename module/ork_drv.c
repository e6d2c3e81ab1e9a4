// SPDX-License-Identifier: GPL-2.0-only
/* The module, its platform device and its DRM node. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/platform_device.h>
#include <linux/poll.h>
#include <linux/sizes.h>

#include <drm/drm_drv.h>
#include <drm/drm_file.h>

#include "ork_client.h"
#include "ork_debug.h"
#include "ork_device.h"
#include "ork_file.h"
#include "ork_gem.h"
#include "ork_ioctl.h"
#include "ork_queue.h"
#include "ork_rknpu.h"
#include "ork_vendor.h"
#include "ork_worker.h"

#define ORK_WINDOW_MIB	4096

static unsigned int space_mib = ORK_WINDOW_MIB;
module_param(space_mib, uint, 0444);
MODULE_PARM_DESC(space_mib, "MiB to use of each address space; lower it to leave room for RKNN (4096)");

static bool reset_on_type_change;
module_param(reset_on_type_change, bool, 0444);
MODULE_PARM_DESC(reset_on_type_change, "Reset the NPU (107 ms) between int8, fp16 and int4");

static struct platform_device *ork_pdev;
static struct device *ork_npu;
static int ork_probe_error;

static __poll_t ork_poll(struct file *filp, struct poll_table_struct *wait)
{
	struct drm_file *file = filp->private_data;
	struct ork_client *client = file->driver_priv;

	poll_wait(filp, &client->verdicts, wait);
	return ork_queue_has_verdict(client) ? EPOLLIN | EPOLLRDNORM : 0;
}

static int ork_release(struct inode *inode, struct file *filp)
{
	ork_file_release(filp->private_data);
	return drm_release(inode, filp);
}

static const struct file_operations ork_fops = {
	.owner = THIS_MODULE,
	.open = drm_open,
	.release = ork_release,
	.unlocked_ioctl = drm_ioctl,
	.compat_ioctl = drm_compat_ioctl,
	.poll = ork_poll,
	.llseek = noop_llseek,
	.mmap = ork_gem_mmap,
	.show_fdinfo = ork_show_fdinfo,
#ifdef FOP_UNSIGNED_OFFSET
	.fop_flags = FOP_UNSIGNED_OFFSET,
#endif
};

static const struct drm_driver ork_drm_driver = {
	.driver_features = DRIVER_GEM | DRIVER_RENDER,
	.open = ork_file_open,
	.postclose = ork_file_close,
	.debugfs_init = ork_debugfs_init,
	.ioctls = ork_ioctls,
	.num_ioctls = ORK_IOCTL_COUNT,
	.fops = &ork_fops,
	.name = DRM_ORK_NAME,
	.desc = "Verified chains on the RK3588 NPU",
	.date = "0",
	.major = DRM_ORK_ABI_VERSION,
};

static void ork_tidy(struct work_struct *work)
{
	struct ork_dev *odev = container_of(work, struct ork_dev, tidy_work.work);

	mutex_lock(&odev->hw_lock);
	ork_vendor_tidy(odev);
	mutex_unlock(&odev->hw_lock);
}

static void ork_detach(void *data)
{
	struct ork_dev *odev = data;

	mutex_lock(&odev->hw_lock);
	ork_vendor_release_all(odev);
	ork_rknpu_detach(odev);
	mutex_unlock(&odev->hw_lock);
	cancel_delayed_work_sync(&odev->tidy_work);
}

static void ork_unplug(void *drm)
{
	drm_dev_unplug(drm);
}

static int ork_bind(struct device *dev)
{
	struct ork_dev *odev;
	int ret;

	/* With a narrower mask the DMA API would bounce, and sync the wrong pages. */
	ret = dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(64));
	if (ret)
		return ret;
	odev = devm_drm_dev_alloc(dev, &ork_drm_driver, struct ork_dev, drm);
	if (IS_ERR(odev))
		return PTR_ERR(odev);
	ork_device_init(odev, (u64)space_mib * SZ_1M);
	INIT_DELAYED_WORK(&odev->tidy_work, ork_tidy);
	odev->reset_on_type_change = reset_on_type_change;

	mutex_lock(&odev->hw_lock);
	ret = ork_rknpu_attach(odev, ork_npu);
	mutex_unlock(&odev->hw_lock);
	if (!ret)
		ret = devm_add_action_or_reset(dev, ork_detach, odev);
	if (!ret)
		ret = ork_worker_init(odev);
	if (!ret)
		ret = drm_dev_register(&odev->drm, 0);
	if (!ret)
		ret = devm_add_action_or_reset(dev, ork_unplug, &odev->drm);
	return ret;
}

static int ork_platform_probe(struct platform_device *pdev)
{
	ork_probe_error = ork_bind(&pdev->dev);
	return ork_probe_error;
}

static struct platform_driver ork_driver = {
	.probe = ork_platform_probe,
	.driver = {
		.name = DRM_ORK_NAME,
		.probe_type = PROBE_FORCE_SYNCHRONOUS,
	},
};

static int __init ork_init(void)
{
	int ret = -ENODEV;

	if (!space_mib || space_mib > ORK_WINDOW_MIB) {
		pr_err("space_mib is %u, but must be 1 to %u\n", space_mib, ORK_WINDOW_MIB);
		return -EINVAL;
	}
	ork_npu = ork_rknpu_find();
	if (!ork_npu)
		return -ENODEV;
	ork_pdev = platform_device_register_simple(DRM_ORK_NAME, PLATFORM_DEVID_NONE, NULL, 0);
	if (IS_ERR(ork_pdev)) {
		ret = PTR_ERR(ork_pdev);
		goto put_npu;
	}

	/* The link binds us whenever rknpu has bound, and unbinds us before it. */
	if (!device_link_add(&ork_pdev->dev, ork_npu, DL_FLAG_AUTOPROBE_CONSUMER))
		goto unregister_device;
	ret = platform_driver_register(&ork_driver);
	if (ret)
		goto unregister_device;

	/* An unsupported host should fail modprobe, not only leave a line in the log. */
	ret = ork_probe_error;
	if (!ret)
		return 0;

	platform_driver_unregister(&ork_driver);
unregister_device:
	platform_device_unregister(ork_pdev);
put_npu:
	put_device(ork_npu);
	return ret;
}
module_init(ork_init);

static void __exit ork_exit(void)
{
	platform_driver_unregister(&ork_driver);
	platform_device_unregister(ork_pdev);
	put_device(ork_npu);
}
module_exit(ork_exit);

MODULE_DESCRIPTION("Checked and verified register chains on the RK3588 NPU, through rknpu");
MODULE_LICENSE("GPL");
