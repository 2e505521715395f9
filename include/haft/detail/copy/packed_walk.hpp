// Runs a job with 4-bit elements. On the host they are unpacked, a box at a time, into their carriers, which have a
// byte each. The engine converts and reorders those as it does any others.
//
// It is all templates, so that only a file that copies such elements compiles it.
#pragma once

#include <haft/detail/copy/narrow_job.hpp>
#include <haft/detail/copy/transfer.hpp>
#include <haft/detail/host_copy/box_walk.hpp>
#include <haft/detail/host_copy/kernels/nibbles.hpp>
#include <haft/detail/layout/loops.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

/// One operand's part of a box, as the engine sees it: in the tensor itself, or for a packed type in a temporary that
/// has the tensor's order of axes.
template <class = void>
class box_side {
 public:
  box_side(const narrow_operand& of, const box_walk& box, std::byte* temporary) noexcept
      : of_(of), own_(box.within(of.layout)), first_(box.offset_in(of.layout)), temporary_(temporary) {
    const auto [order, moving] = axes_by_stride(own_);
    for (std::size_t place = 0; place < moving; ++place) {
      const std::size_t axis = order[place];
      if (own_.strides[axis] == 0) continue;
      strides_[axis] = own_.strides[axis] < 0 ? -count_ : count_;
      if (own_.strides[axis] < 0) start_ += (own_.extents[axis] - 1) * count_;
      count_ *= own_.extents[axis];
    }
  }

  std::byte* data() const noexcept {
    return is_packed(of_.type) ? temporary_ + start_ : of_.origin() + width_of(of_.type).byte_of(first_);
  }
  geometry layout() const noexcept { return is_packed(of_.type) ? unpacked() : own_; }

  /// Given a report, these two only add to that.
  void unpack(copy_report* report) const noexcept {
    if (!is_packed(of_.type)) return;
    if (report != nullptr) return report->add_pass(true, false, has_whole_rows());
    const std::uint8_t sign = of_.type == dtype::i4 ? 8 : 0;
    for_each_row([sign](const element_row& row, std::uint8_t* bytes) { unpack_nibbles(row, bytes, sign); });
  }

  void pack(copy_report* report) const noexcept {
    if (!is_packed(of_.type)) return;
    if (report != nullptr) return report->add_pass(true, false, has_whole_rows());
    saturate_carriers(reinterpret_cast<std::uint8_t*>(temporary_), count_, of_.type);
    for_each_row([](const element_row& row, const std::uint8_t* bytes) { pack_nibbles(bytes, row); });
  }

 private:
  geometry unpacked() const noexcept { return {own_.extents, {strides_.data(), own_.rank()}}; }

  /// Whether rows have enough neighbouring elements to fill a vector.
  bool has_whole_rows() const noexcept {
    std::optional<paired_loop> row;
    for_each_loop(own_, unpacked(), std::nullopt, [&](const paired_loop& next) {
      if (next.to != 0 && !row) row = next;
    });
    return row && row->from == 1 && row->extent >= 2 * lane_bytes;
  }

  /// The rows come in the temporary's order, so each follows the last there.
  template <class Visit>
  void for_each_row(Visit visit) const noexcept {
    std::array<paired_loop, max_rank> loops{{{1, 1, 1, 0}}};
    std::size_t rank = 0;
    const paired_origin start = for_each_loop(own_, unpacked(), std::nullopt, [&](const paired_loop& next) {
      if (next.to != 0) loops[rank++] = next;
    });
    const std::int64_t length = loops[0].extent;
    std::array<std::int64_t, max_rank> index{};
    std::int64_t first = first_ + start.from;
    for (std::int64_t done = 0; done < count_; done += length) {
      visit({of_.origin(), first, loops[0].from, length}, reinterpret_cast<std::uint8_t*>(temporary_) + done);
      std::size_t level = 1;
      for (; level < rank && ++index[level] == loops[level].extent; ++level) {
        first -= (std::exchange(index[level], 0) - 1) * loops[level].from;
      }
      if (level < rank) first += loops[level].from;
    }
  }

  const narrow_operand& of_;
  geometry own_;
  std::int64_t first_;
  std::byte* temporary_;
  std::array<std::int64_t, max_rank> strides_{};
  std::int64_t start_ = 0;  // of the box's element at (0, ..., 0) in the temporary
  std::int64_t count_ = 1;
};

/// Converts one box of a job on the host. Each side has `room` bytes of the temporary.
template <class Unused = void>
void convert_box(const narrow_job& job, const box_walk& box, std::byte* temporary, std::int64_t room) noexcept {
  const box_side<Unused> in(job[narrow_job::source], box, temporary);
  const box_side<Unused> out(job[narrow_job::destination], box, temporary + room);
  copy_request request = job.request;
  copy_report* const report = request.report();
  request.threads = report != nullptr ? executors::apart(executors::explaining({}, *report)) : executor{};
  request.conversion = between_carriers(request.conversion);
  if (const auto axis = request.conversion.axis) {
    const auto along = static_cast<std::size_t>(*axis);
    request.conversion = request.conversion.for_channels(box.start(along), out.layout().extents[along]);
  }
  in.unpack(report);
  // It can fail only where the two overlap, and one of them is in the temporary.
  static_cast<void>(request.run_on_host(in.data(), in.layout(), out.data(), out.layout()));
  out.pack(report);
}

/// Runs a job that converts or fills.
template <class Unused = void>
result<void> run_packed(const narrow_job& given, narrow_hook hook) {
  const result<bool> taken = hook != nullptr ? hook(given) : false;
  HAFT_TRY(taken);
  if (*taken) return {};

  // Where the two overlap there is one box, so all of the source is read before anything is written.
  constexpr std::int64_t box_elements = std::int64_t{1} << 15;
  const geometry from = given[narrow_job::source].layout;
  const geometry to = given[narrow_job::destination].layout;
  const bool overlap = given[narrow_job::source].may_share_bytes_with(given[narrow_job::destination]);
  const std::int64_t most = overlap ? to.count() : std::min(to.count(), box_elements);
  const std::int64_t tasks =
      std::max<std::int64_t>(std::min(to.count() / most / 4, to_index(given.request.threads.threads())), 1);
  const checked room = checked(most / 64) * 64 + 64;
  const checked bytes = room * 2 * tasks;
  if (!bytes.is_addressable()) {
    return fail(errc::overflow, "a temporary of ", most, " elements is more than can be addressed");
  }
  copy_report* const report = given.request.report();
  HAFT_TRY_ASSIGN(const temporary_memory temporary,
                  temporary_memory::make(static_cast<std::size_t>(bytes.value), report));

  narrow_mappings mappings;
  const result<narrow_job> job = mappings.open(given);
  HAFT_TRY(job);
  if (report != nullptr) {  // all boxes take the passes of the first
    convert_box<Unused>(*job, box_walk(from, to, most), temporary.block.data, room.value);
    report->tasks = std::max(report->tasks, static_cast<std::size_t>(tasks));
    return {};
  }
  const auto run_task = [&](std::size_t task) {
    box_walk box(from, to, most);
    std::int64_t nth = 0;
    do {
      if (nth++ % tasks != to_index(task)) continue;
      convert_box<Unused>(*job, box, temporary.block.data + (2 * room.value * to_index(task)), room.value);
    } while (box.advance());
  };
  tasks == 1 ? run_task(0) : given.request.threads.for_each(static_cast<std::size_t>(tasks), run_task);
  return mappings.close();
}

}  // namespace haft::detail::engine
