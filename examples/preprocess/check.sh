#!/usr/bin/env bash
# Usage: check.sh PREPROCESS SCRATCH_DIR DEVICE... Runs the example as a user would, on good input and bad.
set -euo pipefail
preprocess=$(realpath "$1")
cd "$2"

# refuses PHRASE ARGUMENT...: it must exit with 1, and its last line must have the phrase.
refuses() {
  local phrase=$1 said status=0
  shift
  said=$("$preprocess" "$@" 2>&1 >/dev/null) || status=$?
  echo "$said"
  [[ $status == 1 && ${said##*$'\n'} == *"$phrase"* ]]
}

# The test card, then its own output as a PNG to decode, which has the input's size and so must come out the same.
"$preprocess" --output card.png | grep -F 'from (0, 140) to (640, 500)'
cp card.png "50%d.png"
"$preprocess" --output again.png "50%d.png"
cmp card.png again.png

# One frame of video, 64 pixels wide and 32 high.
{
  printf 'YUV4MPEG2 W64 H32 F25:1 C420mpeg2\nFRAME\n'
  head -c 3072 card.png
} >video.y4m
for device in host "${@:3}"; do
  "$preprocess" --device "$device" --output video.png video.y4m | grep "^device: $device"
done

head -c 200 card.png >cut.png
echo "not a picture" >text.png
refuses "missing.png: No such file" missing.png
refuses "cannot read a picture from cut.png" cut.png
refuses "cannot read a picture from text.png" text.png
refuses "cannot write" --output no/such/folder.png
refuses 'no API or device is named "abacus"' --device abacus
if [[ " ${*:3} " == *" opencl "* ]]; then
  mkdir -p no-drivers
  OCL_ICD_VENDORS=$PWD/no-drivers OCL_ICD_FILENAMES='' refuses "apt install pocl-opencl-icd" --device opencl
fi
