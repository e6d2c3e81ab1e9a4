# SPDX-License-Identifier: GPL-2.0-only

VM_PROGRAMS += selftests/vm/load-order
VM_PROGRAMS += scripts/tap.sh
RUNNER_TESTS += selftests/vm/test-runner
