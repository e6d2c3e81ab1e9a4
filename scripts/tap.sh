# SPDX-License-Identifier: MIT
# shellcheck shell=sh
# For test scripts, on the host and in the VM: call check for each test, then finish.

tap_count=0
tap_failed=0

# check NAME COMMAND... runs the command in a subshell that stops at the first error, and shows
# its output if it fails. The script itself must not use set -e.
check() {
	tap_name=$1
	shift
	tap_count=$((tap_count + 1))
	tap_output=$(
		exec 2>&1
		set -e
		"$@"
	)
	# As the condition of an "if", the subshell would ignore set -e.
	# shellcheck disable=SC2181
	if [ $? = 0 ]; then
		echo "ok $tap_count $tap_name"
	else
		printf '%s\n' "$tap_output" | sed 's/^/# /'
		echo "not ok $tap_count $tap_name"
		tap_failed=1
	fi
}

# refuses TEXT COMMAND... succeeds if the command fails and prints the text.
refuses() {
	tap_text=$1
	shift
	if tap_refusal=$("$@" 2>&1); then
		echo "succeeded, but should not have: $*"
		return 1
	fi
	printf '%s\n' "$tap_refusal"
	printf '%s\n' "$tap_refusal" | grep -qF -- "$tap_text"
}

finish() {
	echo "1..$tap_count"
	exit $tap_failed
}
