#!/usr/bin/env bash
# The CPU seconds that each header of the run-time layer costs a file that includes it. CXX picks the compiler.
set -euo pipefail
include=$(dirname "${BASH_SOURCE[0]}")/../../include
TIMEFORMAT=%U

seconds() { { time "${CXX:-c++}" -std=c++20 "$2" -I"$include" -c -x c++ - -o /dev/null <<<"#include <haft/$1>"; } 2>&1; }

printf '| Header | -O0 | -O2 |\n|---|---|---|\n'
for header in haft.hpp runtime/runtime.hpp runtime/kernels.hpp; do
  echo "| \`<haft/$header>\` | $(seconds "$header" -O0) | $(seconds "$header" -O2) |"
done
