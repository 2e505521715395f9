// On a device that is the CPU itself, a copy is the host's engine, run by the queue as a native kernel.
#pragma once

#include <haft/copy/request.hpp>
#include <haft/detail/gpu_kernels/kernel_cache.hpp>
#include <haft/layout/per_axis.hpp>
#include <haft/opencl/driver/programs.hpp>
#include <haft/opencl/event.hpp>
#include <haft/opencl/owed_unmaps.hpp>
#include <haft/opencl/packing.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <type_traits>
#include <vector>

namespace haft::detail::cl {

using gpu::kernel_launch;
using gpu::kernel_operand;

/// Kernels that are shaped for a GPU take tens of times as long there. The two operands share no byte.
class native_copy {
 public:
  static bool pays(const kernel_operand& destination, const copy_request& request) noexcept {
    constexpr std::int64_t many_elements = 512;  // below that, one kernel costs less than the maps around this
    return destination.layout.count() >= many_elements && requests::kernels(request).converting.moves != nullptr;
  }

  /// The conversion's lists are copied.
  native_copy(const kernel_operand& source, const kernel_operand& destination, const copy_request& request,
              owed_unmaps& unmaps)
      : unmaps_(&unmaps), sides_{side_of(source), side_of(destination)}, block_(sizeof(arguments)) {
    if (source.buffer == destination.buffer) sides_ = covering_both(sides_);
    arguments made{.request = request, .rank = source.layout.rank()};
    made.request.threads = {};
    std::ranges::copy(source.layout.extents, made.extents.begin());
    std::ranges::copy(source.layout.strides, made.strides[0].begin());
    std::ranges::copy(destination.layout.strides, made.strides[1].begin());
    std::memcpy(block_.data(), &made, sizeof made);
    for_each_list(made.request.conversion, [this](const auto& given) {
      const auto bytes = std::as_bytes(given.values());
      block_.insert(block_.end(), bytes.begin(), bytes.end());
    });
  }

  /// Does not block. The addresses come from maps around the kernel, which move nothing on such a device, since PoCL
  /// 3.1 hands a native kernel its buffers in the wrong order, and a sub-buffer's parent in its place.
  result<void> enqueue(cl_command_queue queue) const {
    std::vector<std::byte> block = block_;  // the driver takes a copy
    const std::size_t maps = sides_[0].buffer == sides_[1].buffer ? 1 : 2;
    std::array<std::byte*, 2> mapped{};
    result<void> outcome;
    for (std::size_t k = 0; k < maps && outcome; ++k) {
      const side& one = sides_[k];
      const cl_map_flags flags = k == maps - 1 ? CL_MAP_READ | CL_MAP_WRITE : CL_MAP_READ;
      cl_int status = CL_SUCCESS;
      mapped[k] = static_cast<std::byte*>(
          clEnqueueMapBuffer(queue, one.buffer, CL_FALSE, flags, one.start, one.bytes, 0, nullptr, nullptr, &status));
      outcome = check(status, "clEnqueueMapBuffer");
    }
    if (outcome) {
      const decltype(arguments::first) first{mapped[0] + sides_[0].first, mapped[maps - 1] + sides_[1].first};
      std::memcpy(block.data(), static_cast<const void*>(&first), sizeof first);
      outcome =
          check(clEnqueueNativeKernel(queue, run, block.data(), block.size(), 0, nullptr, nullptr, 0, nullptr, nullptr),
                "clEnqueueNativeKernel");
    }
    for (std::size_t k = 0; k < maps && mapped[k] != nullptr; ++k) {
      outcome = first_error(outcome, unmaps_->unmap(queue, sides_[k].buffer, mapped[k]));
    }
    return outcome;
  }

 private:
  /// An operand's span in its buffer, and where in that span the element at (0, ..., 0) is.
  struct side {
    cl_mem buffer;
    std::size_t start;
    std::size_t bytes;
    std::int64_t first;
  };

  static side side_of(const kernel_operand& of) noexcept {
    const placement span = of.byte_span();
    return {buffer_of(of.buffer), static_cast<std::size_t>(span.start), span.bytes, of.offset - to_index(span.start)};
  }

  /// A map for writing may overlap no other, so two operands in one buffer share a map.
  static std::array<side, 2> covering_both(std::array<side, 2> sides) noexcept {
    const std::size_t start = std::min(sides[0].start, sides[1].start);
    const std::size_t end = std::max(sides[0].start + sides[0].bytes, sides[1].start + sides[1].bytes);
    for (side& one : sides) one = {one.buffer, start, end - start, one.first + to_index(one.start - start)};
    return sides;
  }

  /// The conversion's lists follow it.
  struct arguments {
    std::array<std::byte*, 2> first{};
    copy_request request{};
    std::size_t rank = 0;
    axis_list extents{};
    std::array<axis_list, 2> strides{};
  };
  static_assert(std::is_trivially_copyable_v<arguments>);

  template <class Visit>
  static void for_each_list(element_conversion& of, Visit visit) {
    if (of.scale.is_list()) visit(of.scale);
    if (of.bias.is_list()) visit(of.bias);
    if (of.zero_point.is_list()) visit(of.zero_point);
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

  owed_unmaps* unmaps_;
  std::array<side, 2> sides_;
  std::vector<std::byte> block_;
};

}  // namespace haft::detail::cl
