/* SPDX-License-Identifier: GPL-2.0-only */
/* What an RKNN program does: a small model, run straight on rknpu. */
#ifndef SELFTESTS_RKNN_H
#define SELFTESTS_RKNN_H

#include <stdbool.h>

#include "lib/layout.h"
#include "lib/npu.h"
#include "sim/rknpu.h"

#define RKNN_CALL(fd, NAME, args) \
	npu_ioctl(fd, DRM_IOWR(DRM_COMMAND_BASE + SIM_IOCTL_##NAME, *(args)), args)

struct rknn_object {
	struct sim_mem_create create;
	void *data;
};

struct rknn {
	int fd;
	uint32_t space;
	struct rng rng;
	struct ork_program program;
	struct rknn_object operands[DRM_ORK_OPERANDS], words, descriptor;
};

/* A call that fails aborts the test, except for a job. */
struct rknn rknn_open(uint32_t space);
/* Leaves it to the kernel to free the buffers, as a program that dies does. */
void rknn_close(struct rknn *rknn);
uint32_t rknn_action(const struct rknn *rknn, uint32_t action, uint32_t value);
void rknn_sync(const struct rknn *rknn, const struct rknn_object *object, uint32_t direction);
/* With any further SIM_JOB_* @flags. */
int rknn_submit(const struct rknn *rknn, uint32_t core_mask, uint32_t flags);
/* The same on new inputs. Returns whether the result is right. */
bool rknn_run(struct rknn *rknn, uint32_t core_mask, uint32_t flags);

#endif /* SELFTESTS_RKNN_H */
