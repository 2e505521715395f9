// On a device that is the CPU itself, a copy is the host's engine, run by the queue as a native kernel.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/detail/gpu/byte_ranges.hpp>
#include <haft/detail/gpu/packing.hpp>
#include <haft/opencl/driver/programs.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>
#include <vector>

namespace haft::detail::cl {

inline result<std::byte*> enqueue_map(cl_command_queue queue, cl_mem buffer, gpu::byte_range range, cl_map_flags flags,
                                      cl_event* ready = nullptr, cl_bool blocks = CL_FALSE) {
  cl_int status = CL_SUCCESS;
  void* const address =
      clEnqueueMapBuffer(queue, buffer, blocks, flags, range.begin, range.size(), 0, nullptr, ready, &status);
  HAFT_TRY(check(status, "clEnqueueMapBuffer"));
  return static_cast<std::byte*>(address);
}

inline result<void> enqueue_unmap(cl_command_queue queue, cl_mem buffer, void* mapped) {
  return check(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, nullptr), "clEnqueueUnmapMemObject");
}

/// Kernels that are shaped for a GPU take tens of times as long on a CPU. All calls come under the access table's lock.
class native_copies {
 public:
  explicit native_copies(cl_command_queue queue) noexcept : queue_(queue) {}

  static bool pay(const gpu::kernel_operand& destination, const copy_request& request) noexcept {
    constexpr std::int64_t many_elements = 512;  // below that, one kernel costs less than the maps around this
    return destination.layout.count() >= many_elements && requests::kernels(request).converting.moves != nullptr;
  }

  /// The addresses come from maps around the kernel, which move nothing on such a device, since PoCL 3.1 hands a native
  /// kernel its buffers in the wrong order, and a sub-buffer's parent in its place.
  result<void> enqueue(const gpu::kernel_operand& source, const gpu::kernel_operand& destination,
                       const copy_request& request) {
    std::vector<std::byte> block = arguments_of(source.layout, destination.layout, request);  // the driver takes a copy
    gpu::byte_range read = span_of(source);
    gpu::byte_range written = span_of(destination);
    const bool is_one_buffer = source.buffer == destination.buffer;  // a map for writing may overlap no other
    if (is_one_buffer) read = written = {std::min(read.begin, written.begin), std::max(read.end, written.end)};

    const auto in = is_one_buffer ? nullptr : enqueue_map(queue_, buffer_of(source.buffer), read, CL_MAP_READ);
    HAFT_TRY(in);
    const auto out = enqueue_map(queue_, buffer_of(destination.buffer), written, CL_MAP_READ | CL_MAP_WRITE);
    result<void> outcome = out.and_then([&](std::byte* mapped) {
      const decltype(arguments::first) first{(is_one_buffer ? mapped : *in) + (source.offset - to_index(read.begin)),
                                             mapped + (destination.offset - to_index(written.begin))};
      std::memcpy(block.data(), static_cast<const void*>(&first), sizeof first);
      return check(
          clEnqueueNativeKernel(queue_, run, block.data(), block.size(), 0, nullptr, nullptr, 0, nullptr, nullptr),
          "clEnqueueNativeKernel");
    });
    if (!is_one_buffer) outcome = first_error(outcome, unmap(owed_[0], buffer_of(source.buffer), *in));
    if (out) outcome = first_error(outcome, unmap(owed_[1], buffer_of(destination.buffer), *out));
    return outcome;
  }

  /// Queues the unmaps that the driver has refused. No other command is queued until that has succeeded.
  result<void> settle() {
    for (owed_unmap& one : owed_) {
      if (one.buffer) HAFT_TRY(enqueue_unmap(queue_, one.buffer.get(), one.mapped));
      one = {};
    }
    return {};
  }

 private:
  struct owed_unmap {
    opencl::object<cl_mem> buffer;
    void* mapped = nullptr;
  };

  /// The conversion's lists follow it.
  struct arguments {
    std::array<std::byte*, 2> first{};
    copy_request request{};
    std::size_t rank = 0;
    gpu::axis_list extents{};
    std::array<gpu::axis_list, 2> strides{};
  };
  static_assert(std::is_trivially_copyable_v<arguments>);

  static gpu::byte_range span_of(const element_set& of) noexcept { return gpu::run_pattern(of).span(); }

  result<void> unmap(owed_unmap& if_refused, cl_mem buffer, void* mapped) {
    auto outcome = enqueue_unmap(queue_, buffer, mapped);
    if (!outcome) if_refused = {opencl::object<cl_mem>::share(buffer).value_or({}), mapped};
    return outcome;
  }

  template <class Visit>
  static void for_each_list(element_conversion& of, Visit visit) {
    if (of.scale.is_list()) visit(of.scale);
    if (of.bias.is_list()) visit(of.bias);
    if (of.zero_point.is_list()) visit(of.zero_point);
  }

  static std::vector<std::byte> arguments_of(geometry from, geometry to, const copy_request& request) {
    arguments made{.request = request, .rank = from.rank()};
    made.request.threads = {};
    std::ranges::copy(from.extents, made.extents.begin());
    std::ranges::copy(from.strides, made.strides[0].begin());
    std::ranges::copy(to.strides, made.strides[1].begin());
    std::vector<std::byte> block(sizeof made);
    std::memcpy(block.data(), &made, sizeof made);
    for_each_list(made.request.conversion, [&block](const auto& given) {
      const auto bytes = std::as_bytes(given.values());
      block.insert(block.end(), bytes.begin(), bytes.end());
    });
    return block;
  }

  static void CL_CALLBACK run(void* block) noexcept {
    arguments given;
    std::memcpy(static_cast<void*>(&given), block, sizeof given);
    const std::byte* next = static_cast<const std::byte*>(block) + sizeof given;
    for_each_list(given.request.conversion, [&]<class T>(channel_values<T>& values) {
      values = std::span{reinterpret_cast<const T*>(next), values.values().size()};
      next += values.values().size_bytes();
    });
    const auto layout = [&](std::size_t which) {
      return geometry{{given.extents.data(), given.rank}, {given.strides[which].data(), given.rank}};
    };
    // It can fail only where the two overlap.
    static_cast<void>(given.request.run_on_host(given.first[0], layout(0), given.first[1], layout(1)));
  }

  cl_command_queue queue_;
  std::array<owed_unmap, 2> owed_{};
};

}  // namespace haft::detail::cl
