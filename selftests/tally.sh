# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Runs programs that print TAP, several at once, and adds up their results.

# tally_start DIR: each suite's output goes to a file there.
tally_start() {
	logs=$1
	slots=$(nproc)
	rm -rf "$logs"
	mkdir -p "$logs"
	touch "$logs/tally"
	trap 'jobs -p | xargs -r kill; exit 130' INT TERM
}

# count_tap STATUS <LOG prints the passed, failed and skipped tests, then what else went wrong.
# That counts as a failure too, so a suite that ends early can never pass.
count_tap() {
	awk -v status="$1" '
		/^ok( |$)/ { if (toupper($0) ~ /# *SKIP/) skipped++; else passed++ }
		/^not ok( |$)/ { failed++ }
		/^1\.\.[0-9]+/ { plans++; planned += substr($1, 4); if (toupper($0) ~ /# *SKIP/) none++ }
		END {
			ran = passed + failed + skipped
			if (status == 124) fault = "timed out"
			else if (status && (!failed || status > 124)) fault = "exit status " status
			else if (!plans) fault = "no TAP plan"
			else if (planned != ran) fault = "ran " ran " of " planned " tests"
			else if (!ran && !none) fault = "no tests"
			print passed + 0, failed + (fault != ""), skipped + none, fault
		}'
}

run_suite() {
	local name=$1 seconds=$2 log=$logs/${1//\//-}.log start=$SECONDS
	local status=0 passed failed skipped fault report
	shift 2

	trap 'kill $!' TERM
	CMOCKA_MESSAGE_OUTPUT=TAP timeout -k 10 "$seconds" "$@" </dev/null >"$log" 2>&1 &
	wait $! || status=$?
	read -r passed failed skipped fault < <(count_tap "$status" <"$log")
	echo "$passed $failed $skipped" >>"$logs/tally"

	printf -v report '%-44s %4d ok, %d skipped, %d s' "$name" "$passed" "$skipped" \
		$((SECONDS - start))
	if ((failed)); then
		printf 'FAIL  %s; %d not ok%s\n%s\n' "$report" "$failed" "${fault:+ ($fault)}" \
			"$({ grep -av '^ok ' "$log" | tail -n 60; echo "All of it: $log"; } | sed 's/^/    /')"
	else
		echo "pass  $report"
	fi
}

# suite NAME SECONDS COMMAND... starts the command once fewer than $slots are running.
suite() {
	while (($(jobs -pr | wc -l) >= slots)); do
		wait -n || true
	done
	run_suite "$@" &
}

# step NAME SECONDS COMMAND... is a suite of one test, which passes if the command succeeds.
step() {
	# shellcheck disable=SC2016
	suite "$1" "$2" bash -o pipefail -c \
		'"$@" 2>&1 | sed "s/^/# /" && printf "\nok 1\n1..1\n"' bash "${@:3}"
}

# Prints the total, and fails unless something passed and nothing failed.
tally_finish() {
	wait
	awk '{ passed += $1; failed += $2; skipped += $3 }
		END {
			if (skipped) print "Skipped: " skipped
			print passed + 0 " passed, " failed + 0 " failed"
			exit failed || !passed
		}' "$logs/tally"
}
