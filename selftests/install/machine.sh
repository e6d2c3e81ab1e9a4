# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# The machine that stands for a board.

qemu=(qemu-system-aarch64 -M virt -accel tcg -cpu cortex-a76 -m 3584 -smp 2 -nodefaults
	-display none -global virtio-mmio.force-legacy=false)

# boot_system SYSTEM DISK CONSOLE KERNEL_OPTIONS [QEMU_OPTION]... ends at a power-off or a reboot.
boot_system() {
	local quick='mitigations=off norandmaps apparmor=0 init_on_alloc=0 cryptomgr.notests'

	"${qemu[@]}" -kernel "$1/kernel" -initrd "$1/initrd" -serial "file:$3" -no-reboot \
		-drive "if=none,id=disk,format=raw,cache=unsafe,file=${2//,/,,}" \
		-device virtio-blk-device,drive=disk \
		-append "console=ttyAMA0 loglevel=5 oops=panic panic=1 fsck.mode=skip $quick $4" "${@:5}"
}
