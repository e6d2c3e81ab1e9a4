# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# TAP for shell tests. Source it, call `check` for each case, and end with `finish`.

build=$(realpath "${ORK_BUILD:-build}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
PATH=$build:$PATH
cases=0 failures=0

# check NAME COMMAND...: shows what COMMAND printed only if it fails.
check() {
	local name=$1
	shift
	cases=$((cases + 1))
	if ("$@") >"$scratch/log" 2>&1; then
		echo "ok $cases - $name"
	else
		echo "not ok $cases - $name"
		sed 's/^/# /' "$scratch/log"
		failures=$((failures + 1))
	fi
}

# gives STATUS PATTERN... -- COMMAND...: COMMAND exits so, and prints a match for each
# extended regular expression, or none for one that starts with "!".
gives() {
	local want=$1 patterns=() pattern output status=0
	shift
	while [ "$1" != -- ]; do
		patterns+=("$1")
		shift
	done
	shift
	output=$("$@" 2>&1) || status=$?
	echo "$output"
	[ "$status" = "$want" ] || { echo "exit status $status, not $want"; return 1; }
	for pattern in "${patterns[@]}"; do
		case $pattern in
		!*) ! grep -Eq -- "${pattern#!}" <<<"$output" ;;
		*) grep -Eq -- "$pattern" <<<"$output" ;;
		esac || { echo "does not hold: $pattern"; return 1; }
	done
}

finish() {
	echo "1..$cases"
	[ "$failures" = 0 ]
}
