#!/bin/bash
# SPDX-License-Identifier: MIT
# libork's manners: its headers, and what it exports and imports.
# shellcheck source=selftests/lib/common.sh
. "$(dirname "$0")/../../lib/common.sh"

headers=("$top"/libork/include/ork/*.h)
shared=$ORK_BUILD/libork.so.1
read -ra drm_flags <<<"$(pkg-config --cflags libdrm)"

each_header_compiles() {
	local header

	for header in "${headers[@]}"; do
		"$@" -pedantic -Wall -Wextra -Werror -fsyntax-only -I"$top/libork/include" \
			-I"$top/uapi" "${drm_flags[@]/#-I/-isystem}" - <<<"#include <ork/${header##*/}>"
	done
}

exports_match_headers() {
	grep -h '^[a-z]' "${headers[@]}" | grep -oP '\bork_\w+(?=\()' | sort >declared
	nm -D --defined-only "$shared" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' |
		sort >exported
	grep -qx ork_device_open exported
	diff declared exported
}

# AddressSanitizer adds a marker for each global.
archive_keeps_to_prefix() {
	nm -g --defined-only "$ORK_BUILD/libork.a" | awk 'NF == 3 && $3 !~ /asan/ { print $3 }' >symbols
	grep -qx ork_device_open symbols
	[ -z "$(grep -v '^ork_' symbols | tee /dev/stderr)" ]
}

check "headers are clean C11 under gcc" each_header_compiles gcc -std=c11 -xc
check "headers are clean C11 under clang" each_header_compiles clang -std=c11 -xc
check "headers are clean C++ under gcc" each_header_compiles g++ -std=c++11 -xc++
check "headers are clean C++ under clang" each_header_compiles clang++ -std=c++11 -xc++
check "the exports are the headers' functions" exports_match_headers
check "the archive defines only ork_ symbols" archive_keeps_to_prefix
check "the soname" gives 0 'SONAME.*\[libork\.so\.1\]' -- readelf -d "$shared"
check "it neither prints, exits nor handles signals" gives 0 ' drmIoctl' \
	'! (stdout|stderr|(__)?printf(_chk)?|puts|perror|_?exit|signal|sigaction)(@|$)' \
	-- nm -D --undefined-only "$shared"
finish
