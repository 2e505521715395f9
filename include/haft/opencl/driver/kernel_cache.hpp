// The kernels behind `copy` and `fill` on an OpenCL device.
#pragma once

#include <haft/detail/gpu_kernels/choice.hpp>
#include <haft/opencl/driver/programs.hpp>

#include <bit>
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
    const auto set = [kernel](cl_uint index, std::size_t bytes, const void* value) {
      return check(clSetKernelArg(kernel, index, bytes, value), "clSetKernelArg");
    };
    const auto set_block = [&](cl_uint index, const auto& block, cl_mem holder) {
      return holder != nullptr ? set(index, sizeof(cl_mem), static_cast<const void*>(&holder))
                               : set(index, sizeof block, &block);
    };
    const std::array buffers{source_, destination_, table_.get()};
    const std::size_t group = kernel_->group_size;
    const std::size_t items = plan_.groups(group) * group;
    const std::lock_guard lock(kernel_->mutex);
    for (cl_uint i = 0; i < buffers.size(); ++i) {
      HAFT_TRY(set(i, sizeof(cl_mem), static_cast<const void*>(&buffers[i])));
    }
    HAFT_TRY(set_block(3, plan_.arguments, arguments_buffer_.get()));
    if (plan_.variant.family == kernel_family::tiles) {
      HAFT_TRY(set_block(4, plan_.tile, tile_buffer_.get()));
      HAFT_TRY(set(5, plan_.local_bytes, nullptr));
    }
    return check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &items, &group, 0, nullptr, nullptr),
                 "clEnqueueNDRangeKernel");
  }

  const kernel_plan& plan() const noexcept { return plan_; }

 private:
  friend class kernel_cache;
  kernel_launch(const kernel_plan& plan, built_kernel& kernel, cl_mem source, cl_mem destination,
                opencl::object<cl_mem> table) noexcept
      : plan_(plan), kernel_(&kernel), source_(source), destination_(destination), table_(std::move(table)) {}

  /// For a device that takes too few bytes of arguments. The driver keeps a buffer while a queued kernel needs it.
  result<void> move_blocks_to_buffers(cl_context context) {
    HAFT_TRY_ASSIGN(arguments_buffer_, constant_buffer(context, std::span{&plan_.arguments, 1}));
    if (plan_.variant.family != kernel_family::tiles) return {};
    HAFT_TRY_ASSIGN(tile_buffer_, constant_buffer(context, std::span{&plan_.tile, 1}));
    return {};
  }

  kernel_plan plan_;
  built_kernel* kernel_;
  cl_mem source_;
  cl_mem destination_;
  opencl::object<cl_mem> table_;
  opencl::object<cl_mem> arguments_buffer_;  // null, like the next, where the block is passed by value
  opencl::object<cl_mem> tile_buffer_;
};

/// Any thread may call it. Operands are not empty, have equal extents and share no byte, and the destination's strides
/// nest.
class kernel_cache {
 public:
  /// Makes no driver call. The context and the device outlive it. `limits` stand in for the device's own.
  kernel_cache(cl_context context, const opencl::device_info& device,
               const std::optional<kernel_limits>& limits = std::nullopt) noexcept
      : context_(context), device_(device), limits_(limits), programs_(context, device.id), lists_(context) {}

  /// After this has succeeded, `can_convert` is never false for a failure of the driver.
  result<void> learn_limits() {
    HAFT_TRY(limits());
    return {};
  }

  /// False where the device would not give the host's results.
  bool can_convert(const element_conversion& conversion) {
    if (conversion.kind == conversion_kind::move) return true;
    const auto has = [&](dtype type) { return conversion.source == type || conversion.destination == type; };
    const auto device = limits();
    if (!device || !device->exact_floats || has(dtype::long_double)) return false;
    const bool has_long = has(dtype::i64) || has(dtype::u64);
    if (!device->doubles && (has(dtype::f64) || (has_long && conversion.kind == conversion_kind::affine))) return false;
    if (device->denormals || conversion.kind == conversion_kind::affine) return true;
    const auto scales = conversion.scale.values();
    const auto is_denormal = [](float scale) {
      const std::uint32_t bits = std::bit_cast<std::uint32_t>(scale) & 0x7fffffffU;
      return bits != 0 && bits < 0x00800000U;
    };
    return !has(dtype::f64) && std::none_of(scales.begin(), scales.end(), is_denormal);
  }

  /// Builds a program if this is the first copy to need it. The conversion's lists are copied.
  result<kernel_launch> copy(const kernel_operand& source, const kernel_operand& destination,
                             const element_conversion& conversion) {
    return prepare(source, destination, conversion);
  }

  /// `pattern` is one element.
  result<kernel_launch> fill(const kernel_operand& destination, std::span<const std::byte> pattern) {
    if (pattern.size() != destination.element_bytes || pattern.size() > sizeof(copy_arguments::pattern)) {
      return fail(errc::invalid_argument, "a pattern of ", pattern.size(), " bytes cannot fill elements of ",
                  destination.element_bytes);
    }
    constexpr std::array<std::int64_t, max_rank> zeros{};
    const geometry everywhere{destination.layout.extents, {zeros.data(), destination.layout.rank()}};
    return prepare({{0, everywhere, pattern.size()}, nullptr, pattern.size(), vector_bytes}, destination, {}, pattern);
  }

 private:
  /// A source with no buffer stands for `pattern`.
  result<kernel_launch> prepare(const kernel_operand& source, const kernel_operand& destination,
                                const element_conversion& conversion, std::span<const std::byte> pattern = {}) {
    auto device = limits();
    HAFT_TRY(device);
    const copy_loops job(source, destination, conversion.has_lists() ? conversion.axis.value_or(-1) : -1,
                         conversion.kind == conversion_kind::move);
    HAFT_TRY(job.source.check_within(source.buffer_bytes));
    HAFT_TRY(job.destination.check_within(destination.buffer_bytes));
    const bool is_shared = source.buffer == destination.buffer && job.source.begin < job.destination.end &&
                           job.destination.begin < job.source.end;
    opencl::object<cl_mem> table;
    if (channels_of(conversion) > short_list) {
      auto found = lists_.get(conversion);
      HAFT_TRY(found);
      table = std::move(*found);
    }
    for (const std::size_t all_local = device->local_bytes;;) {
      kernel_plan plan = plan_copy(job, conversion, *device, source.buffer == nullptr, is_shared);
      const auto built = programs_.get(plan.variant, *device);
      HAFT_TRY(built);
      // Only a built kernel tells how much local memory it leaves for a tile.
      device->local_bytes = all_local - std::min(all_local, (*built)->own_local_bytes);
      if (plan.local_bytes > device->local_bytes) continue;
      if (!pattern.empty()) std::memcpy(plan.arguments.pattern.data(), pattern.data(), pattern.size());
      kernel_launch launch(plan, **built, source.buffer, destination.buffer, std::move(table));
      if (!device->blocks_fit) HAFT_TRY(launch.move_blocks_to_buffers(context_));
      return launch;
    }
  }

  result<kernel_limits> limits() {
    const std::lock_guard lock(mutex_);
    if (!limits_) {
      const auto found = limits_of(device_);
      HAFT_TRY(found);
      limits_ = *found;
    }
    return *limits_;
  }

  cl_context context_;
  const opencl::device_info& device_;
  std::mutex mutex_;  // for the limits
  std::optional<kernel_limits> limits_;
  program_store programs_;
  list_buffers lists_;
};

}  // namespace haft::detail::cl
