#!/bin/bash
# SPDX-License-Identifier: MIT
# libork's manners: its headers, and what it exports and imports.
here=$(dirname "$(realpath "$0")")
# shellcheck source=selftests/tool/tap.sh
. "$here/tap.sh"
cd "$here/../.." || exit

read -ra drm_flags <<<"$(pkg-config --cflags libdrm)"
flags=(-Ilibork/include -Iuapi "${drm_flags[@]/#-I/-isystem}")

each_header_compiles() {
	local header
	for header in libork/include/ork/*.h; do
		"$@" -pedantic -Wall -Wextra -Wshadow -Werror -fsyntax-only "${flags[@]}" - \
			<<<"#include <ork/${header##*/}>" || return
	done
}

declared() {
	grep -h '^[a-z]' libork/include/ork/*.h | grep -oP '\bork_\w+(?=\()' | sort
}

exported() {
	nm -D --defined-only "$build/libork.so.1" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' |
		sort
}

exports_match_headers() {
	exported | grep -qx ork_device_open && diff <(declared) <(exported)
}

# AddressSanitizer adds a marker for each global.
archive_keeps_to_prefix() {
	nm -g --defined-only "$build/libork.a" >"$scratch/symbols" &&
		! awk 'NF == 3 { print $3 }' "$scratch/symbols" | grep -Ev '^(ork_|__odr_asan|___asan)'
}

check "headers are clean C11 under gcc" each_header_compiles gcc -std=c11 -xc
check "headers are clean C11 under clang" each_header_compiles clang -std=c11 -xc
check "headers are clean C++ under gcc" each_header_compiles g++ -std=c++11 -xc++
check "headers are clean C++ under clang" each_header_compiles clang++ -std=c++11 -xc++
check "the exports are the headers' functions" exports_match_headers
check "the archive defines only ork_ symbols" archive_keeps_to_prefix
check "the soname" gives 0 'SONAME.*\[libork\.so\.1\]' -- readelf -d "$build/libork.so.1"
check "it neither prints, exits nor handles signals" \
	gives 0 ' drmIoctl' '! (stdout|stderr|(__)?printf(_chk)?|puts|perror|_?exit|signal|sigaction)(@|$)' \
	-- nm -D --undefined-only "$build/libork.so.1"
finish
