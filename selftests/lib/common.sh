# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the shell tests of libork and the ork command share. They run in a scratch directory.

top=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
# shellcheck source=scripts/tap.sh
. "$top/scripts/tap.sh"

ORK_BUILD=$(realpath "${ORK_BUILD:-$top/build}")
export ORK_BUILD LC_ALL=C
PATH=$ORK_BUILD:$ORK_BUILD/selftests/host/tool:$PATH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch" || exit

# shows FILE PATTERN...: FILE has a match for each extended regular expression, or none for one
# that starts with "!".
shows() {
	local pattern

	cat "$1"
	for pattern in "${@:2}"; do
		case $pattern in
		!*) ! grep -Eq -- "${pattern#!}" "$1" ;;
		*) grep -Eq -- "$pattern" "$1" ;;
		esac || {
			echo "does not hold: $pattern"
			return 1
		}
	done
}

# gives STATUS PATTERN... -- COMMAND...: COMMAND exits so, and its output shows the patterns.
gives() {
	local want=$1 patterns=() status=0

	while shift && [ "$1" != -- ]; do
		patterns+=("$1")
	done
	"${@:2}" >"$scratch/output" 2>&1 || status=$?
	shows "$scratch/output" "${patterns[@]}"
	echo "exit status $status"
	[ "$status" = "$want" ]
}

# npy DESCR SHAPE: prints a .npy header, as NumPy writes it for C order.
npy() {
	printf '\223NUMPY\1\0v\0%-117s\n' "{'descr': '$1', 'fortran_order': False, 'shape': ($2), }"
}

# json FILE EXPRESSION: prints the Perl expression, in which $_ is the parsed file.
json() {
	perl -MJSON::PP -MList::Util=sum0 -0777 -ne "\$_ = decode_json(\$_); print $2" "$1"
}
