# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What is slow to make and does not depend on the checkout lives in a cache.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/ork_npu
mkdir -p "$cache"

# A short name for standard input.
digest() {
	sha256sum | cut -c-12
}

# once DIR COMMAND... runs the command unless DIR is complete. Concurrent callers wait.
once() {
	local dir=$1 lock
	shift
	exec {lock}>"$dir.lock"
	flock "$lock"
	if [ ! -e "$dir/.complete" ]; then
		mkdir -p "$dir"
		"$@"
		touch "$dir/.complete"
	fi
	exec {lock}>&-
}
