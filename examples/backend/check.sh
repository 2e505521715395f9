#!/bin/sh
# Usage: check.sh BACKEND PICTURE
#
# The example must pass and draw its plan, and must fail for the right reason when something is wrong.
set -eu
backend=$1
picture=$2

refuses() {
  reason=$1
  shift
  if said=$("$backend" --output "$picture" "$@" 2>&1); then
    echo "backend $* should have failed" >&2
    exit 1
  fi
  echo "$said" | grep "$reason" || { echo "backend $* failed for another reason: $said" >&2; exit 1; }
}

rm -f "$picture"
"$backend" --output "$picture"
grep -q '>concatenation<' "$picture"
grep -q 'stroke-dasharray' "$picture"
refuses 'outputs differ' --forget-shortcuts
refuses 'no OpenCL device is named' --device 'no such device'
refuses 'cannot write' --output "$picture/below-a-file.svg"
