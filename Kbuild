# SPDX-License-Identifier: GPL-2.0-only

obj-m := ork_npu.o ork_npu_gate.o

ork_npu-y := $(addprefix module/ork_, \
	buffer.o chain.o check.o client.o debug.o drain.o drv.o dump.o file.o gem.o health.o \
	image.o ioctl.o job.o mem.o probe.o queue.o rknpu.o run.o trace.o turn.o vendor.o \
	wait.o worker.o)
ork_npu_gate-y := module/ork_gate_hooks.o module/ork_gate_pass.o

# The uapi header includes "drm.h", as those inside the kernel do.
ccflags-y := -I$(src)/module -I$(src)/uapi -I$(srctree)/include/uapi/drm
