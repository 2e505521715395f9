// The GPU core's calls for memory and commands, on one CUDA stream.
#pragma once

#include <haft/cuda/driver/bus.hpp>
#include <haft/cuda/driver/programs.hpp>
#include <haft/cuda/driver/sharing.hpp>

#include <cstring>

namespace haft::detail::cu {

/// Mappings are host images, since the host has no address for the device's memory.
inline gpu::driver_traits traits_of(const cuda::device_info& device) {
  return {.name = device.name,
          .buffer_alignment = device.buffer_alignment,
          .piece_alignment = device.buffer_alignment,
          .max_allocation = device.max_allocation,
          .uploads_wait = true,
          .gap_to_read = 255,
          .long_row = 1024,  // the driver stages such rows, where the device itself follows those of pinned memory
          .long_pinned_row = 256};
}

class driver final : public queue {
 public:
  /// `own` is the same as `through` if haft made that, and else null. `aside` is a second stream, which no capture
  /// takes in.
  driver(const std::shared_ptr<native_context>& in, CUstream through, stream_object own, stream_object aside)
      : queue(traits_of(in->device), in, through, std::move(own)), aside_(std::move(aside)) {}

  buffer_table buffers{*this};

 private:
  stream_object aside_;
  programs programs_{*this, buffers, aside_.get()};
  shared_memory shared_{*this, buffers};

 public:
  cu::bus bus{*this, buffers};

  ~driver() override {
    stream.close();
    bus.close();
  }

  using queue::release;
  using queue::share;

  result<gpu::buffer> allocate(std::size_t bytes) override { return buffers.allocate(bytes, aside_.get()); }
  result<gpu::buffer> share(buffer_id id) override { return buffers.share(id); }
  void release(buffer_id id) noexcept override { buffers.release(id); }
  result<gpu::pinned_memory> pin(std::size_t bytes) override { return buffers.pin(bytes); }

  /// CUDA needs no hand-over. But haft could not order the launches of a graph against another API.
  result<void> acquire_external(buffer_id /*id*/) override {
    if (!stream.is_captured()) return {};
    return fail(errc::invalid_state,
                "shareable memory cannot be captured in a graph; capture a tensor that borrows its address, and launch "
                "the graph during a use");
  }

  result<void> move(const gpu::bus& on, const rectangle& shape, std::byte* address, std::int64_t offset) override {
    return bus.move(on, shape, address, offset);
  }

  result<void> copy(buffer_id from, gpu::byte_range run, buffer_id to, std::size_t offset) override {
    return context->call("cuMemcpyDtoDAsync", cuMemcpyDtoDAsync, address_of(to, offset), address_of(from, run.begin),
                         run.size(), stream.get());
  }

  bool can_fill(gpu::byte_range run, std::size_t pattern_bytes) const noexcept override {
    return (pattern_bytes == 1 || pattern_bytes == 2 || pattern_bytes == 4) && run.begin % pattern_bytes == 0;
  }
  result<void> fill(buffer_id id, gpu::byte_range run, std::span<const std::byte> pattern) override {
    const auto set = [&](std::string_view what, auto function, auto value) {
      std::memcpy(&value, pattern.data(), sizeof value);
      return context->call(what, function, address_of(id, run.begin), value, run.size() / sizeof value, stream.get());
    };
    if (pattern.size() == 1) return set("cuMemsetD8Async", cuMemsetD8Async, std::uint8_t{});
    if (pattern.size() == 2) return set("cuMemsetD16Async", cuMemsetD16Async, std::uint16_t{});
    return set("cuMemsetD32Async", cuMemsetD32Async, std::uint32_t{});
  }

  gpu::kernel_driver& kernels() noexcept override { return programs_; }
  /// The lack of NVRTC shows in a build, as an error. To ask here would load it for every transfer, and would then
  /// take copies through the host with no word of it.
  std::string_view lack_of_kernels() const override { return {}; }

  gpu::sharing_driver* sharing() noexcept override { return &shared_; }
};

}  // namespace haft::detail::cu
