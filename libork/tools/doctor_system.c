// SPDX-License-Identifier: MIT
/*
 * ork doctor's look at the system. A device that opens vouches for all below it.
 * Otherwise this repeats the module's own tests, from where any user can see.
 */
#include "cli.h"
#include "doctor.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <xf86drm.h>

#include "neighbours.h"
#include "ork_npu_host.h"

#define DEVICE_TREE "/sys/firmware/devicetree/base"
#define MIN_KERNEL "6.1"
#define VENDOR_KERNEL "install a current rk35xx vendor kernel, such as Armbian's or Radxa's 6.1"
#define OVERLAY "apply ork_npu's overlay, rk3588-npu.dts, and reboot"

/* rknpu's ACTION ioctl. */
struct vendor_action {
	uint32_t action;
	uint32_t value;
};

#define VENDOR_IOCTL_ACTION DRM_IOWR(DRM_COMMAND_BASE, struct vendor_action)
#define VENDOR_GET_IOMMU 18

/* A list of strings. */
struct property {
	char text[256];
	size_t size;
};

/* Empty if it is not there. */
static struct property read_property(const char *directory, const char *name)
{
	struct property property = { 0 };
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", directory, name);
	file = fopen(path, "rb");
	if (file) {
		property.size = fread(property.text, 1, sizeof(property.text) - 1, file);
		fclose(file);
	}
	return property;
}

struct npu {
	char node[PATH_MAX]; /* in the device tree */
	char compatible[64];
};

/* Finds a Rockchip NPU, of any SoC, among the nodes that match @pattern. */
static bool find_npu(const char *pattern, struct npu *npu)
{
	bool found = false;
	glob_t nodes;

	if (glob(pattern, GLOB_BRACE | GLOB_ONLYDIR, NULL, &nodes))
		return false;
	for (size_t i = 0; i < nodes.gl_pathc && !found; i++) {
		struct property list = read_property(nodes.gl_pathv[i], "compatible");

		for (char *s = list.text; s < list.text + list.size && !found; s += strlen(s) + 1) {
			found = strstr(s, "-rknpu") || strstr(s, "-rknn-core");
			snprintf(npu->node, sizeof(npu->node), "%s", nodes.gl_pathv[i]);
			snprintf(npu->compatible, sizeof(npu->compatible), "%.63s", s);
		}
	}
	globfree(&nodes);
	return found;
}

static bool check_kernel(struct report *report, bool module_runs)
{
	struct utsname system;

	uname(&system);
	report_begin(report, "kernel");
	if (!module_runs && strverscmp(system.release, MIN_KERNEL) < 0)
		return report_end(report, FAILED, "%s is older than " MIN_KERNEL ": " VENDOR_KERNEL,
				  system.release);
	return report_end(report, FINE, "%s %s", system.release, system.machine);
}

static void show_board(struct report *report)
{
	struct property model = read_property("/proc/device-tree", "model");

	if (!model.size)
		return;
	report_begin(report, "board");
	report_end(report, FINE, "%s", model.text);
}

static bool check_soc(struct report *report, struct npu *npu)
{
	bool enabled = find_npu("/sys/bus/platform/devices/*/of_node", npu);

	report_begin(report, "SoC");
	if (!enabled && !find_npu(DEVICE_TREE "/{*,*/*}", npu))
		return report_end(report, FAILED,
				  "no Rockchip NPU is visible: ork_npu needs an RK3588 or RK3583 "
				  "board; elsewhere, run programs under ork-emulate");
	if (strstr(npu->compatible, "-rknn-core"))
		return report_end(report, FAILED, "%s is for mainline's driver: " VENDOR_KERNEL,
				  npu->compatible);
	if (strcmp(npu->compatible, ORK_NPU_COMPATIBLE) != 0)
		return report_end(report, FAILED,
				  "%s is not supported: its registers differ, so ork_npu needs an "
				  "RK3588 or RK3583. Use Rockchip's RKNN runtime on this board",
				  npu->compatible);
	if (!enabled)
		return report_end(report, FAILED, "the device tree disables the NPU: " OVERLAY);
	return report_end(report, FINE, "%s", npu->compatible);
}

static bool check_vendor_version(struct report *report, unsigned int version)
{
	if (version < ORK_RKNPU_MIN_VERSION)
		return report_end(report, FAILED,
				  "rknpu " ORK_RKNPU_FORMAT " is older than " ORK_RKNPU_FORMAT
				  ": " VENDOR_KERNEL,
				  ORK_RKNPU_PARTS(version), ORK_RKNPU_PARTS(ORK_RKNPU_MIN_VERSION));
	if (version < ORK_RKNPU_SPACES_VERSION)
		return report_end(report, FINE,
				  "rknpu " ORK_RKNPU_FORMAT
				  ", so one address space; " ORK_RKNPU_FORMAT " has %u",
				  ORK_RKNPU_PARTS(version),
				  ORK_RKNPU_PARTS(ORK_RKNPU_SPACES_VERSION), DRM_ORK_MAX_SPACES);
	return report_end(report, FINE, "rknpu " ORK_RKNPU_FORMAT, ORK_RKNPU_PARTS(version));
}

static bool check_iommu(struct report *report, bool on)
{
	report_begin(report, "IOMMU");
	if (!on)
		return report_end(report, FAILED, "rknpu runs with its IOMMU off: " OVERLAY);
	return report_end(report, FINE, "on");
}

static bool ask_vendor(struct report *report, int fd)
{
	struct vendor_action iommu = { .action = VENDOR_GET_IOMMU };
	drmVersionPtr version = drmGetVersion(fd);
	bool current;

	if (!version || drmIoctl(fd, VENDOR_IOCTL_ACTION, &iommu)) {
		report_end(report, FAILED, "rknpu does not answer: %s", strerror(errno));
		drmFreeVersion(version);
		return false;
	}
	current = check_vendor_version(report, version->version_major * 10000 +
						       version->version_minor * 100 +
						       version->version_patchlevel);
	drmFreeVersion(version);
	return check_iommu(report, iommu.value) && current;
}

/* Returns false if the module would refuse to load. */
static bool check_vendor(struct report *report, const struct npu *npu)
{
	int device_length = (int)(basename(npu->node) - npu->node);
	char path[PATH_MAX + 16];
	glob_t nodes;
	bool fit;
	int fd;

	report_begin(report, "vendor driver");
	snprintf(path, sizeof(path), "%.*sdriver", device_length, npu->node);
	if (access(path, F_OK))
		return report_end(
			report, FAILED,
			"rknpu has not bound to the NPU: try `sudo modprobe rknpu` and read "
			"`sudo dmesg | grep -i rknpu`, or " VENDOR_KERNEL);
	snprintf(path, sizeof(path), "%.*sdrm/renderD*", device_length, npu->node);
	if (glob(path, 0, NULL, &nodes))
		return report_end(report, FAILED,
				  "rknpu has no render node, as it was built without "
				  "CONFIG_ROCKCHIP_RKNPU_DRM_GEM: " VENDOR_KERNEL);
	snprintf(path, sizeof(path), DRM_DIR_NAME "/%s", basename(nodes.gl_pathv[0]));
	globfree(&nodes);

	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return report_end(
			report, SKIPPED,
			"its version and IOMMU are unknown (%s: %s): run this on the host, as "
			"a member of the render group",
			path, strerror(errno));
	fit = ask_vendor(report, fd);
	close(fd);
	return fit;
}

static void examine_absent(struct report *report, const struct ork_error *err)
{
	bool fit = check_kernel(report, false);
	struct npu npu;

	show_board(report);
	fit = check_soc(report, &npu) && check_vendor(report, &npu) && fit;
	report_begin(report, "module");
	if (!fit)
		report_end(report, SKIPPED, "ork_npu cannot run until that is mended");
	else if (access("/sys/module/" DRM_ORK_NAME, F_OK))
		report_end(
			report, FAILED,
			"not loaded: run `sudo modprobe ork_npu`. If that finds no module, install "
			"ork-npu-dkms; if it is refused, `sudo dmesg | grep ork_npu` says why");
	else
		report_end(report, FAILED, "%s", err->message);
}

/* The node is there, so the module found nothing wrong below it. */
static void examine_unusable(struct report *report, const struct ork_error *err)
{
	check_kernel(report, true);
	show_board(report);
	if (err->code == -EACCES)
		report_begin(report, "permission");
	else
		report_begin(report, err->code == -ENOTRECOVERABLE ? "cores" : "module");
	report_end(report, FAILED, "%s", err->message);
}

/* Under the emulator, and in a container with no sysfs, neither module shows. */
static void check_gate(struct report *report)
{
	report_begin(report, "gate");
	if (!access("/sys/module/" DRM_ORK_NAME "_gate/holders/" DRM_ORK_NAME, F_OK))
		report_end(report, FINE, "loaded, so other programs take turns with us");
	else if (access("/sys/module/" DRM_ORK_NAME, F_OK))
		report_end(report, SKIPPED, "/sys/module does not show ork_npu");
	else
		report_end(report, FAILED,
			   "the loaded ork_npu is too old to use ork_npu_gate, and can crash the "
			   "kernel beside an RKNN program: stop its users and run `sudo rmmod "
			   "ork_npu && sudo modprobe ork_npu`");
}

static void examine_open(struct report *report, const struct drm_ork_query2 *query)
{
	check_kernel(report, true);
	show_board(report);
	report_begin(report, "SoC");
	report_end(report, FINE, "RK%u", query->base.soc);
	report_begin(report, "vendor driver");
	check_vendor_version(report, query->base.vendor_version);
	check_iommu(report, true);
	report_begin(report, "module");
	report_end(report, FINE, "loaded, with interface version %u", query->base.abi_version);
	check_gate(report);
	report_begin(report, "permission");
	report_end(report, FINE, "the device opens");
	report_begin(report, "cores");
	if (query->base.core_limit == DRM_ORK_CORES_FAULTY)
		report_end(
			report, FAILED,
			"core %u failed its probe job twice, so only %u of the cores can be used: "
			"power-cycle the board, and report a bug if it stays so",
			query->base.core_count, query->base.core_count);
	else
		report_end(report, FINE, "%u", query->base.core_count);
	report_begin(report, "other programs");
	if (query->flags & DRM_ORK_QUERY_SHARED)
		report_end(report, FINE, "%s: steps that reset the NPU are skipped",
			   neighbours_describe());
	else
		report_end(report, FINE, "none has rknpu open");
}

void doctor_review(struct report *report, struct ork_context *context)
{
	struct drm_ork_query2 query;
	struct ork_error err;

	report_text(report, "\nAfterwards\n");
	report_begin(report, "cores left out");
	if (ork_device_query(ork_context_device(context), &query.base, sizeof(query), &err))
		report_end(report, FAILED, "%s", err.message);
	else if (query.cores_out)
		report_end(
			report, FAILED,
			"core %u keeps missing, so work runs on the cores below it until it passes a "
			"later try: power-cycle the board, and report a bug if it stays so",
			cli_cores_in_use(&query));
	else
		report_end(report, FINE, "none");
}

struct ork_context *doctor_examine(struct report *report, uint32_t *cores)
{
	struct ork_context *context = NULL;
	struct drm_ork_query2 query;
	struct ork_error err;

	if (ork_context_create(NULL, &context, &err) ||
	    ork_device_query(ork_context_device(context), &query.base, sizeof(query), &err)) {
		ork_context_destroy(context);
		(err.code == -ENODEV ? examine_absent : examine_unusable)(report, &err);
		return NULL;
	}
	examine_open(report, &query);
	*cores = query.base.core_count;
	return context;
}
