// SPDX-License-Identifier: GPL-2.0-only
#include "kernel.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <time.h>

#include "sim/sim.h"
#include "board.h"
#include "node.h"
#include "ork_buffer.h"
#include "ork_client.h"
#include "ork_device.h"
#include "ork_file.h"
#include "ork_ioctl.h"
#include "ork_queue.h"

#define MIN_IDLE_NS (10 * NSEC_PER_USEC)
#define MAX_IDLE_NS (10 * NSEC_PER_MSEC)

struct node {
	struct list_head link;
	struct drm_file file;
	unsigned int references; /* the descriptor, each mapping and each call */
	int fd;
	bool readable;
	bool inherited; /* through fork(), so its file is on the parent's board */
};

struct mapping {
	struct list_head link;
	struct node *node;
	struct ork_bo *buffer;
	const char *address;
	size_t size;
};

static struct list_head nodes = { &nodes, &nodes };
static struct list_head mappings = { &mappings, &mappings };
static u64 idle_ns;

static void node_put(struct node *node)
{
	struct drm_gem_object *gem;
	u32 handle;

	if (--node->references)
		return;
	ork_file_release(&node->file);
	xa_for_each(&node->file.objects, handle, gem) drm_gem_object_put(gem);
	xa_destroy(&node->file.objects);
	ork_file_close(&board_device()->drm, &node->file);
	free(node);
}

int node_open(int flags)
{
	struct node *node = calloc(1, sizeof(*node));
	int ret = node ? ork_file_open(&board_device()->drm, &node->file) : -ENOMEM;

	if (ret) {
		free(node);
		return ret;
	}
	board_arm_faults();
	node->references = 1;
	node->fd = eventfd(0, flags & O_CLOEXEC ? EFD_CLOEXEC : 0);
	if (node->fd < 0) {
		ret = -errno;
		node_put(node);
		return ret;
	}
	list_add(&node->link, &nodes);
	return node->fd;
}

struct node *node_find(int fd)
{
	struct node *node;

	list_for_each_entry(node, &nodes, link)
	{
		if (node->fd == fd)
			return node;
	}
	return NULL;
}

void node_close(struct node *node)
{
	if (node->inherited) {
		node->fd = INT_MIN;
		return;
	}
	list_del(&node->link);
	node_put(node);
}

void node_forget(void)
{
	struct mapping *mapping;
	struct node *node;

	list_for_each_entry(node, &nodes, link) node->inherited = true;
	list_for_each_entry(mapping, &mappings, link) mapping->node->inherited = true;
}

/* On a board the call would act on the parent's buffers and jobs, which are out of reach here. */
static int refuse_inherited(void)
{
	sim_violation(board_sim(), "a child of fork() uses its parent's descriptor");
	return -EBADF;
}

static void copy_field(char *to, __kernel_size_t *size, const char *text)
{
	if (to)
		strncpy(to, text, *size);
	*size = strlen(text);
}

static int version_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_version *version = data;

	version->version_major = DRM_ORK_ABI_VERSION;
	version->version_minor = 0;
	version->version_patchlevel = 0;
	copy_field(version->name, &version->name_len, DRM_ORK_NAME);
	copy_field(version->date, &version->date_len, "0");
	copy_field(version->desc, &version->desc_len, "emulated");
	return 0;
}

static int gem_close_ioctl(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_gem_close *args = data;
	struct drm_gem_object *gem = xa_erase(&file->objects, args->handle);

	if (!gem)
		return -EINVAL;
	drm_gem_object_put(gem);
	return 0;
}

static const struct drm_ioctl_desc *find_ioctl(unsigned int request)
{
	static const struct drm_ioctl_desc version = { DRM_IOCTL_VERSION, version_ioctl };
	static const struct drm_ioctl_desc gem_close = { DRM_IOCTL_GEM_CLOSE, gem_close_ioctl };
	unsigned int ours = _IOC_NR(request) - DRM_COMMAND_BASE;

	if (request == version.cmd)
		return &version;
	if (request == gem_close.cmd)
		return &gem_close;
	return ours < ORK_IOCTL_COUNT ? &ork_ioctls[ours] : NULL;
}

/* Gives the wait as long on the virtual clock as it has left on the real one. */
static int call_with_deadline(struct node *node, const struct drm_ioctl_desc *desc, void *args,
			      s64 *deadline)
{
	s64 given = *deadline, real;
	struct timespec time;
	int ret;

	clock_gettime(CLOCK_MONOTONIC, &time);
	real = time.tv_sec * 1000 * NSEC_PER_MSEC + time.tv_nsec;
	if (given < DRM_ORK_FOREVER / 2)
		*deadline = (s64)clock_now() + max(given, real) - real;
	ret = desc->func(&board_device()->drm, args, &node->file);
	*deadline = given;
	if (ret == -ETIME)
		node_idle();
	else
		idle_ns = 0;
	return ret;
}

/* As drm_ioctl(): arguments are cut or zero-extended, and copied back on failure too. */
static int call(struct node *node, unsigned int request, void *user_args)
{
	const struct drm_ioctl_desc *desc = find_ioctl(request);
	size_t size = _IOC_SIZE(request);
	union {
		struct drm_ork_chain_submit submit;
		struct drm_ork_chain_drain drain;
		char bytes[_IOC_SIZEMASK];
	} args;
	int ret;

	if (_IOC_TYPE(request) != DRM_IOCTL_BASE)
		return -ENOTTY;
	if (!desc)
		return -EINVAL;
	memset(&args, 0, max(size, _IOC_SIZE(desc->cmd)));
	if (_IOC_DIR(request & desc->cmd) & _IOC_WRITE && copy_from_user(&args, user_args, size))
		return -EFAULT;

	if (desc->cmd == DRM_IOCTL_ORK_CHAIN_SUBMIT)
		ret = call_with_deadline(node, desc, &args, &args.submit.drain.deadline_ns);
	else if (desc->cmd == DRM_IOCTL_ORK_CHAIN_DRAIN)
		ret = call_with_deadline(node, desc, &args, &args.drain.deadline_ns);
	else
		ret = desc->func(&board_device()->drm, &args, &node->file);

	if (_IOC_DIR(request & desc->cmd) & _IOC_READ && copy_to_user(user_args, &args, size))
		return -EFAULT;
	return ret;
}

/* Another thread may close the descriptor while this one sleeps. */
int node_ioctl(struct node *node, unsigned int request, void *user_args)
{
	int ret;

	if (node->inherited)
		return refuse_inherited();
	node->references++;
	ret = call(node, request, user_args);
	node_put(node);
	return ret;
}

static struct ork_bo *find_buffer(struct node *node, u64 offset)
{
	struct drm_gem_object *gem;
	u32 handle;

	xa_for_each(&node->file.objects, handle, gem)
	{
		if (gem->vma_node == offset)
			return to_ork_bo(gem);
	}
	return NULL;
}

int node_mmap(struct node *node, size_t size, int protection, int flags, off_t offset,
	      void **address)
{
	struct ork_bo *buffer = find_buffer(node, offset);
	struct mapping *mapping;

	if (node->inherited)
		return refuse_inherited();
	if (!(flags & MAP_SHARED) || flags & MAP_FIXED || (buffer && size > buffer->base.size))
		return -EINVAL;
	if (!buffer || (buffer->output && protection & PROT_WRITE))
		return -EACCES;
	mapping = malloc(sizeof(*mapping));
	*address = mapping ? mremap(buffer->mem.cpu, 0, size, MREMAP_MAYMOVE) : MAP_FAILED;
	if (*address == MAP_FAILED) {
		free(mapping);
		return -errno;
	}
	mprotect(*address, size, protection);

	*mapping = (struct mapping){ .node = node, .buffer = buffer, .address = *address };
	mapping->size = PAGE_ALIGN(size);
	list_add(&mapping->link, &mappings);
	buffer->base.references++;
	node->references++;
	return 0;
}

static struct mapping *find_mapping_within(const char *start, const char *end)
{
	struct mapping *mapping;

	list_for_each_entry(mapping, &mappings, link)
	{
		if (mapping->size && start <= mapping->address &&
		    mapping->address + mapping->size <= end)
			return mapping;
	}
	return NULL;
}

/* A mapping keeps its buffer and its file until one call has unmapped all of it. */
void node_unmapped(const void *address, size_t size)
{
	struct mapping *mapping;

	/* From the start each time, since the list can change while a release sleeps. */
	while ((mapping = find_mapping_within(address, (const char *)address + PAGE_ALIGN(size)))) {
		if (mapping->node->inherited) {
			mapping->address = NULL;
			mapping->size = 0;
			continue;
		}
		list_del(&mapping->link);
		ork_buffer_put(mapping->buffer);
		node_put(mapping->node);
		free(mapping);
	}
}

bool node_is_read_only(const void *address, size_t size)
{
	const char *start = address, *end = start + size;
	struct mapping *mapping;

	list_for_each_entry(mapping, &mappings, link)
	{
		if (mapping->buffer->output && mapping->address < end &&
		    start < mapping->address + mapping->size)
			return true;
	}
	return false;
}

void node_idle(void)
{
	idle_ns = clamp_t(u64, 2 * idle_ns, MIN_IDLE_NS, MAX_IDLE_NS);
	clock_sleep(idle_ns);
}

void node_update_readiness(void)
{
	struct node *node;
	eventfd_t unused;

	list_for_each_entry(node, &nodes, link)
	{
		if (node->inherited ||
		    node->readable == ork_queue_has_verdict(node->file.driver_priv))
			continue;
		node->readable = !node->readable;
		if (node->readable)
			eventfd_write(node->fd, 1);
		else
			eventfd_read(node->fd, &unused);
	}
}
