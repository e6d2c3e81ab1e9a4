# SPDX-License-Identifier: MIT
# shellcheck shell=dash
# Breaks the VM in one way after another, and leaves a file with ork's output for each.
set -e

# record FILE USER COMMAND
record() {
	su "$2" -c "$3; echo exit \$?" >"$1" 2>&1
}

# Closed files are released a little later.
unload() {
	for module in ork_npu ork_sim; do
		while [ -e /sys/module/$module ]; do
			rmmod $module 2>/dev/null || usleep 50000
		done
	done
}

# load SIMULATOR_OPTION...: ork_npu may refuse to follow.
load() {
	unload
	modprobe ork_sim "$@"
	modprobe ork_npu 2>/dev/null || true
	chgrp render /dev/dri/renderD*
	chmod 660 /dev/dri/renderD*
}

doctor() {
	record "$1" "${2:-user}" "ork doctor"
}

hostname secret
if [ "$1" = rk3576 ]; then
	load
	doctor rk3576
	exit
fi

modprobe ork_npu
doctor no-vendor
record open-waiting user "ork info"
load version=905
doctor old-vendor
load version=906
doctor oldest-vendor
load iommu=0
doctor no-iommu
load dead_core=2
doctor dead-core
load dead_core=0
doctor dead
load cores=2
doctor rk3583

load
doctor sound
doctor no-permission nobody
mount -t tmpfs none /sys/module/ork_npu_gate
doctor no-gate
umount /sys/module/ork_npu_gate
record dump-none root "ork dump"
printf 'fault drop task=1' >/dev/ork_sim
record sweep user "ork sweep --cores 1 --rows 1 --columns 64 i8 32"
record dump-denied user "ork dump"
record dump root "ork dump"
cat /sys/class/devcoredump/devcd*/data >/tmp/saved
record dump-saved user "ork dump /tmp/saved"
echo 1 | tee /sys/class/devcoredump/devcd*/data >/dev/null

# What containers see.
chmod 600 /dev/dri/renderD128
record open-other-denied user "ork info"
mv /dev/dri /dev/all
mkdir /dev/dri
record open-no-node user "ork info"
mount -t tmpfs none /sys
record open-container-empty user "ork info"
cp -a /dev/all/renderD129 /dev/dri/renderD140
record open-container user "ork info"
record open-container-denied nobody "ork info"
umount /sys
rm -r /dev/dri
mv /dev/all /dev/dri
chmod 660 /dev/dri/renderD128

until rmmod ork_npu 2>/dev/null; do usleep 50000; done
record open-no-module nobody "ork info"
doctor no-module
doctor no-module-nobody nobody
