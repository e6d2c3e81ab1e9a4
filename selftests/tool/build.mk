# SPDX-License-Identifier: MIT

UNIT_TESTS += selftests/tool/library.sh
