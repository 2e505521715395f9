// The kernels behind `copy` and `fill` on a GPU.
#pragma once

#include <haft/detail/gpu_kernels/choice.hpp>
#include <haft/detail/gpu_kernels/kernel_driver.hpp>

#include <bit>
#include <cstring>
#include <forward_list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

namespace haft::detail::gpu {

struct cached_program {
  kernel_variant variant;
  std::mutex mutex;  ///< Held while it is built, and while it is launched.
  std::unique_ptr<kernel_program> built;

  explicit cached_program(const kernel_variant& of) noexcept : variant(of) {}
};

/// One prepared copy or fill. It borrows its operands' buffers, and the cache that made it.
class kernel_launch {
 public:
  /// Never builds, and never waits for the device. Any thread may call it, any number of times.
  result<void> enqueue() const {
    const std::lock_guard lock(program_->mutex);
    return driver_->launch(*program_->built, plan_, buffers_);
  }

  const kernel_plan& plan() const noexcept { return plan_; }

 private:
  friend class kernel_cache;
  kernel_launch(kernel_driver& driver, cached_program& program, const kernel_plan& plan, buffer_id source,
                buffer_id destination, constant_buffer table) noexcept
      : driver_(&driver),
        program_(&program),
        plan_(plan),
        buffers_{source, destination, table ? *table : buffer_id::none},
        table_(std::move(table)) {}

  kernel_driver* driver_;
  cached_program* program_;
  kernel_plan plan_;
  kernel_buffers buffers_;
  constant_buffer table_;
};

/// Any thread may call it. Operands are not empty, have equal extents and share no byte, and the destination's strides
/// nest.
class kernel_cache {
 public:
  /// Makes no driver call. The driver outlives it. `limits` stand in for the device's own.
  explicit kernel_cache(kernel_driver& driver, const std::optional<kernel_limits>& limits = std::nullopt) noexcept
      : driver_(driver), limits_(limits) {}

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
    return prepare({{0, everywhere, pattern.size()}, buffer_id::none, pattern.size(), vector_bytes}, destination, {},
                   pattern);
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
    constant_buffer table;
    if (channels_of(conversion) > short_list) {
      auto found = lists_.get(driver_, conversion);
      HAFT_TRY(found);
      table = std::move(*found);
    }
    for (const std::size_t all_local = device->local_bytes;;) {
      kernel_plan plan = plan_copy(job, conversion, *device, source.buffer == buffer_id::none, is_shared);
      const auto built = program_for(plan.variant, *device);
      HAFT_TRY(built);
      // Only a built kernel tells how much local memory it leaves for a tile.
      device->local_bytes = all_local - std::min(all_local, (*built)->built->own_local_bytes);
      if (plan.local_bytes > device->local_bytes) continue;
      if (!pattern.empty()) std::memcpy(plan.arguments.pattern.data(), pattern.data(), pattern.size());
      return kernel_launch(driver_, **built, plan, source.buffer, destination.buffer, std::move(table));
    }
  }

  /// A build holds up only the threads that need the same variant. One that failed is tried again.
  result<cached_program*> program_for(const kernel_variant& variant, const kernel_limits& device) {
    cached_program& entry = entry_for(variant);
    const std::lock_guard lock(entry.mutex);
    if (!entry.built) {
      HAFT_TRY_ASSIGN(entry.built, driver_.build(variant, device));
    }
    return &entry;
  }

  cached_program& entry_for(const kernel_variant& variant) {
    const std::lock_guard lock(mutex_);
    for (cached_program& entry : programs_) {
      if (entry.variant == variant) return entry;
    }
    return programs_.emplace_front(variant);
  }

  result<kernel_limits> limits() {
    const std::lock_guard lock(mutex_);
    if (!limits_) {
      const auto found = driver_.limits();
      HAFT_TRY(found);
      limits_ = *found;
    }
    return *limits_;
  }

  kernel_driver& driver_;
  std::mutex mutex_;  // for the limits and the list of programs
  std::optional<kernel_limits> limits_;
  std::forward_list<cached_program> programs_;
  list_buffers lists_;
};

}  // namespace haft::detail::gpu
