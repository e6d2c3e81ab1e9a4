/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * What ork_npu_gate offers ork_npu. The gate stays loaded when ork_npu is
 * upgraded, so nothing here may change. DRM's objects pass as void pointers,
 * since a symbol's version would otherwise follow the headers that we include.
 */
#ifndef ORK_GATE_H
#define ORK_GATE_H

/* The NPU's state, which closing the gate returns and opening it takes. */
#define ORK_GATE_STRAYS		0x007	/* cores that may have jobs whose calls have returned */
#define ORK_GATE_NEEDS_RESET	0x100	/* it is unfit for others as it is */
#define ORK_GATE_USED		0x200	/* others have been in, after any such reset */

/* @drm is rknpu's struct drm_device, and @file a struct drm_file of it. */
int ork_gate_install(void *drm);
int ork_gate_close(void *file, unsigned int space, unsigned int timeout_ms);
void ork_gate_open(void *file, unsigned int state);
int ork_gate_call(void *file, unsigned int nr, void *args);

#endif /* ORK_GATE_H */
