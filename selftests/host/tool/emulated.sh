#!/bin/bash
# SPDX-License-Identifier: MIT
# The ork command on simulated boards. Each case starts its own emulator.
# shellcheck source=selftests/lib/common.sh disable=SC2016 # Perl's variables
. "$(dirname "$0")/../../lib/common.sh"

export XDG_CACHE_HOME=$scratch/cache

# operands KIND M K N
operands() {
	local descr='|i1'

	[ "$1" != f16 ] || descr='<f2'
	{ npy "$descr" "$2, $3" && matrices a "$@"; } >a.npy
	{ npy "$descr" "$3, $4" && matrices b "$@"; } >b.npy
	rm -rf c.npy "$XDG_CACHE_HOME"
}

# product DESCR SHAPE KIND M K N: c.npy has that header, and the right values.
product() {
	cmp <(npy "$1" "$2") <(head -c 128 c.npy)
	tail -c +129 c.npy | matrices grade "${@:3}"
}

# multiplies KIND M K N FORM OPTION...
multiplies() {
	local descr='<i4'

	[ "$1" != f16 ] || descr='<f4'
	operands "${@:1:4}"
	gives 0 "^form: +$5(-native|-panel)?$" '^core 0: +([0-9]+) of \1 landed' '^reruns: +0$' \
		-- ork-emulate ork matmul "${@:6}" a.npy b.npy -o c.npy
	product "$descr" "$2, $4" "${@:1:4}"
}

# floats A_DESCR B_DESCR PRECISION OPTION...
floats() {
	{ npy "$1" '9, 896' && matrices a "${1#<}" 9 896 100; } >a.npy
	{ npy "$2" '896, 100' && matrices b "${2#<}" 9 896 100; } >b.npy
	gives 0 "^floats: +as $3$" '^checks: +[1-9][0-9]* made, 0 failed' \
		-- ork-emulate ork matmul "${@:4}" a.npy b.npy -o c.npy
	product '<f4' '9, 100' "as-$3" 9 896 100
}

threads_and_standard_output() {
	floats '<f4' '<f4' int8 --precision int8
	ork-emulate ork matmul --precision int8 --threads 3 a.npy b.npy -o - 2>counts | cmp - c.npy
	shows counts '^shape: +9x896x100$'
	gives 1 'No space left' -- sh -c 'ork-emulate ork matmul a.npy b.npy -o - >/dev/full'
}

a_weight_that_is_not_finite() {
	{ npy '<f4' '1, 2' && printf aaaabbbb; } >a.npy
	{ npy '<f4' '2, 1' && printf 'aaaa\0\0\200\177'; } >b.npy
	gives 1 'b.npy: .*B\[1\]\[0\]' -- ork-emulate ork matmul --precision int8 a.npy b.npy -o c.npy
}

vectors() {
	{ npy '|i1' 70, && matrices a i8 1 70 9; } >row.npy
	operands i8 1 70 9
	ork-emulate ork matmul row.npy b.npy -o c.npy
	product '<i4' 9, i8 1 70 9
	{ npy '|i1' 70, && matrices b i8 9 70 1; } >column.npy
	operands i8 9 70 1
	ork-emulate ork matmul a.npy column.npy -o c.npy
	product '<i4' 9, i8 9 70 1
	ork-emulate ork matmul row.npy column.npy -o c.npy
	product '<i4' '' i8 1 70 1
}

cores() {
	operands i8 64 512 768
	gives 0 '^core 2:' -- ork-emulate ork matmul a.npy b.npy -o c.npy
	gives 0 '^core 1:' '!^core 2:' -- ork-emulate ork matmul --cores 2 a.npy b.npy -o c.npy
}

# recovers FAULT PATTERN OPTION...
recovers() {
	operands i8 64 512 768
	gives 0 '^reruns: +1$' "$2" -- ork-emulate --fault "$1" ork matmul "${@:3}" a.npy b.npy -o c.npy
	product '<i4' '64, 768' i8 64 512 768
}

failures_leave_the_output() {
	operands i8 8 64 64
	mkdir out
	echo precious >out/c.npy
	gives 1 'core 0 task 0 of 1 did not land' \
		-- ork-emulate --fault 'drop times=always' ork matmul a.npy b.npy -o out/c.npy
	gives 1 'cannot write out/c.npy: File too large' \
		-- prlimit --fsize=1000 ork-emulate ork matmul a.npy b.npy -o out/c.npy
	[ "$(<out/c.npy)" = precious ]
	[ "$(ls -A out)" = c.npy ]
	gives 1 'cannot write none/c.npy: No such' -- ork-emulate ork matmul a.npy b.npy -o none/c.npy
	gives 1 'No space left' -- ork-emulate ork matmul a.npy b.npy -o /dev/full
}

output_keeps_its_link_and_mode() {
	operands i8 8 64 64
	install -m 640 /dev/null target
	ln -s target c.npy
	ork-emulate ork matmul a.npy b.npy -o c.npy
	[ -L c.npy ]
	[ "$(stat -c %a target)" = 640 ]
	product '<i4' '8, 64' i8 8 64 64
}

info_shows_the_memo() {
	operands i4 16 256 128
	gives 0 '^SoC: +RK3588$' '^rknpu: +0\.9\.8$' '^cores: +3$' '^memo: +empty' -- ork-emulate ork info
	for _ in 1 2 3; do
		ork-emulate --board harsh ork matmul --int4 a.npy b.npy -o c.npy
	done
	gives 0 '^memo: +int4 is avoided' -- ork-emulate --board harsh ork info
	ork-emulate --board harsh ork info --json >info.json
	[ "$(json info.json '"$_->{cores} $_->{limits}{tasks} $_->{memo}[0]{avoids}"')" = "3 4095 int4" ]
}

doctor_passes() {
	gives 0 '^PASSED.* 0 with a warning' '^  int8 4x32x32 +ok +1 program on 1 core' \
		'^  int4-batch .* ok +36 programs on 3 cores' \
		'^  int8-native .* ok ' '^  fp16-native .* ok ' '^  int4-panel .* ok ' \
		-- ork-emulate ork doctor -o report
	cmp output report
}

doctor_stops_at_the_first_failure() {
	gives 1 'int8 24x512x384 +FAIL +1 of 9216 values are wrong' '^Two cores' '!^Three cores' \
		-- ork-emulate --fault 'corrupt core=1' ork doctor
	gives 1 'int8 24x512x384 +FAIL .*task 20 of 36 did not land' '!^Two cores' \
		-- ork-emulate --fault 'drop task=20 times=always' ork doctor
}

check "matmul: int8" multiplies i8 37 1100 131 int8
check "matmul: fp16" multiplies f16 33 1030 50 fp16
check "matmul --int4" multiplies i4 130 1500 100 int4 --int4
check "matmul --w4a8" multiplies w4a8 9 700 70 int4 --w4a8
check "matmul --form batch" multiplies i4 9 512 128 int4-batch --int4 --form batch
check "matmul: float32" floats '<f4' '<f4' fp16
check "matmul: float64 as int8" floats '<f8' '<f8' int8 --precision int8
check "matmul: mixed floats as int4" floats '<f4' '<f8' int4 --precision int4
check "matmul --threads -o -" threads_and_standard_output
check "matmul: a weight that is not finite" a_weight_that_is_not_finite
check "matmul: vectors" vectors
check "matmul --cores" cores
check "matmul: a dropped task" recovers 'drop core=1' '^resets: +1$'
check "matmul --check always" recovers corrupt '^checks: +2 made, 1 failed' --check always
check "matmul: failures leave the output" failures_leave_the_output
check "matmul: the output keeps its link and mode" output_keeps_its_link_and_mode
check "info shows the memo" info_shows_the_memo
check "doctor passes" doctor_passes
check "doctor warns on a board that needs another form" \
	gives 0 'int4 16x480x256 +warn .* int4-batch' '^PASSED' -- ork-emulate --board harsh ork doctor
check "doctor stops at the first failure" doctor_stops_at_the_first_failure
check "sweep: a sound board" gives 0 '^i4, K=2048, on 3 cores' '^ +20( +ok [0-9]+){2}$' \
	'^34 ok, 0 slow, 0 missed, 0 wrong' -- ork-emulate ork sweep --rows 20 --columns 64,128 i4 2048
check "sweep: fp16" gives 0 '^4 ok' -- ork-emulate ork sweep --rows 4 --columns 64 f16 256
check "sweep: misses" gives 0 '^ +4 +ok [0-9]+$' '^ +5 +[0-5]/6 ' \
	-- ork-emulate --board lpddr5 ork sweep --form batch --columns 64 i4 2048
check "sweep: a wrong result" gives 1 '^ +1 +WRONG up +ok' '^ +2 +- +ok' \
	-- ork-emulate --fault corrupt ork sweep --rows 2 --columns 64,128 i8 512
check "sweep: a K that is sliced" gives 1 'no i4 program of K=4096' -- ork-emulate ork sweep i4 4096
finish
