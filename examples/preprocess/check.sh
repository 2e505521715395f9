#!/usr/bin/env bash
# Usage: check.sh PREPROCESS SCRATCH_DIR. Runs the example as a user would, on good input and bad.
set -euo pipefail
preprocess=$(realpath "$1")
cd "$2"

# refuses PHRASE ARGUMENT...: it must exit with 1 and print one line, which has the phrase.
refuses() {
  local phrase=$1 said status=0
  shift
  said=$("$preprocess" "$@" 2>&1 >/dev/null) || status=$?
  echo "$said"
  [[ $status == 1 && $said == *"$phrase"* && $said != *$'\n'* ]]
}

# The test card, then its own output as a PNG to decode, which is 224 pixels a side and so must come out the same.
"$preprocess" --output card.png
"$preprocess" --output again.png card.png
cmp card.png again.png

head -c 200 card.png >cut.png
echo "not a picture" >text.png
refuses "cannot read missing.png: No such file" missing.png
refuses "cannot read cut.png" cut.png
refuses "it takes PNG and JPEG" text.png
refuses "cannot write" --output no/such/folder.png
refuses 'no OpenCL device is named "abacus"' --device abacus
mkdir -p no-drivers
OCL_ICD_VENDORS=$PWD/no-drivers OCL_ICD_FILENAMES='' refuses "apt install pocl-opencl-icd"
