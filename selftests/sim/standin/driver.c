// SPDX-License-Identifier: GPL-2.0-only
/* The platform and DRM drivers, under the vendor's names. They bind only in the test VM. */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <drm/drm_gem.h>
#include <drm/drm_ioctl.h>
#include <drm/drm_prime.h>
#include <linux/dma-mapping.h>
#include <linux/miscdevice.h>
#include <linux/module.h>
#include <linux/of.h>
#include <linux/platform_device.h>
#include <linux/pm_runtime.h>

#include "standin.h"

static struct sim_config config = { .cores = 3, .version = 908, .iommu = 1 };
static int dead_core = -1;
static char *board = "ideal";
static unsigned int space_mib = 4096;

module_param_named(version, config.version, uint, 0444);
MODULE_PARM_DESC(version, "The vendor driver's version, 908 for 0.9.8");
module_param_named(iommu, config.iommu, uint, 0444);
MODULE_PARM_DESC(iommu, "0 to report that the IOMMU is off");
module_param_named(cores, config.cores, uint, 0444);
MODULE_PARM_DESC(cores, "3, or 2 for an RK3583");
module_param(dead_core, int, 0444);
MODULE_PARM_DESC(dead_core, "A core that accepts jobs and never starts them");
module_param(board, charp, 0444);
MODULE_PARM_DESC(board, "ideal, lpddr4x, lpddr5 or harsh");
module_param(space_mib, uint, 0444);
MODULE_PARM_DESC(space_mib, "The size of each address space");

static int standin_action(struct drm_device *drm, void *data, struct drm_file *file)
{
	int err = sim_action(standin_lock_vendor(), data);

	standin_unlock();
	return err;
}

static int standin_submit(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct sim *sim = standin_lock_vendor();
	int err = standin_is_neighbour(file) ? sim_submit_neighbour(sim, data) :
					       sim_submit(sim, data);

	standin_unlock();
	return err;
}

static int standin_mem_sync(struct drm_device *drm, void *data, struct drm_file *file)
{
	int err = sim_mem_sync(standin_lock_vendor(), data);

	standin_unlock();
	return err;
}

#define STANDIN_IOCTL(NAME, noun)                                                      \
	{                                                                              \
		.cmd = DRM_IOWR(DRM_COMMAND_BASE + SIM_IOCTL_##NAME, struct sim_##noun), \
		.flags = DRM_RENDER_ALLOW, .func = standin_##noun, .name = "RKNPU_" #NAME, \
	}

/* In the order of enum sim_ioctl. */
static const struct drm_ioctl_desc ioctls[] = {
	STANDIN_IOCTL(ACTION, action),
	STANDIN_IOCTL(SUBMIT, submit),
	STANDIN_IOCTL(MEM_CREATE, mem_create),
	STANDIN_IOCTL(MEM_MAP, mem_map),
	STANDIN_IOCTL(MEM_DESTROY, mem_destroy),
	STANDIN_IOCTL(MEM_SYNC, mem_sync),
};

DEFINE_DRM_GEM_FOPS(fops);

static struct drm_driver drm_driver = {
	.driver_features = DRIVER_GEM | DRIVER_RENDER,
	.dumb_create = standin_dumb_create,
	.prime_handle_to_fd = drm_gem_prime_handle_to_fd,
	.prime_fd_to_handle = drm_gem_prime_fd_to_handle,
	.gem_prime_import = standin_import,
	.ioctls = ioctls,
	.num_ioctls = ARRAY_SIZE(ioctls),
	.fops = &fops,
	.name = "rknpu",
	.desc = "Simulated RKNPU",
	.date = "20240828",
};

static int standin_probe(struct platform_device *pdev)
{
	struct device *dev = &pdev->dev;
	struct drm_device *drm;
	int err;

	pm_runtime_no_callbacks(dev);
	err = dma_coerce_mask_and_coherent(dev, DMA_BIT_MASK(40)) ?: devm_pm_runtime_enable(dev);
	if (err)
		return err;
	drm = drm_dev_alloc(&drm_driver, dev);
	if (IS_ERR(drm))
		return PTR_ERR(drm);
	platform_set_drvdata(pdev, drm);
	standin_set_device(dev);
	err = drm_dev_register(drm, 0);
	if (err) {
		standin_set_device(NULL);
		drm_dev_put(drm);
	}
	return err;
}

/* Like the vendor's, it leaves open files to run into its freed state. */
static int standin_remove(struct platform_device *pdev)
{
	struct drm_device *drm = platform_get_drvdata(pdev);

	drm_dev_unregister(drm);
	sim_power_cut(standin_lock());
	standin_unlock();
	standin_set_device(NULL);
	drm_dev_put(drm);
	return 0;
}

/* Like the vendor's, it waits for no job. */
static int standin_suspend(struct device *dev)
{
	sim_power_cut(standin_lock());
	standin_unlock();
	return 0;
}

static DEFINE_SIMPLE_DEV_PM_OPS(pm_ops, standin_suspend, NULL);

static const struct of_device_id matches[] = {
	{ .compatible = "ork,sim-npu" },
	{}
};
MODULE_DEVICE_TABLE(of, matches);

static struct platform_driver platform_driver = {
	.probe = standin_probe,
	.remove = standin_remove,
	.driver = {
		.name = "RKNPU",
		.of_match_table = matches,
		.pm = pm_sleep_ptr(&pm_ops),
	},
};

static __printf(1, 2) int __init configure(const char *format, ...)
{
	char command[64];
	va_list args;
	int err;

	va_start(args, format);
	vsnprintf(command, sizeof(command), format, args);
	va_end(args);
	err = sim_command(standin_lock(), command);
	standin_unlock();
	if (err)
		pr_err("not valid: %s\n", command);
	return err;
}

static int __init standin_init(void)
{
	struct device_node *node = of_find_matching_node(NULL, matches);
	int err;

	/* On a board, the clock and the DMA operations must be left alone. */
	if (!node)
		return -ENODEV;
	of_node_put(node);
	if (config.cores < 1 || config.cores > 3 || dead_core > 2) {
		pr_err("cores is 1 to 3, and dead_core at most 2\n");
		return -EINVAL;
	}
	config.dead_cores = dead_core < 0 ? 0 : BIT(dead_core);
	drm_driver.major = config.version / 10000;
	drm_driver.minor = config.version / 100 % 100;
	drm_driver.patchlevel = config.version % 100;

	err = standin_host_init(&config);
	if (err)
		return err;
	err = configure("board %s", board) ?: configure("space-mib %u", space_mib) ?:
	      standin_dma_init();
	if (err)
		goto exit_host;
	err = misc_register(&standin_control);
	if (err)
		goto exit_dma;
	err = platform_driver_register(&platform_driver);
	if (!err)
		return 0;

	misc_deregister(&standin_control);
exit_dma:
	standin_dma_exit();
exit_host:
	standin_host_exit();
	return err;
}
module_init(standin_init);

static void __exit standin_exit(void)
{
	platform_driver_unregister(&platform_driver);
	misc_deregister(&standin_control);
	standin_dma_exit();
	standin_host_exit();
}
module_exit(standin_exit);

MODULE_DESCRIPTION("A simulated RK3588 NPU behind the interface of Rockchip's rknpu");
MODULE_LICENSE("GPL");
