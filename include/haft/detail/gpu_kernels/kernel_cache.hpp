// The kernels behind `copy` and `fill` on a GPU.
#pragma once

#include <haft/detail/gpu_kernels/choice.hpp>
#include <haft/detail/gpu_kernels/kernel_driver.hpp>

#include <forward_list>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace haft::detail::gpu {

struct cached_program {
  kernel_variant variant;
  std::mutex mutex;  ///< Held while it is built, and while it is launched.
  std::unique_ptr<kernel_program> built;
};

/// One prepared copy or fill. It borrows its operands' buffers, and the cache that made it.
class kernel_launch {
 public:
  /// Never builds, and never waits for the device. Any thread may call it, any number of times.
  result<void> enqueue() const {
    for (std::size_t i = 0; i <= others_.size(); ++i) {
      const part& each = i == 0 ? first_ : others_[i - 1];
      const std::lock_guard lock(each.program->mutex);
      HAFT_TRY(driver_->launch(*each.program->built, each.plan, buffers_));
    }
    return {};
  }

  const kernel_plan& plan() const noexcept { return first_.plan; }

 private:
  friend class kernel_cache;
  struct part {
    kernel_plan plan;
    cached_program* program = nullptr;
  };

  kernel_driver* driver_ = nullptr;
  kernel_buffers buffers_;
  part first_;
  std::vector<part> others_;  // only for a copy that is too large for one launch
};

/// Any thread may call it. Operands are not empty, have equal extents and share no byte, and the destination's strides
/// nest.
class kernel_cache {
 public:
  /// Makes no driver call. The driver outlives it. `limits` stand in for the device's own.
  explicit kernel_cache(kernel_driver& driver, const std::optional<kernel_limits>& limits = std::nullopt) noexcept
      : driver_(driver), limits_(limits) {}

  /// False only for a type whose format the kernels do not know, which is `long double`. That can still be moved.
  static bool can_convert(const element_conversion& conversion) noexcept {
    const auto is_known = [](const dtype_facts& of) {
      return of.kind != number_class::floating || of.exponent_bits != 0;
    };
    return conversion.kind == conversion_kind::move ||
           (is_known(facts_of(conversion.source)) && is_known(facts_of(conversion.destination)));
  }

  /// Builds a program if this is the first copy to need it. The conversion's lists are copied. On a device that reaches
  /// only whole words, it fails as `unsupported` for an operand in the last, partial word of its buffer.
  result<kernel_launch> copy(const kernel_operand& source, const kernel_operand& destination,
                             const element_conversion& conversion) {
    return prepare(source, destination, conversion, {});
  }

  /// `pattern` is one element.
  result<kernel_launch> fill(const kernel_operand& destination, std::span<const std::byte> pattern) {
    if (pattern.size() != destination.element_bytes || pattern.size() > sizeof(copy_arguments::pattern)) {
      return fail(errc::invalid_argument, "a pattern of ", pattern.size(), " bytes cannot fill elements of ",
                  destination.element_bytes);
    }
    constexpr std::array<std::int64_t, max_rank> zeros{};
    const geometry everywhere{destination.layout.extents, {zeros.data(), destination.layout.rank()}};
    return prepare({{0, everywhere, pattern.size()}, buffer_id::none, vector_bytes, vector_bytes}, destination, {},
                   pattern);
  }

  // The rest is for `resample_launch` too, which asks for the limits first.

  kernel_driver& driver() const noexcept { return driver_; }
  result<kernel_limits> limits() {
    return learn_limits().transform([this] { return *limits_; });
  }
  result<constant_buffer> constants(std::vector<channel_parameters> values) {
    return lists_.get(driver_, std::move(values));
  }

  result<void> check_reachable(const operand_bytes& operand, std::size_t buffer_bytes) const {
    if (operand.begin < 0 || std::cmp_greater(operand.end, buffer_bytes)) {
      return fail(errc::out_of_range, "bytes ", operand.begin, " to ", operand.end, " are outside a buffer of ",
                  buffer_bytes);
    }
    if (std::cmp_greater(limits_->range_of(operand).end, buffer_bytes)) {
      return fail(errc::unsupported, "a kernel cannot reach the partial word that ends a buffer of ", buffer_bytes,
                  " bytes");
    }
    if ((operand.origin | operand.alignment) % operand.element == 0) return {};
    return fail(errc::misaligned, "a kernel cannot convert elements of ", operand.element, " bytes at offset ",
                operand.origin, " of a buffer that is aligned to ", operand.alignment);
  }

  /// A build holds up only the threads that need the same variant. One that failed is tried again.
  result<cached_program*> program_for(const kernel_variant& variant) {
    cached_program& entry = entry_for(variant);
    const std::lock_guard lock(entry.mutex);
    if (!entry.built) {
      HAFT_TRY_ASSIGN(entry.built, driver_.build(variant, *limits_));
    }
    return &entry;
  }

 private:
  result<void> learn_limits() {
    const std::lock_guard lock(mutex_);
    if (limits_) return {};
    HAFT_TRY_ASSIGN(limits_, driver_.limits());
    return {};
  }

  result<kernel_launch> prepare(const kernel_operand& source, const kernel_operand& destination,
                                const element_conversion& conversion, std::span<const std::byte> pattern) {
    HAFT_TRY(learn_limits());
    const copy_loops job(source, destination, conversion.has_lists() ? conversion.axis : std::nullopt,
                         conversion.kind == conversion_kind::move);
    HAFT_TRY(check_reachable(job.source, source.buffer_bytes));
    HAFT_TRY(check_reachable(job.destination, destination.buffer_bytes));
    const copy_task task{&conversion, pattern,
                         source.buffer == destination.buffer && job.source.begin < job.destination.end &&
                             job.destination.begin < job.source.end};
    kernel_launch launch;
    launch.driver_ = &driver_;
    launch.buffers_ = {source.buffer, destination.buffer, {}};
    if (channels_of(conversion) > short_list) {
      HAFT_TRY_ASSIGN(launch.buffers_.table, constants(parameters_of(conversion)));
    }
    HAFT_TRY(add_parts(job, task, launch));
    return launch;
  }

  // NOLINTNEXTLINE(misc-no-recursion): each level halves the job
  result<void> add_parts(copy_loops job, const copy_task& task, kernel_launch& launch) {
    kernel_limits limits = *limits_;
    const auto is_too_large = [&](const operand_bytes& side) {
      return bytes_in(limits.range_of(side)) > limits.largest_range;
    };
    if (is_too_large(job.source) || is_too_large(job.destination)) {
      if (job.count() == 1) return fail(errc::unsupported, "a kernel can reach only ", limits.largest_range, " bytes");
      const copy_loops second = job.split_off_half(is_too_large(job.source) ? &loop::from : &loop::to);
      HAFT_TRY(add_parts(job, task, launch));
      return add_parts(second, task, launch);
    }
    kernel_launch::part& added = launch.first_.program == nullptr ? launch.first_ : launch.others_.emplace_back();
    do {  // only a built kernel tells how much local memory it leaves for a tile
      added.plan = plan_copy(job, task, limits);
      HAFT_TRY_ASSIGN(added.program, program_for(added.plan.variant));
      limits.local_bytes = limits_->local_bytes - std::min(limits_->local_bytes, added.program->built->own_local_bytes);
    } while (added.plan.local_bytes > limits.local_bytes);
    return {};
  }

  cached_program& entry_for(const kernel_variant& variant) {
    const std::lock_guard lock(mutex_);
    for (cached_program& entry : programs_) {
      if (entry.variant == variant) return entry;
    }
    programs_.emplace_front().variant = variant;
    return programs_.front();
  }

  kernel_driver& driver_;
  std::mutex mutex_;                     // for the list of programs, and for learning the limits
  std::optional<kernel_limits> limits_;  // which never change once they are known
  std::forward_list<cached_program> programs_;
  list_buffers lists_;
};

}  // namespace haft::detail::gpu
