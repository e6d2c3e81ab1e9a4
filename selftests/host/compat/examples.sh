#!/bin/bash
# SPDX-License-Identifier: MIT
# The examples print what they should, and fail when the NPU does.
cd "$(dirname "$0")/../../.." || exit
# shellcheck source=scripts/tap.sh
. scripts/tap.sh

build=${ORK_BUILD:-build}

# example NAME [EMULATOR_OPTION]...
example() {
	"$build/ork-emulate" "${@:2}" "$build/examples/$1"
}

# prints TEXT NAME [EMULATOR_OPTION]...
prints() {
	local output

	output=$(example "${@:2}")
	echo "$output"
	[[ $output == *"$1"* ]]
}

check "matmul" prints $'   1    2    3  600\n  -4    5   -6 -500' matmul
check "matmul fails on a dead NPU" refuses "matmul: " example matmul --fault 'drop times=always'
# The sums over k of 1 * (k - 0), and of 12 * (k - 31).
check "chain" prints $'task 2: 32 of 32 atoms landed\nC[0][0] = 2016, C[11][31] = 384' chain
check "chain counts a dropped task" refuses "task 1: 0 of 32" example chain --fault 'drop task=1'
check "layer" prints "gives the same values" layer
check "layer recovers" prints "gives the same values" layer \
	--fault 'random seed=1 rate=20 kinds=drop,late'
check "openmp" prints "within 2% of" openmp
check "demo" prints "demo: ok" demo
check "demo says that the device is simulated" prints "on a SIMULATED RK3588" demo
check "demo shows the dropped task" prints "atoms landed: 32/32 0/32 32/32, reruns: 0" demo
check "demo fails on wrong results" refuses "demo: " example demo --fault 'corrupt times=always'
finish
