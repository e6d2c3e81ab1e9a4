#!/bin/bash
# SPDX-License-Identifier: MIT
# The ork command without a device: usage, plans and bad files.
# shellcheck source=selftests/lib/common.sh disable=SC2016 # Perl's variables
. "$(dirname "$0")/../../lib/common.sh"

every_option_is_in_the_manual() {
	local command option

	for command in doctor dump info matmul plan sweep; do
		gives 0 "^  $command " -- ork --help
		gives 0 "^Usage: ork $command " -- ork "$command" --help
		grep -oE -- '--[a-z0-9-]+' output | sort -u >options
		while read -r option; do
			grep -qF -- "${option//-/\\-}" "$top/libork/tools/ork.1" || { echo "$option" && false; }
		done <options
	done
}

usage_errors() {
	gives 2 Commands: -- ork
	gives 2 "no command 'mult'" -- ork mult
	gives 2 'needs A.npy' -- ork matmul a b
	gives 2 'Too many' -- ork matmul a b c -o d
	gives 2 'not both' -- ork matmul --int4 --w4a8 a b -o c
	gives 2 'auto, always, never' -- ork matmul --check often a b -o c
	gives 2 'int4 only' -- ork matmul --form batch a b -o c
	gives 2 'fp16, int8, int4' -- ork matmul --precision fp32 a b -o c
	gives 2 'is for floats' -- ork matmul --precision int4 --w4a8 a b -o c
	gives 2 'from 1 to 64' -- ork matmul --threads 0 a b -o c
	gives 2 'own slices' -- ork plan --float --k-slice 512 i4 1 1 1
	gives 2 'from 1 to 3' -- ork plan --cores 4 i8 1 1 1
	gives 2 'i8, f16, i4' -- ork plan f32 1 1 1
	gives 2 'M must be' -- ork plan i8 0 1 1
	gives 2 'K must be' -- ork plan i8 1 32x 1
	gives 2 'N must be' -- ork plan i8 1 1 4294967297
	gives 2 'int4 only' -- ork plan --k-slice 512 i8 1 1 1
	gives 2 'not both' -- ork plan --json --words i8 1 1 1
	gives 2 'columns must be' -- ork sweep --columns 64,,128
}

one_program() {
	gives 0 '^0201 1070 10000000$' '^0201 1110 20000000$' '^1001 4020 30000000$' \
		-- ork plan --words i8 4 32 32
	[ "$(grep -cE '^[0-9a-f]{4} [0-9a-f]{4} [0-9a-f]{8}$' output)" = 112 ]
	[ "$(tail -n 4 output | tr '\n' ,)" = \
		"0000 0000 00000000,0101 0014 00000000,0041 0000 00000000,0081 0008 0000000d," ]
}

# Three programs on each of two cores, 928 bytes apart. A core's first never reuses weights.
linked_programs() {
	ork plan --words --cores 2 --form batch --rows 4 --columns 64 i4 12 480 128 >words
	[ "$(grep -vc '^#' words)" = $((6 * 116)) ]
	[ "$(awk '$1 == "0101" && $2 == "0010" { printf "%s ", $3 }' words)" = \
		"400003a0 40000740 40000e80 40001220 " ]
	[ "$(awk '$2 == "1040" && n++ % 3 == 0 { printf "%s ", substr($3, 5) }' words)" = \
		"00b1 20b1 20b1 00b1 20b1 20b1 " ]
}

# plans_all_work M K N OPTION...
plans_all_work() {
	ork plan --json "${@:4}" "$1" "$2" "$3" >plan.json
	[ "$(json plan.json 'sum0 map { $_->{rows} * $_->{k} * $_->{n} }
		map { @{$_->{programs}} } @{$_->{chains}}')" = $(($1 * $2 * $3)) ]
	ork plan "${@:4}" "$1" "$2" "$3" >plan.txt
	[ $(($(grep -oE '[0-9]+ of [0-9]+x[0-9x]+' plan.txt | sed -E 's/ of |x/*/g' | paste -sd+))) = \
		$(($1 * $2 * $3)) ]
}

full_disk() {
	ork plan i8 1 1 1 >/dev/full
}

# rejects PATTERN ARGUMENT...: and leaves the output as it was.
rejects() {
	echo precious >c.npy
	gives 1 "$1" -- ork matmul "${@:2}" -o c.npy
	[ "$(<c.npy)" = precious ]
}

bad_files() {
	{ npy '|i1' '2, 3' && printf '\1\2\3\4\10\6'; } >a.npy
	{ npy '|i1' '3, 2' && printf '\1\2\3\367\5\6'; } >b.npy
	{ npy '<f2' '3, 1' && printf aabbcc; } >half.npy
	{ npy '<i4' '1, 1' && printf aaaa; } >whole.npy
	{ npy '<f8' '1, 1' && printf aaaaaaaa; } >huge.npy
	head -c -1 b.npy >short.npy
	rejects '^ork: none.npy: No such file' none.npy b.npy
	rejects '^ork: \.: Is a directory' a.npy .
	rejects '^ork: /dev/zero: not a .npy file' /dev/zero b.npy
	rejects '^ork: short.npy: truncated: .* needs 6 bytes, but has 5' a.npy short.npy
	rejects '^ork: whole.npy: holds int32' whole.npy b.npy
	rejects '^ork: huge.npy: \[0, 0\] is 1.2.*e\+161, outside float32' huge.npy huge.npy
	rejects 'a.npy holds int8, but --precision takes' --precision int8 a.npy b.npy
	rejects 'a.npy holds int8, but half.npy holds float16' a.npy half.npy
	rejects 'half.npy holds float16, but --int4 takes int8' --int4 half.npy half.npy
	rejects 'a.npy has 3 columns, but a.npy has 2 rows.*transpose' a.npy a.npy
	rejects 'a.npy: \[1, 1\] is 8, outside' --int4 a.npy b.npy
	rejects 'b.npy: \[1, 1\] is -9, outside' --w4a8 a.npy b.npy
}

slow_input_shows_progress() {
	rm output
	gives 1 '^\[1 s\] reading /dev/stdin' -- ork matmul /dev/stdin b.npy -o c.npy < <(
		timeout 20 sh -c 'until grep -qs reading output; do sleep 0.1; done'
	)
}

check "--version" gives 0 '^ork [0-9]+\.[0-9]+\.[0-9]+$' -- ork --version
check "every option is in the manual" every_option_is_in_the_manual
check "usage errors" usage_errors
check "plan --words, one program" one_program
check "plan --words, linked programs" linked_programs
check "plan: int8" plans_all_work 300 5120 256 i8
check "plan: fp16 in many chains" plans_all_work 4096 2048 16384 f16
check "plan: int4 with a K-slice" plans_all_work 136 4096 192 --k-slice 2048 i4
check "plan --float" plans_all_work 130 896 256 --float i8
check "plan: a faster form" gives 0 '^chain 0: fp16-native' -- ork plan f16 128 1024 1024
check "plan --basic" gives 0 '^chain 0: fp16,' -- ork plan --basic f16 128 1024 1024
check "plan: an impossible K-slice" gives 1 '^ork: .*500' -- ork plan --k-slice 500 i4 1 1000 64
check "plan: a full disk" gives 1 'No space left' -- full_disk
check "matmul: bad files" bad_files
check "matmul: with no device, the emulator is suggested" \
	rejects 'ork-emulate' a.npy b.npy
check "matmul: slow input shows progress" slow_input_shows_progress
check "dump: another kind of file" gives 1 'a.npy: not a dump' -- ork dump a.npy
finish
