#!/bin/bash
# SPDX-License-Identifier: MIT
# What ork-emulate reports of a run.
# shellcheck source=selftests/lib/common.sh disable=SC2016 # the inner shell's variables
. "$(dirname "$0")/../../lib/common.sh"

# counters COMMAND... prints "NAME VALUE" lines.
counters() {
	{ ork-emulate --stats "$@" >/dev/null; } 2>&1 | sed -n 's/^ork-emulate: \([a-z_]* [0-9]*\)$/\1/p'
}

same_as_the_device() {
	ork-emulate cat /dev/ork_sim >device
	counters cat /dev/ork_sim | diff device -
}

summed() {
	local once

	once=$(counters examples/chain | sed -n 's/^kicks //p')
	((once > 0))
	counters sh -c 'examples/chain; examples/chain' | grep -x "kicks $((2 * once))"
}

ln -s "$ORK_BUILD/examples" examples
check "--stats has the lines of /dev/ork_sim" same_as_the_device
check "--stats adds up the processes" summed
check "--stats counts faults" gives 0 '^ork-emulate: faults_fired 1$' -- \
	ork-emulate --stats --fault drop examples/matmul
check "--stats outlasts SIGTERM" gives 143 '^ork-emulate: kicks [1-9]' -- \
	ork-emulate --stats sh -c 'examples/chain; kill $PPID; exec sleep 60'
check "no counters unless asked" gives 0 '!ork-emulate:' -- ork-emulate examples/matmul
check "a child may not use its parent's descriptor" gives 125 "VIOLATION.*parent's descriptor" -- \
	ork-emulate "$ORK_BUILD/selftests/misbehave" fork
check "what the child of a vfork() closes stays open for its parent" \
	ork-emulate "$ORK_BUILD/selftests/misbehave" vfork
finish
