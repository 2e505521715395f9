// Puts the images of a `resample` into as few launches as the device's bindings allow.
#pragma once

#include <haft/detail/gpu_kernels/kernel_cache.hpp>
#include <haft/detail/gpu_kernels/resample_kernel.hpp>
#include <haft/detail/image/call.hpp>

#include <vector>

namespace haft::detail::gpu {

/// The samples that one job reads of one component.
struct component_operand {
  buffer_id buffer = buffer_id::none;
  std::size_t buffer_bytes = 0;
  imaging::sample_walk walk{};  ///< In bytes, from the start of the buffer.
  reach span{};                 ///< Likewise.
};

using picture_operand = std::array<component_operand, 3>;

/// It borrows its operands' buffers, and the cache that built its programs.
class resample_launch {
 public:
  /// `sources` has one for each job, and `destination` is the whole batch. It fails as unsupported where the host has
  /// to do the work.
  result<void> prepare(kernel_cache& cache, const imaging::resample_call& call,
                       std::span<const picture_operand> sources, const kernel_operand& destination) {
    HAFT_TRY_ASSIGN(const kernel_limits limits, cache.limits());
    const task all{cache, limits, call, sources, destination};
    driver_ = &cache.driver();
    for (std::size_t first = 0; first < sources.size();) {
      part& next = first == 0 ? first_ : others_.emplace_back();
      HAFT_TRY_ASSIGN(const std::size_t count, take_images(all, first, next));
      HAFT_TRY(describe(all, first, count, next));
      first += count;
    }
    return {};
  }

  /// Never builds, and never waits for the device.
  result<void> enqueue() const {
    for (std::size_t i = 0; i <= others_.size(); ++i) {
      const part& each = i == 0 ? first_ : others_[i - 1];
      const std::lock_guard lock(each.program->mutex);
      HAFT_TRY(driver_->launch(*each.program->built, each.plan,
                               {each.slots().front().buffer, each.destination, each.table, each.slots().subspan(1)}));
    }
    return {};
  }

 private:
  /// One work-item reads all the samples of a pixel. Many more could outlast a GPU's watchdog, and llvmpipe would cut
  /// the loops short.
  static constexpr std::int64_t most_samples = 16384;

  struct task {
    kernel_cache& cache;
    const kernel_limits& limits;
    const imaging::resample_call& call;
    std::span<const picture_operand> sources;
    const kernel_operand& destination;

    const element_conversion& conversion() const noexcept { return call.request.conversion; }
    bool needs_table(std::size_t images) const noexcept { return images > 1 || channels_of(conversion()) > short_list; }

    /// The steps along one axis of the destination.
    loop along(std::size_t axis) const noexcept {
      const bool has_list = conversion().has_lists() && conversion().axis == to_index(axis);
      return {destination.layout.extents[axis], 0,
              destination.layout.strides[axis] * to_index(destination.element_bytes), has_list ? 1 : 0};
    }

    operand_bytes images(std::size_t first, std::size_t count) const noexcept {
      operand_bytes made(destination);
      made.origin += to_index(first) * along(0).to;
      loop_list loops;
      for (std::size_t axis = 0; axis < 4; ++axis) loops.add(along(axis));
      loops.items[0].extent = to_index(count);
      made.measure(loops, &loop::to);
      return made;
    }
  };

  struct part {
    kernel_plan plan;
    cached_program* program = nullptr;
    buffer_id destination = buffer_id::none;
    constant_buffer table;
    std::array<source_range, 3> few_slots{};  // one picture needs no more
    std::size_t few_count = 0;
    std::vector<source_range> many_slots;

    std::span<const source_range> slots() const noexcept {
      return many_slots.empty() ? std::span<const source_range>(few_slots.data(), few_count) : many_slots;
    }
  };

  /// Gives the number of slots that are in use once the picture has its own. There is room for three more.
  static std::size_t add_to_slots(const picture_operand& picture, const kernel_limits& limits, source_range* slots,
                                  std::size_t count) noexcept {
    for (const component_operand& one : picture) {
      const reach range = limits.range_of(one.span);
      const auto joined = [&](const reach& other) {
        return reach{std::min(range.begin, other.begin), std::max(range.end, other.end)};
      };
      source_range* const found = std::find_if(slots, slots + count, [&](const source_range& slot) {
        return slot.buffer == one.buffer && bytes_in(joined(slot.range)) <= limits.largest_range;
      });
      *found = {one.buffer, found == slots + count ? range : joined(found->range)};
      if (found == slots + count) ++count;
    }
    return count;
  }

  /// Fills the part's slots, and gives how many images it takes.
  static result<std::size_t> take_images(const task& all, std::size_t first, part& made) {
    const auto fits = [&](std::size_t images, std::size_t slots) {
      return slots + (all.needs_table(images) ? 1 : 0) <= all.limits.read_buffers &&
             bytes_in(all.limits.range_of(all.images(first, images))) <= all.limits.largest_range;
    };
    made.few_count = add_to_slots(all.sources[first], all.limits, made.few_slots.data(), 0);
    if (!fits(1, made.few_count))
      return fail(errc::unsupported, "one launch cannot reach all the buffers of this image");
    std::size_t count = 1;
    for (std::vector<source_range> more; first + count < all.sources.size(); ++count) {
      more.assign(made.slots().begin(), made.slots().end());
      more.resize(more.size() + 3);
      more.resize(add_to_slots(all.sources[first + count], all.limits, more.data(), more.size() - 3));
      if (!fits(count + 1, more.size())) break;
      made.many_slots.swap(more);
    }
    return count;
  }

  static result<picture_record> record_for(const task& all, std::size_t image, std::span<const source_range> slots) {
    const imaging::resample_job& job = all.call.jobs[image];
    const imaging::plane_sampling& sampling = job.samplings[0];
    const imaging::wide_filter filter = job.wide();
    if (!imaging::reads_pairs(job.filter) && imaging::sample_span::most_samples(sampling.x, filter) *
                                                     imaging::sample_span::most_samples(sampling.y, filter) >
                                                 most_samples) {
      return fail(errc::unsupported, "a kernel reads at most ", most_samples, " samples for a pixel");
    }
    std::array<placed_component, 3> placed{};
    for (std::size_t k = 0; k < 3; ++k) {
      const component_operand& one = all.sources[image][k];
      const reach range = all.limits.range_of(one.span);
      if (bytes_in(range) > all.limits.largest_range || std::cmp_greater(range.end, one.buffer_bytes)) {
        return fail(errc::unsupported, "a kernel cannot reach all of this picture");
      }
      const auto slot = std::ranges::find_if(slots, [&](const source_range& in) {
        return in.buffer == one.buffer && in.range.begin <= range.begin && range.end <= in.range.end;
      });
      placed[k] = {static_cast<uint>(slot - slots.begin()),
                   slot->range.begin,
                   {one.walk.first - slot->range.begin, one.walk.x, one.walk.y}};
    }
    return record_of(job, placed);
  }

  /// The table has the conversion's lists, and then the records.
  static result<void> add_records(const task& all, std::size_t first, std::size_t count, part& made) {
    resample_shape& shape = made.plan.block.own.shape;
    if (!all.needs_table(count)) {
      HAFT_TRY_ASSIGN(shape.picture, record_for(all, first, made.slots()));
      return {};
    }
    std::vector<channel_parameters> table = parameters_of(all.conversion());
    table.resize(align_up(table.size(), 2));
    shape.first_record = static_cast<uint>(table.size() / 2);
    for (std::size_t image = first; image < first + count; ++image) {
      HAFT_TRY_ASSIGN(const picture_record record, record_for(all, image, made.slots()));
      const auto words =
          std::bit_cast<std::array<channel_parameters, sizeof record / sizeof(channel_parameters)>>(record);
      table.insert(table.end(), words.begin(), words.end());
    }
    HAFT_TRY_ASSIGN(made.table, all.cache.constants(std::move(table)));
    return {};
  }

  /// Elements of less than a word are written a word at a time, if planes' or pixels' rows are whole words.
  static void choose_lanes(const task& all, const operand_bytes& to, kernel_plan& plan) noexcept {
    const auto [image, channel, row, column] = std::array{all.along(0), all.along(1), all.along(2), all.along(3)};
    const std::int64_t lanes = 4 / to.element;
    const bool is_packed = channel.extent == 3 && std::abs(channel.to) == to.element && column.to == 3 * to.element;
    const std::int64_t start = to.origin + (is_packed ? std::min<std::int64_t>(2 * channel.to, 0) : 0);
    const auto stride = [](const loop& of) { return of.extent > 1 ? of.to : 0; };
    const std::int64_t offsets = to.alignment | start | stride(image) | stride(row) | (is_packed ? 0 : stride(channel));
    if (lanes < 2 || column.extent % lanes != 0 || offsets % 4 != 0 || (!is_packed && column.to != to.element)) return;
    plan.variant.lanes = static_cast<std::uint8_t>(lanes);
    plan.variant.packs = is_packed;
    if (!is_packed) return;
    resample_shape& shape = plan.block.own.shape;
    shape.channel.to = 4;
    if (channel.to > 0) return;
    shape.is_reversed = 1;
    shape.channel.channel = wrapped(-channel.channel);
    plan.block.job.to += wrapped(2 * channel.to);
    plan.block.job.channel += wrapped(2 * channel.channel);
  }

  static result<void> describe(const task& all, std::size_t first, std::size_t count, part& made) {
    const operand_bytes to = all.images(first, count);
    HAFT_TRY(all.cache.check_reachable(to, all.destination.buffer_bytes));
    const auto [images, channel, row, column] = std::array{all.along(0), all.along(1), all.along(2), all.along(3)};
    const image::filter filter = all.call.jobs[first].filter;
    const std::int64_t pixels = to_index(count) * row.extent * column.extent;
    const bool is_wide = !imaging::reads_pairs(filter);
    // A longer band spreads the cost of a work-item's start, as long as there are work-items enough for a large device.
    const std::int64_t band = is_wide ? 1 : std::clamp<std::int64_t>(pixels >> 18, 1, 16);

    kernel_plan& plan = made.plan;
    plan.source_range = made.slots().front().range;
    plan.destination_range = all.limits.range_of(to);
    copy_arguments& job = plan.block.job;
    job.bases = {0, 0, wrapped(plan.destination_range.begin), wrapped(plan.destination_range.begin >> 32)};
    job.to = wrapped(to.origin - plan.destination_range.begin);
    job.channel = wrapped(to_index(first) * images.channel);
    job.lanes = argument_of(column);
    set_conversion(plan, all.conversion(), sizeof(float), all.limits);
    const std::array<float, 3>& border = all.call.border;
    plan.block.own.shape = {
        .row = argument_of(row),
        .channel = argument_of(channel),
        .picture = {},
        .border = {std::bit_cast<uint>(border[0]), std::bit_cast<uint>(border[1]), std::bit_cast<uint>(border[2])},
        .rows = wrapped(row.extent),
        .band = wrapped(band),
        .channels = wrapped(channel.extent),
        .first_record = 0,
        .sample_bytes = static_cast<uint>(all.call.pictures.front().facts.sample_bytes),
        .is_wide = is_wide ? 1U : 0U,
        .is_reversed = 0,
        .per_fraction = std::bit_cast<uint>(filter == image::filter::nearest ? 0.F : 0x1p-32F)};
    HAFT_TRY(add_records(all, first, count, made));

    const bool is_small = pixels * channel.extent * to.element < all.limits.specialise_from;
    if (!is_small) {
      plan.variant = specialised(plan);
      plan.variant.sample_bytes = static_cast<std::uint8_t>(plan.block.own.shape.sample_bytes);
      plan.variant.channels = static_cast<std::uint8_t>(channel.extent);
      plan.variant.channel_varies = row.channel != 0;
      plan.variant.is_wide = is_wide;
      if (!is_wide && plan.variant.in_floats) choose_lanes(all, to, plan);
    }
    plan.variant.family = is_small ? kernel_family::any_pictures : kernel_family::pictures;
    plan.variant.lists = std::max(plan.variant.lists, list_kind::in_arguments);
    plan.variant.has_records = made.table != nullptr;
    // Programs come in few sizes. A small launch takes that of one picture in three buffers.
    const std::size_t most = all.limits.read_buffers - (made.table ? 1 : 0);
    const std::size_t slots = made.slots().size();
    plan.variant.sources = static_cast<std::uint8_t>(slots == 1 && !is_small ? 1
                                                     : slots <= 3            ? std::min<std::size_t>(3, most)
                                                                             : most);

    const std::int64_t lanes = plan.variant.lanes;
    plan.add({column.extent / lanes, 0, column.to * lanes, column.channel * lanes});
    plan.add({divide_up(row.extent, band), 0, row.to * band, row.channel * band});
    plan.add({to_index(count), 0, images.to, images.channel});
    made.destination = all.destination.buffer;
    HAFT_TRY_ASSIGN(made.program, all.cache.program_for(plan.variant));
    return {};
  }

  kernel_driver* driver_ = nullptr;
  part first_;
  std::vector<part> others_;
};

}  // namespace haft::detail::gpu
