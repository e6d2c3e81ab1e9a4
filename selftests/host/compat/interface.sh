#!/bin/bash
# SPDX-License-Identifier: MIT
# What ork_npu.h declares, libork_npu exports and the tests call must be the same functions.
cd "$(dirname "$0")/../../.." || exit
# shellcheck source=scripts/tap.sh
. scripts/tap.sh

build=${ORK_BUILD:-build}
header=libork/compat/ork_npu.h
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# Lines of "NAME ADDRESS".
nm -D --defined-only "$build/libork_npu.so.1" |
	awk '$2 != "A" { sub(/@.*/, "", $3); print $3, $1 }' | sort >"$scratch/exports"

# ork-driver's renaming, as rules.
new_name() {
	local type='(i8|i4|i4a8|f16)'

	sed -E -e 's/^ork_mm_(pack|run)$/ork_f16_mm_\1/' \
		-e "s/^ork_mm_(pack|repack|run|load|run_chain|run_stream)_$type(_.*)?\$/ork_\2_mm_\1\3/" \
		-e "s/^ork_(w_dump|bmm|stream_pool_add|pack)_$type(_.*)?\$/ork_\2_\1\3/" \
		-e 's/^ork_mm_f16_scratch$/ork_f16_mm_scratch/' <<<"$1"
}

exports_match_the_header() {
	diff <(cut -d' ' -f1 "$scratch/exports") <(cc -E -P "$header" |
		grep -oP '\bork_\w+(?=\()|__typeof__\(\w+\) \K\w+' | sort)
}

old_names_are_the_new_functions() {
	local name address old=0 exports

	exports=$(<"$scratch/exports")
	while read -r name address; do
		[ "$(new_name "$name")" != "$name" ] || continue
		echo "$name"
		grep -qx "$(new_name "$name") $address" <<<"$exports"
		old=$((old + 1))
	done <<<"$exports"
	[ "$old" = 48 ]
}

every_function_is_called() {
	local name

	nm -u "$build"/obj/selftests/host/compat/*.o | awk '{ print $2 }' | sort -u >"$scratch/called"
	[ -s "$scratch/exports" ]
	while read -r name _; do
		new_name "$name"
	done <"$scratch/exports" | sort -u | comm -23 - "$scratch/called" | diff /dev/null -
}

# Some applications add their own extern "C", and all convert floats to ork_f16.
header_compiles() {
	"$@" -pedantic -Wall -Wextra -Wshadow -Werror -fsyntax-only -Ilibork/compat - <<-'EOF'
		#ifdef __cplusplus
		extern "C" {
		#endif
		#include <ork_npu.h>
		#ifdef __cplusplus
		}
		#endif
		typedef char two_bytes[sizeof(ork_f16) == 2 ? 1 : -1];
		float third(ork_f16 *x) { return (float)(*x = (ork_f16)0.333F); }
	EOF
}

# links COMPILER LINKER_OPTION...
links() {
	local sanitizer=()

	if nm -u "$build/libork_npu_core.a" | grep -q __asan_; then
		sanitizer=("-fsanitize=address,undefined")
	fi
	"$@" -Ilibork/compat -o "$scratch/app" -L"$build" "${sanitizer[@]}" <<-'EOF'
		#include <ork_npu.h>
		int main(void)
		{
			const int8_t b[] = { 1, 2 };
			ork_npu *ctx = ork_npu_init_offline("rk3588");
			int second = ork_w_codes(ork_mm_pack_i8(ctx, 1, 2, b))[1];

			ork_npu_free(ctx);
			return second != 2;
		}
	EOF
	LD_LIBRARY_PATH=$build "$scratch/app"
}

links_shared() {
	links c++ -xc++ - -lork_npu
	readelf -d "$scratch/app" | grep 'NEEDED.*\[libork_npu\.so\.1\]'
}

check "the exports are the header's functions" exports_match_the_header
check "each old name is its new function" old_names_are_the_new_functions
check "no exported function goes uncalled" every_function_is_called
check "the header is clean C11 under gcc" header_compiles gcc -std=c11 -xc
check "the header is clean C11 under clang" header_compiles clang -std=c11 -xc
check "the header is clean C++ under gcc" header_compiles g++ -std=c++11 -xc++
check "the header is clean C++ under clang" header_compiles clang++ -std=c++11 -xc++
check "C++ links the shared library alone" links_shared
check "C links the static library alone" links cc -xc - -l:libork_npu.a
finish
