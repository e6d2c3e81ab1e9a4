# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Queues suites, which are programs that print TAP, and has prove run them. A suite is named
# PLACE/NAME, and becomes the script $logs/PLACE/NAME.t, which can be run again by hand.

# start_suites DIR
start_suites() {
	logs=$(realpath -m "$1") cores=$(nproc) status=0
	queue=() vms=() guests=()
	read -ra patterns <<<"${TESTS:-}"
	# A suite may run make check itself.
	unset TESTS
	declare -gA matched=()
	rm -rf "$logs" && mkdir -p "$logs"
}

# selected PLACE/NAME: $TESTS is empty, or has a pattern for the whole or for NAME.
selected() {
	local pattern found=$((!${#patterns[@]}))

	for pattern in "${patterns[@]}"; do
		# shellcheck disable=SC2053
		[[ $1 == $pattern || ${1#*/} == $pattern ]] && found=1 matched[$pattern]=yes
	done
	((found))
}

# write_suite QUEUE PLACE/NAME SECONDS COMMAND...
write_suite() {
	local -n into=$1
	local words=(selftests/launch "$logs" "${@:2}")

	mkdir -p "$logs/${2%/*}"
	echo "cd ${PWD@Q} && exec ${words[*]@Q}" >"$logs/$2.t"
	into+=("$2.t")
}

# suite PLACE/NAME SECONDS COMMAND...
suite() {
	! selected "$1" || write_suite queue "$@"
}

# Runs a command as a suite of one test. It is for sh, which the VM has too.
# shellcheck disable=SC2016
as_tap='output=$("$@" 2>&1) && printf "ok 1\n1..1\n" || { echo "$output" | sed "s/^/# /"; exit 1; }'

# step PLACE/NAME SECONDS COMMAND... passes if the command succeeds.
step() {
	suite "$1" "$2" sh -c "$as_tap" sh "${@:3}"
}

# guest_suite KERNEL PLACE/NAME SECONDS COMMAND... is for the first VM of that kernel to be free.
# The VM leaves its output and exit status in files, for prove to judge afterwards.
guest_suite() {
	local job=$logs/$1.jobs/$((100 + ${#guests[@]}))-${2/\//-} words=(timeout "${@:3}")

	selected "$2" || return 0
	mkdir -p "${job%/*}"
	echo "${words[*]@Q}" >"$job.job"
	# shellcheck disable=SC2016
	write_suite guests "$2" 60 sh -c 'cat "$0.out" && exit "$(cat "$0.status")"' "$job"
}

# boot_vms KERNEL COUNT RUN_OPTION... queues up to COUNT VMs for the guest suites of that kernel.
boot_vms() {
	local jobs=("$logs/$1.jobs"/*.job) i

	for ((i = 1; i <= $2 && i <= ${#jobs[@]}; i++)); do
		write_suite vms "$1/boot-$i" 14400 sh -c "$as_tap" sh \
			selftests/vm/run --timeout 14000 --dir "$logs/$1.jobs" "${@:3}" -- take-jobs
	done
}

# prove_all JOBS SUITE...
prove_all() {
	(($# == 1)) || (cd "$logs" && prove --norc --timer --exec bash -j "$@") || status=1
}

# run_suites [JOBS] runs what is queued. The VMs go first, since they take longest, and get
# a further job, since they wait out timeouts for half of that.
run_suites() {
	prove_all "${1:-$((cores + ${#vms[@]} / 2))}" "${vms[@]}" "${queue[@]}"
	prove_all 1 "${guests[@]}"
	queue=() vms=() guests=()
}

# Prints the total, and fails unless something passed and nothing failed.
finish_suites() {
	local pattern passed failed

	run_suites ""
	for pattern in "${patterns[@]}"; do
		[ "${matched[$pattern]:-}" ] || { echo "No suite is named $pattern" && status=1; }
	done
	passed=$(grep -rah --include='*.log' '^ok\b' "$logs" | grep -aicv '# *skip')
	failed=$(grep -rah --include='*.log' '^not ok\b' "$logs" | wc -l)
	echo "$passed passed, $((failed ? failed : status)) failed"
	((passed && !status))
}
