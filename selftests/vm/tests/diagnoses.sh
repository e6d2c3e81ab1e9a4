#!/bin/bash
# SPDX-License-Identifier: MIT
# What ork doctor and libork say about broken systems. diagnoses-guest.sh sets those up in the VM.
# shellcheck source=selftests/lib/common.sh
. "$(dirname "$0")/../../lib/common.sh"

cp "$top/selftests/vm/tests/diagnoses-guest.sh" .

boot() {
	"$top/selftests/vm/run" --no-load --soc "$1" -- sh diagnoses-guest.sh "$1"
}

# finds CASE PATTERN...: doctor failed, with one failure.
finds() {
	shows "$1" '^exit 1$' ' 1 failed' "${@:2}"
}

check "the VM runs as an RK3588" boot rk3588
check "the VM runs as an RK3576" boot rk3576
check "doctor passes without root" shows sound '^exit 0$' '^PASSED' ' on 3 cores' 'gate +ok' \
	'!secret|user'
check "no module" finds no-module 'IOMMU +ok' 'module +FAIL .*not loaded.*modprobe ork_npu'
check "no module, as a user who can open no node" \
	finds no-module-nobody 'vendor driver +skip' 'module +FAIL .*not loaded'
check "a module with no gate" finds no-gate 'gate +FAIL .*rmmod ork_npu'
check "no vendor driver" finds no-vendor 'vendor driver +FAIL +rknpu has not bound'
check "no permission" finds no-permission 'permission +FAIL .*renderD129.*usermod -aG render'
check "vendor driver 0.9.5" finds old-vendor 'vendor driver +FAIL +rknpu 0\.9\.5 is older than 0\.9\.6'
check "vendor driver 0.9.6" shows oldest-vendor '^exit 0$' 'ok +rknpu 0\.9\.6, so one address space'
check "an RK3576" finds rk3576 'SoC +FAIL +rockchip,rk3576-rknpu is not supported'
check "IOMMU off" finds no-iommu 'IOMMU +FAIL .*overlay'
check "one dead core" finds dead-core 'cores +FAIL +core 2 failed' ' on 2 cores' '!^Three cores'
check "a dead device" finds dead 'cores +FAIL .*NPU is dead.*power-cycle'
check "an RK3583" shows rk3583 '^exit 0$' 'SoC +ok +RK3583' ' on 2 cores'
check "open: no module, and an unreadable node" shows open-no-module '^exit 1$' 'not loaded.*modprobe'
check "open: waiting for rknpu" shows open-waiting '^exit 1$' 'ork doctor'
check "open: another node is unreadable" shows open-other-denied '^exit 0$'
check "open: the node is not in /dev" shows open-no-node '^exit 1$' '--device'
check "open: only our node, and no sysfs" shows open-container '^exit 0$' 'RK3588'
check "open: no permission, and no sysfs" shows open-container-denied '^exit 1$' 'no permission'
check "open: no node, and no sysfs" shows open-container-empty '^exit 1$' 'modprobe.*--device'
check "dump: none pending" shows dump-none '^exit 1$' 'no dump is pending'
check "dump: without root" shows dump-denied '^exit 1$' 'sudo ork dump'
check "dump: the pending one" shows dump '^exit 0$' '^form: +int8' '^ +0  #\.#$' '^  task 1 .*: 0 of'
check "dump: a saved one" cmp dump dump-saved
finish
