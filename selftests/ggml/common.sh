# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# What the ggml tests share. The programs are unmodified binaries from conda-forge.

# shellcheck source=selftests/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../lib/common.sh"

supply() {
	"$top/selftests/ggml/supply" "$@"
}

# [source=DIR] backend SOURCE_VERSION [PROGRAM_VERSION] builds the plug-in for `ork run` to load.
backend() {
	local folder=$scratch/backend-$1-${2:-$1}

	export GGML_BACKEND_PATH=$folder/libggml-ork.so
	[ -e "$GGML_BACKEND_PATH" ] || make -sC "$top" O="$ORK_BUILD" ggml GGML_OUT="$folder" \
		GGML="${source:-$(supply source "$1")/ggml}" ${2:+GGML_VERSION="$2"}
}

# emulated [EMULATOR_OPTION]... ork run COMMAND... leaves the output in "out", the rest in "log".
emulated() {
	ork-emulate --stats "$@" >out 2>log </dev/null || {
		tail -n 40 out log
		return 1
	}
	grep -aE 'ork(-emulate)?: ' log
}

counter() {
	sed -n "s/^ork-emulate: $1 //p" log
}

# holds EXPRESSION, in awk's arithmetic.
holds() {
	echo "must hold: $1"
	awk "BEGIN { exit !($1) }"
}

# A program that ignored the NPU would give the right answers too.
npu_ran() {
	holds "$(counter kicks) >= $1 && $(counter violations) == 0"
}

# Shows a figure whether or not the test passes.
exec {figures}>&1
figure() {
	echo "# $*" >&"$figures"
}

# shellcheck disable=SC2034 # for the scripts that source this
models=$(supply models) && PATH=$(supply llama)/bin:$PATH && backend 0.11.1 0.12.0 || exit
# The model has 30 layers, of four runs each.
export RUNS=120
