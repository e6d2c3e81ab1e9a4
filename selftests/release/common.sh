# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the release tests share. They run from the top of the checkout.
cd "$(dirname "$0")/../.." || exit
# shellcheck source=scripts/tap.sh
. scripts/tap.sh
PATH=$PATH:/usr/sbin
ORK_BUILD=$(realpath -m "${ORK_BUILD:-build}")
export ORK_BUILD

tmp=$(mktemp -d)
trap 'rm -rf "$tmp"' EXIT

# debian_headers META_PACKAGE prints a directory to build arm64 modules with.
debian_headers() {
	local root

	root=$(scripts/arm64-root --headers "$1") && realpath "$root/build"
}

# use_library BINDIR builds programs outside the checkout, with pkg-config and with CMake, and runs
# them under that ork-emulate.
# shellcheck disable=SC2046 # flags
use_library() (
	local app

	app=$(mktemp -d -p "$tmp")
	cp libork/examples/matmul.c selftests/release/{compat-app.c,CMakeLists.txt} "$app"
	cd "$app" || exit
	export XDG_CACHE_HOME=$app
	printf '%4d %4d %4d %4d\n' 1 2 3 600 -4 5 -6 -500 >expected

	cc -Wall -Werror matmul.c $(pkg-config --cflags --libs libork) -o shared
	readelf -d shared | grep -F '[libork.so.1]'
	"$1/ork-emulate" ./shared | diff expected -

	cc -Wall -Werror matmul.c $(pkg-config --static --cflags --libs libork |
		sed 's/-lork\b/-l:libork.a/') -o static
	"$1/ork-emulate" ./static | diff expected -

	cc -Wall -Werror compat-app.c $(pkg-config --cflags --libs ork_npu) -o compat
	"$1/ork-emulate" ./compat

	refuses "considered but not accepted" cmake -B too-new -DWANTED=1.99
	cmake -B cmake -DWANTED=1.1
	cmake --build cmake
	"$1/ork-emulate" cmake/matmul | diff expected -
	"$1/ork-emulate" cmake/compat

	"$1/ork-emulate" "$1/ork" info
)

# stored write|read weights|layers DIR TREE BUILD runs that program on the samples in DIR, with the
# libraries and the emulator that TREE was built into.
stored() (
	local sources=(selftests/release/{"stored-$2",sample}.c selftests/lib/{random,reference}.c)

	[ "$2" != layers ] || sources+=(selftests/lib/layer.c)
	cc -O1 -D_GNU_SOURCE -I"$4"/{libork/include,libork/compat,uapi} -I/usr/include/libdrm \
		-iquote selftests -o "$tmp/stored" "${sources[@]}" -L"$5" -lork -lork_npu -lm || exit
	cd "$3" && LD_LIBRARY_PATH=$5 XDG_CACHE_HOME=$tmp "$5/ork-emulate" "$tmp/stored" "$1"
)
