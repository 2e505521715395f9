// The kernels behind `copy` and `fill` on an OpenCL device.
#pragma once

#include <haft/opencl/kernels/lists.hpp>
#include <haft/opencl/kernels/programs.hpp>

#include <cstring>
#include <mutex>
#include <optional>
#include <span>

namespace haft::detail::cl {

/// One prepared copy or fill. It borrows its operands' buffers, and the cache that made it.
class kernel_launch {
 public:
  /// Never builds, and never waits for the device. Any thread may call it, any number of times.
  result<void> enqueue(cl_command_queue queue) const {
    cl_kernel kernel = kernel_->kernel.get();
    const std::array buffers{source_, destination_, table_.get()};
    const std::size_t group = kernel_->group_size;
    const std::size_t items = (arguments_.count + group - 1) / group * group;
    const std::lock_guard lock(kernel_->mutex);
    for (cl_uint i = 0; i < buffers.size(); ++i) {
      HAFT_TRY(
          check(clSetKernelArg(kernel, i, sizeof(cl_mem), static_cast<const void*>(&buffers[i])), "clSetKernelArg"));
    }
    HAFT_TRY(check(clSetKernelArg(kernel, 3, sizeof arguments_, &arguments_), "clSetKernelArg"));
    return check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &group, 0, nullptr, nullptr),
                 "clEnqueueNDRangeKernel");
  }

 private:
  friend class kernel_cache;
  kernel_launch() = default;

  built_kernel* kernel_ = nullptr;
  cl_mem source_ = nullptr;
  cl_mem destination_ = nullptr;
  opencl::object<cl_mem> table_;
  copy_arguments arguments_{};
};

/// Any thread may call it. Operands are not empty, have equal extents and share no byte, and the destination's strides
/// nest.
class kernel_cache {
 public:
  /// Makes no driver call. The context and the device outlive it.
  kernel_cache(cl_context context, const opencl::device_info& device) noexcept
      : device_(device), programs_(context, device.id), lists_(context) {}

  /// False where the device would not give the host's results.
  bool can_convert(const element_conversion& conversion) {
    if (conversion.kind == conversion_kind::move) return true;
    const auto has = [&](dtype type) { return conversion.source == type || conversion.destination == type; };
    const auto device = limits();
    if (!device || has(dtype::long_double)) return false;
    const bool has_long = has(dtype::i64) || has(dtype::u64);
    if (!device->doubles && (has(dtype::f64) || (has_long && conversion.kind == conversion_kind::affine))) return false;
    return device->denormals || !has(dtype::f64);
  }

  /// Builds a program if this is the first copy to need it. The conversion's lists are copied.
  result<kernel_launch> copy(const kernel_operand& source, const kernel_operand& destination,
                             const element_conversion& conversion) {
    const auto device = limits();
    HAFT_TRY(device);
    const bool is_move = conversion.kind == conversion_kind::move;
    const copy_loops job(source, destination, conversion.has_lists() ? conversion.axis.value_or(-1) : -1, is_move);
    kernel_variant variant;
    variant.wide =
        static_cast<std::uint64_t>(std::max({job.count(), job.source.end - job.source.base(),
                                             job.destination.end - job.destination.base()})) >= device->wide_from;
    kernel_launch made;
    made.source_ = source.buffer;
    made.destination_ = destination.buffer;
    copy_arguments& arguments = made.arguments_ = copy_arguments::around(job);
    for (const loop& each : job.all()) arguments.add(each, variant.wide);
    const auto moved = static_cast<std::uint32_t>(
        job.source.element == 16 ? 13 : 2 + 2 * std::countr_zero(static_cast<std::uint64_t>(job.source.element)));
    arguments.source_type = is_move ? moved : static_cast<std::uint32_t>(conversion.source);
    arguments.destination_type = is_move ? moved : static_cast<std::uint32_t>(conversion.destination);
    arguments.kind = static_cast<std::uint32_t>(conversion.kind);
    const std::size_t channels = channels_of(conversion);
    for (std::size_t i = 0; i < std::min(channels, short_list); ++i) {
      arguments.scales[i] = channel_parameters::of(conversion, i).scale;
      arguments.offsets[i] = channel_parameters::of(conversion, i).offset;
    }
    if (channels > short_list) {
      auto table = lists_.get(conversion);
      HAFT_TRY(table);
      made.table_ = std::move(*table);
    }
    const auto kernel = programs_.get(variant, *device);
    HAFT_TRY(kernel);
    made.kernel_ = *kernel;
    return made;
  }

  /// `pattern` is one element.
  result<kernel_launch> fill(const kernel_operand& destination, std::span<const std::byte> pattern) {
    constexpr std::array<std::int64_t, max_rank> zeros{};
    const geometry everywhere{destination.layout.extents, {zeros.data(), destination.layout.rank()}};
    auto made = copy({{0, everywhere, pattern.size()}, nullptr, pattern.size(), vector_bytes}, destination, {});
    if (made) std::memcpy(made->arguments_.pattern.data(), pattern.data(), pattern.size());
    return made;
  }

 private:
  result<kernel_limits> limits() {
    const std::lock_guard lock(mutex_);
    if (!limits_) {
      const auto found = limits_of(device_);
      HAFT_TRY(found);
      limits_ = *found;
    }
    return *limits_;
  }

  const opencl::device_info& device_;
  std::mutex mutex_;
  std::optional<kernel_limits> limits_;
  program_store programs_;
  list_buffers lists_;
};

}  // namespace haft::detail::cl
