# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the ggml tests share. The programs are unmodified, from conda-forge and PyPI.

# shellcheck source=selftests/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib/common.sh"

supply() {
	"$top/selftests/ggml/supply" "$@"
}

# The prefix of llama-cpp-python's ggml 1.0.0, which has no OpenMP, and has the CPU's own layouts.
built_from_source() {
	echo "$(supply bindings)"/lib/*/site-packages
}

# compile NAME PREFIX [FLAG]... builds NAME.c into ./NAME, for the ggml or llama.cpp in PREFIX.
compile() {
	cc -std=gnu11 -O1 -g -Wno-deprecated-declarations -D_GNU_SOURCE -pthread -I"$top/selftests" -I"$2/include" -o "$1" \
		"$top/selftests/ggml/$1.c" "$top"/selftests/lib/{random,sim,text}.c \
		-L"$2/lib" -Wl,--disable-new-dtags,-rpath,"$2/lib" "${@:3}" -lggml -lggml-base -lcmocka -lm
}

# emulated [EMULATOR_OPTION]... ork run COMMAND... leaves the output in "out", the rest in "log".
emulated() {
	ork-emulate --stats "$@" >out 2>log </dev/null || {
		tail -n 40 out log
		return 1
	}
	grep -aE 'ork(-emulate)?: ' log
}

# with_files FOLDER TARGET COMMAND...: the command finds FOLDER's files in place of TARGET's.
with_files() {
	# shellcheck disable=SC2016
	unshare -rm sh -ec 'for file in $(cd "$0" && find . -type f); do
		mount --bind "$0/$file" "$1/$file"; done; shift; exec "$@"' "$@"
}

# scarce MIB ARGUMENT... is like emulated, with that much memory free.
scarce() {
	mkdir -p proc
	printf 'MemTotal: 262144 kB\nMemAvailable: %d kB\n' $(($1 << 10)) >proc/meminfo
	with_files proc /proc ork-emulate --stats "${@:2}" >out 2>log </dev/null
}

counter() {
	# llama.cpp's logger may have left a line unfinished.
	sed -n "s/.*ork-emulate: $1 //p" log
}

# The jobs beyond those with which the module tests the cores.
npu_jobs() {
	local kicks

	kicks=$(counter kicks)
	echo $((kicks > PROBES ? kicks - PROBES : 0))
}

write_prose() {
	grep -vP '^%|^\s+--' /usr/share/games/fortunes/literature | tr -s '\n\t ' ' ' >prose
}

# By llama-perplexity.
divergence() {
	sed -n 's/.*Mean *KLD: *\([-0-9.]*\) .*/\1/p' out log | grep .
}

# holds EXPRESSION, in awk's arithmetic, where nan and inf would be variables that hold 0.
holds() {
	echo "must hold: $1"
	[[ ! $1 =~ nan|inf ]] && awk "BEGIN { exit !($1) }"
}

# A program that ignored the NPU would give the right answers too.
npu_ran() {
	holds "$(npu_jobs) >= $1 && $(counter violations) == 0"
}

# Shows a figure whether or not the test passes.
exec {figures}>&1
figure() {
	echo "# $*" >&"$figures"
}

# shellcheck disable=SC2034 # for the scripts that source this
models=$(supply models) && tiny=$(supply tiny) && llama=$(supply llama) || exit
PATH=$llama/bin:$PATH
cc -shared -fPIC -o drain_log.so "$top/selftests/ggml/drain_log.c" || exit
export LD_PRELOAD=$PWD/drain_log.so
# SmolLM2 has 30 layers, of four jobs each. The last sees only the tokens whose logits are wanted.
export RUNS=116 PROBES=3
# The scripts print the TAP, and read what their own cmocka programs say.
export CMOCKA_MESSAGE_OUTPUT=stdout
# Waiting threads would take the core from the simulator.
export OMP_WAIT_POLICY=passive
