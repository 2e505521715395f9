# shellcheck shell=bash
# Sourced by the scripts beside it. Knows Debian 12 and Ubuntu 24.04.

# need_packages NAME...: installs those that are missing, and says which. Without apt it names them and goes on, so
# that the scripts still serve on a system where they were installed by other means.
need_packages() {
  if ! command -v apt-get >/dev/null; then
    echo "No apt here; assuming that the counterparts of these are installed: $*" >&2
    return 0
  fi
  local name missing=() as_root=()
  for name in "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed ]] || missing+=("$name")
  done
  ((${#missing[@]})) || return 0
  echo "Installing: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  one_at_a_time "${as_root[@]}" apt-get update -qq >&2
  one_at_a_time "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# one_at_a_time COMMAND...: steps of .ci/run overlap, and apt fails if another one is running.
one_at_a_time() { flock -o /etc/apt "$@"; }

# What any build of haft with its backends and examples needs, with PoCL, llvmpipe and lavapipe as drivers that run
# anywhere.
build_packages=(g++ meson ninja-build pkgconf opencl-headers ocl-icd-opencl-dev pocl-opencl-icd libstb-dev
  libegl-dev libgles-dev libegl-mesa0 libgl1-mesa-dri libvulkan-dev mesa-vulkan-drivers
  libavformat-dev libavcodec-dev libswscale-dev)

# What the tests need besides.
test_packages=(catch2 oclgrind libdlpack-dev libopencv-core-dev libavutil-dev python3-numpy vulkan-validationlayers)

# What tools/tidy needs.
tidy_packages=(clang-19 clang-tidy-19 libclang-19-dev llvm-19-dev)

# configure DIR OPTION...: sets up a build folder, or brings an existing one to these options if they have changed.
configure() {
  local dir=$1 log again=()
  shift
  if [[ -f $dir/build.ninja ]]; then
    [[ $(cat "$dir/haft-options" 2>/dev/null) != "$*" ]] || return 0
    again=(--reconfigure)
  fi
  log=$(meson setup "${again[@]}" "$dir" "$@" 2>&1) || {
    echo "$log" >&2
    return 1
  }
  echo "$*" >"$dir/haft-options"
}

# need_libcxx: sets `libcxx` to the prefix of libc++ 19. Installing it would remove any other version from the system,
# so unless it is there, it is only unpacked, into build-libcxx/.
need_libcxx() {
  local into=$PWD/build-libcxx package
  for libcxx in /usr/lib/llvm-19 "$into/root/usr/lib/llvm-19"; do
    [[ ! -f $libcxx/include/c++/v1/mdspan ]] || return 0
  done
  echo "Unpacking libc++ 19 into $into" >&2
  rm -rf "$into"
  mkdir "$into"
  (cd "$into" && apt-get download -qq libc++{,abi}-19-dev libc++{,abi}1-19 libunwind-19{,-dev}) || {
    echo "Could not fetch libc++-19-dev. Run apt-get update, or install it in /usr/lib/llvm-19." >&2
    return 1
  }
  for package in "$into"/*.deb; do dpkg -x "$package" "$into/unpacked" || return; done
  mv "$into/unpacked" "$into/root"
}

# need_conda DIR FILE PACKAGE...: unless DIR has FILE, makes an environment there with those packages of conda-forge.
need_conda() {
  local into=$1 file=$2
  shift 2
  [[ ! -e $into/$file ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "These come from conda-forge, and micromamba is not on the PATH: $*. Install it, or make an environment" \
      "with them in $into by other means." >&2
    return 1
  fi
  echo "Installing from conda-forge into $into: $*" >&2
  one_at_a_time micromamba create -q -y -p "$into" -c conda-forge "$@" >&2
}

# need_cuda: sets `cuda_toolkit` to a folder that has CUDA's headers, NVRTC and nvcc. None of them needs a GPU.
need_cuda() {
  cuda_toolkit=/usr/local/cuda
  [[ ! -f $cuda_toolkit/include/nvrtc.h || ! -x $cuda_toolkit/bin/nvcc ]] || return 0
  need_conda "$PWD/build-cuda" bin/nvcc cuda-nvcc-impl=13.0 cuda-nvrtc-dev=13.0 || return
  cuda_toolkit=$PWD/build-cuda/targets/x86_64-linux
}

# need_image_peers: sets `image_peers` to a conda environment with OpenCV 5, Pillow and FFmpeg.
need_image_peers() {
  image_peers=$PWD/build-image-peers
  need_conda "$image_peers" include/opencv5 'py-opencv>=5' pillow ffmpeg
}

# need_peers: the same, and sets `peers_path` to a folder with files for pkg-config, for the newest OpenCV, libswscale,
# oneDNN and Eigen. They need the newer libstdc++ beside them, which is found at run time.
need_peers() {
  local more=$PWD/build-copy-peers
  need_image_peers && need_conda "$more" include/eigen3 'onednn>=3' 'eigen>=5' || return
  peers_path=$more/described
  mkdir -p "$peers_path"
  describe() {
    printf 'Name: %s\nDescription: %s\nVersion: 5\nCflags: -I%s\nLibs: -L%s %s -Wl,--allow-shlib-undefined\n' \
      "$1" "$1" "$2/$3" "$2/lib" "$4" >"$peers_path/$1.pc"
  }
  describe opencv5 "$image_peers" include/opencv5 '-lopencv_dnn -lopencv_imgproc -lopencv_core'
  describe libswscale "$image_peers" include -lswscale
  describe dnnl "$more" include -ldnnl
  describe eigen3 "$more" include/eigen3 ''
}

# need_quantization_oracles: sets `quantization_oracles` to a conda environment with ml_dtypes, ONNX and gguf.
need_quantization_oracles() {
  quantization_oracles=$PWD/build-oracles
  need_conda "$quantization_oracles" bin/gguf-dump ml_dtypes 'onnx>=1.19' gguf
}

# need_onnx_runtime: sets `onnx_runtime` to the Meson option that finds ONNX Runtime, whose package has no file for
# pkg-config. It needs the newer libstdc++ beside it, which is found at run time.
need_onnx_runtime() {
  local into=$PWD/build-onnx
  need_conda "$into" lib/libonnxruntime.so onnxruntime-cpp onnxruntime onnx pillow || return
  mkdir -p "$into/described"
  cat >"$into/described/libonnxruntime.pc" <<END
python=$into/bin/python
Name: libonnxruntime
Description: ONNX Runtime
Version: 1
Cflags: -I$into/include/onnxruntime/core/session
Libs: $into/lib/libonnxruntime.so -Wl,-rpath,$into/lib -Wl,--allow-shlib-undefined
END
  # shellcheck disable=SC2034
  onnx_runtime=-Dpkg_config_path=$into/described
}

# need_photographs: sets `photographs` to a folder with scikit-image's sample pictures, from Debian's package of it.
need_photographs() {
  local into=$PWD/build-photographs
  photographs=$into/usr/lib/python3/dist-packages/skimage/data
  [[ ! -d $photographs ]] || return 0
  mkdir -p "$into"
  (cd "$into" && apt-get download -qq python3-skimage && dpkg -x python3-skimage_*.deb .)
}

# need_catch2_header: sets `catch2_header` to the Meson option that picks Catch2 2, which is only a header. A system's
# Catch2 3 is a library, and links with neither another standard library nor another architecture.
need_catch2_header() {
  need_conda "$PWD/build-catch2" include/catch2/catch.hpp catch2=2.13 || return
  # shellcheck disable=SC2034
  catch2_header=-Dpkg_config_path=$PWD/build-catch2/share/pkgconfig
}

# need_dlpack_1: sets `dlpack_1` to a conda environment with DLPack 1.x and NumPy 2, where Debian has 0.6 and 1.24, and
# `with_dlpack_1` to the compiler's flag for that header alone.
need_dlpack_1() {
  dlpack_1=$PWD/build-dlpack
  need_conda "$dlpack_1" include/dlpack/dlpack.h 'dlpack>=1' 'numpy>=2.1' || return
  mkdir -p "$dlpack_1/alone"
  [[ -e $dlpack_1/alone/dlpack ]] || ln -s ../include/dlpack "$dlpack_1/alone"
  # shellcheck disable=SC2034
  with_dlpack_1=-isystem$dlpack_1/alone
}
