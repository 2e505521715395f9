// A library that main.py loads. It takes u8 pixels from PyTorch or CuPy by DLPack, and gives back normalised f32 planes
// by DLPack. No byte leaves the GPU, and each library works on a stream of its own.
#include <haft/cuda/cuda.hpp>
#include <haft/interop/dlpack_cuda.hpp>

#include <cstdint>
#include <iostream>

namespace {

using pixels = haft::tensor<const std::uint8_t, haft::strided_nd<4>, haft::imported, haft::cuda::buffer>;

struct converter {
  haft::cuda::context gpu;
  /// The end of an import waits for the stream. This one ends at the next call, when its copy has long run.
  pixels last{};
};

haft::result<haft::dlpack_ptr<>> to_planes(converter& by, haft::dlpack_ptr<> given, CUstream consumer) {
  HAFT_TRY_ASSIGN(by.last, haft::from_dlpack<const std::uint8_t, haft::strided_nd<4>>(by.gpu, std::move(given)));
  const auto channels_first = haft::reorder<haft::nhwc, haft::nchw>(by.last);
  HAFT_TRY_ASSIGN(const auto planes,
                  haft::allocate<float, haft::cuda::buffer>(by.gpu, haft::dense_nd<4>{channels_first.extents()}));
  constexpr haft::affine imagenet = haft::normalize(1, {123.675F, 116.28F, 103.53F}, {58.395F, 57.12F, 57.375F});
  HAFT_TRY(haft::copy(channels_first, planes, imagenet));

  HAFT_TRY_ASSIGN(haft::dlpack_ptr<> made, haft::to_dlpack(planes));  // which keeps the memory
  HAFT_TRY(haft::cuda::hand_over(by.gpu, *made, consumer));
  return made;
}

template <class T>
bool is_reported(const haft::result<T>& outcome) {
  if (!outcome) std::cerr << "planes: " << outcome.error().message() << '\n';
  return !outcome;
}

}  // namespace

// On failure these print why, and give null.
extern "C" {

void* planes_open() {
  const auto gpu = haft::cuda::context::open();
  return is_reported(gpu) ? nullptr : new converter{*gpu};
}

void planes_close(void* self) { delete static_cast<converter*>(self); }

/// What to give a producer's `__dlpack__` as its `stream`.
CUstream planes_stream(void* self) { return static_cast<converter*>(self)->gpu.stream(); }

/// Takes the struct over, whether it succeeds or not. The caller owns the result.
DLManagedTensor* planes_convert(void* self, DLManagedTensor* given, CUstream consumer) {
  auto made = to_planes(*static_cast<converter*>(self), haft::dlpack_ptr<>(given), consumer);
  return is_reported(made) ? nullptr : made->release();
}
}
