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

with_a_space() {
	install -D -t 'my tools' "$ORK_BUILD"/{ork-emulate,libork-emulate.so}
	'my tools/ork-emulate' cat /dev/ork_sim | grep '^kicks '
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
check "the device is there behind a script that sets its own library path" gives 0 '^kicks ' -- \
	ork-emulate env LD_LIBRARY_PATH=/none cat /dev/ork_sim
check "and from a folder with a space in its name" with_a_space
finish
