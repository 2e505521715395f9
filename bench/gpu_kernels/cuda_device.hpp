// The raw CUDA calls that the benchmark of kernels measures against.
#pragma once

#include <haft/cuda/cuda.hpp>

#include <array>
#include <bit>
#include <span>
#include <vector>

namespace kernel_bench {

/// The context is made current once, as a program that calls the driver itself would have it. The calls go straight to
/// the driver's functions, with nothing of haft's around them.
class cuda_device {
 public:
  static constexpr const char* api = "cuda";
  using memory = haft::cuda::buffer;
  using buffer = void*;
  const haft::cuda::context gpu;

  explicit cuda_device(const char* name) : gpu(haft::cuda::context::open(name).value()) {
    must(raw_.cuCtxPushCurrent(gpu.native()));
  }
  cuda_device(const cuda_device&) = delete;
  cuda_device& operator=(const cuda_device&) = delete;
  ~cuda_device() {
    CUcontext popped = nullptr;
    raw_.cuStreamSynchronize(stream_);
    raw_.cuCtxPopCurrent(&popped);
  }

  std::size_t largest_buffer() const { return gpu.device().max_allocation / 4; }

  buffer make_buffer(std::size_t bytes) {
    buffers_.push_back(haft::detail::cu::memory_object::create(in_, "cuMemAlloc", raw_.cuMemAlloc, bytes).value());
    return std::bit_cast<buffer>(static_cast<std::uintptr_t>(buffers_.back().get()));
  }
  std::byte* make_pinned(std::size_t bytes) {
    pinned_ = decltype(pinned_)::create(in_, "cuMemHostAlloc", raw_.cuMemHostAlloc, bytes, 0U).value();
    return static_cast<std::byte*>(pinned_.get());
  }

  void upload(const std::byte* from, buffer to, std::size_t bytes) const {
    must(raw_.cuMemcpyHtoDAsync(address_of(to), from, bytes, stream_));
  }
  void download(buffer from, std::byte* to, std::size_t bytes) const {
    must(raw_.cuMemcpyDtoHAsync(to, address_of(from), bytes, stream_));
  }
  void write(buffer to, std::size_t offset, std::span<const std::byte> bytes) const {
    upload(bytes.data(), static_cast<std::byte*>(to) + offset, bytes.size());
    finish();
  }
  void read(buffer from, std::span<std::byte> bytes) const {
    download(from, bytes.data(), bytes.size());
    finish();
  }
  void copy(buffer from, buffer to, std::size_t bytes) const {
    must(raw_.cuMemcpyDtoDAsync(address_of(to), address_of(from), bytes, stream_));
  }
  void finish() const { must(raw_.cuStreamSynchronize(stream_)); }

  /// Launches a kernel that does nothing with its two buffers.
  void launch_nothing(buffer from, buffer to) {
    if (nothing_.function == nullptr) {
      const char* const text = R"(extern "C" __global__ void nothing(const char* from, char* to) {})";
      nothing_ = haft::detail::cu::loaded_kernel::build(in_, text, "nothing").value();
    }
    std::array<void*, 2> arguments{static_cast<void*>(&from), static_cast<void*>(&to)};
    must(raw_.cuLaunchKernel(nothing_.function, 3, 1, 1, 256, 1, 1, 0, stream_, arguments.data(), nullptr));
  }

 private:
  static void must(CUresult status) { haft::cuda::check(status, "a raw call").value(); }
  static CUdeviceptr address_of(buffer of) { return haft::detail::cu::address_of(of); }

  const haft::detail::cu::function_table& raw_ = haft::detail::cu::functions();
  const haft::detail::cu::native_context& in_ = *shared_state(gpu).cu.context;
  CUstream stream_ = gpu.stream();
  std::vector<haft::detail::cu::memory_object> buffers_;
  haft::detail::cu::object<void*, &haft::detail::cu::function_table::cuMemFreeHost> pinned_;
  haft::detail::cu::loaded_kernel nothing_;
};

}  // namespace kernel_bench
