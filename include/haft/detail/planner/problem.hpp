// The requests, checked and reduced to what placement depends on.
#pragma once

#include <haft/core/result.hpp>
#include <haft/detail/base/alignment.hpp>
#include <haft/detail/planner/order.hpp>
#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

namespace haft::detail::planner {

/// A height past every arena. Sums of heights stop here instead of wrapping.
inline constexpr std::size_t too_high = SIZE_MAX;

constexpr std::size_t add(std::size_t a, std::size_t b) noexcept { return a + b < a ? too_high : a + b; }

constexpr std::size_t round_up(std::size_t height, std::size_t alignment) noexcept {
  return height > too_high - alignment ? too_high : align_up(height, alignment);
}

/// The slices [first, last).
struct window {
  index first = 0;
  index last = 0;

  constexpr index length() const noexcept { return last - first; }
  constexpr bool meets(window other) const noexcept { return first < other.last && other.first < last; }
  constexpr bool contains(window other) const noexcept { return first <= other.first && other.last <= last; }
  constexpr void include(window other) noexcept { *this = {std::min(first, other.first), std::max(last, other.last)}; }
  friend constexpr bool operator==(window, window) = default;
};

/// Meets no window, and becomes the first that it includes.
inline constexpr window nowhere{none, 0};

/// A level stretch of an outline.
struct ledge {
  window slices;
  std::size_t height;
};

/// A buffer of at least one byte.
struct block {
  window life;
  std::size_t bytes = 0;
  std::size_t size = 0;  ///< `bytes`, rounded up to the least alignment of any block: nothing can start in between.
  std::size_t alignment = 1;
  index request = 0;
};

/// Time is cut into slices, one for each set of blocks that are alive together and are not part of a larger such set.
/// Two lives share a slice just when they share a step.
struct problem {
  std::vector<block> blocks;      ///< In the order of `life.first`.
  std::vector<std::size_t> load;  ///< For each slice, the height of its blocks when they are stacked at their best.
  std::size_t lower_bound = 0;    ///< The largest total of `bytes` in a slice.
  std::size_t padded_bound = 0;   ///< The largest load: a bound that counts the padding which no plan can avoid.
  std::size_t least_alignment = 1;
  std::size_t largest_alignment = 1;
  /// Empty, or for each block the outline of its top over its life. Only the greedy passes use the room above it.
  std::vector<std::vector<ledge>> roofs{};

  index block_count() const noexcept { return static_cast<index>(blocks.size()); }
  index slice_count() const noexcept { return static_cast<index>(load.size()); }

  /// The block's size on a scale of 1 to 2^20, for heuristics to multiply.
  std::uint64_t bulk(index id) const noexcept {
    const int excess = static_cast<int>(std::bit_width(padded_bound)) - 20;
    return std::uint64_t{1} + (blocks[id].bytes >> std::max(excess, 0));
  }
};

/// An offset for each block.
struct placement {
  std::vector<std::size_t> offsets;
  std::size_t height = 0;

  void put(const problem& task, index id, std::size_t offset) noexcept {
    offsets[id] = offset;
    height = std::max(height, add(offset, task.blocks[id].bytes));
  }
};

inline result<void> check_requests(std::span<const buffer_request> buffers) {
  constexpr std::size_t most = std::size_t{1} << 30;
  if (buffers.size() > most) return fail(errc::overflow, "a plan holds ", most, " buffers, got ", buffers.size());
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const buffer_request& buffer = buffers[i];
    if (buffer.begin >= buffer.end) {
      return fail(errc::invalid_argument, "buffer ", i, " has the empty lifetime [", buffer.begin, ", ", buffer.end,
                  "); its end must be after its begin");
    }
    if (!std::has_single_bit(buffer.alignment)) {
      return fail(errc::invalid_argument, "buffer ", i, " has alignment ", buffer.alignment,
                  ", which is no power of two");
    }
  }
  return {};
}

inline error overflow_at(index request, std::size_t bytes) {
  return fail(errc::overflow, "buffer ", request, " of ", bytes,
              " bytes overflows the address space, with its alignment and the buffers alive beside it");
}

/// An unsigned number that sorts as the step does.
constexpr std::uint64_t step_key(std::int64_t step) noexcept {
  return static_cast<std::uint64_t>(step) ^ (std::uint64_t{1} << 63);
}

/// The requests of at least one byte in the order of their begins, with no lives yet.
inline problem collect_blocks(std::span<const buffer_request> buffers) {
  const auto by_begin = sorted(numbers(buffers.size()), [&](index i) { return step_key(buffers[i].begin); });
  problem task;
  task.blocks.reserve(buffers.size());
  for (const index i : by_begin) {
    const std::size_t alignment = buffers[i].alignment;
    if (buffers[i].bytes == 0) continue;
    task.least_alignment = task.blocks.empty() ? alignment : std::min(task.least_alignment, alignment);
    task.largest_alignment = std::max(task.largest_alignment, alignment);
    task.blocks.push_back({.life = {}, .bytes = buffers[i].bytes, .alignment = alignment, .request = i});
  }
  for (block& each : task.blocks) each.size = round_up(each.bytes, task.least_alignment);
  return task;
}

/// The highest block of a slice can leave its padding outside the arena, so the largest padding is no part of a load.
inline void deduct_top_padding(problem& task) {
  const auto padding = [&](index id) { return task.blocks[id].size - task.blocks[id].bytes; };
  std::vector<std::pair<std::size_t, index>> heap;  // the padding and `life.last` of the blocks begun so far
  for (index slice = 0, next = 0; slice < task.slice_count(); ++slice) {
    for (; next < task.block_count() && task.blocks[next].life.first == slice; ++next) {
      if (padding(next) == 0) continue;
      heap.emplace_back(padding(next), task.blocks[next].life.last);
      std::push_heap(heap.begin(), heap.end());
    }
    for (; !heap.empty() && heap.front().second <= slice; heap.pop_back()) std::pop_heap(heap.begin(), heap.end());
    if (!heap.empty()) task.load[slice] -= heap.front().first;
    task.padded_bound = std::max(task.padded_bound, task.load[slice]);
  }
}

/// It ignores `inside`. An overflow names the buffer by its entry in `names`, if there are any.
inline result<problem> make_problem(std::span<const buffer_request> buffers, std::span<const index> names = {}) {
  HAFT_TRY(check_requests(buffers));
  problem task = collect_blocks(buffers);
  const auto request = [&](index id) -> const buffer_request& { return buffers[task.blocks[id].request]; };
  const auto by_end = sorted(numbers(task.blocks.size()), [&](index id) { return step_key(request(id).end); });

  // A slice closes at each end that directly follows a begin.
  std::size_t bytes = 0;
  std::size_t load = 0;
  index next = 0;
  for (const index id : by_end) {
    block& ending = task.blocks[id];
    const index begun_before = next;
    for (; next < task.block_count() && request(next).begin < request(id).end; ++next) {
      block& beginning = task.blocks[next];
      beginning.life.first = task.slice_count();
      bytes += beginning.bytes;
      load = add(load, beginning.size);
      if (load == too_high) {
        return overflow_at(names.empty() ? beginning.request : names[beginning.request], beginning.bytes);
      }
    }
    if (next != begun_before) task.load.push_back(load);
    task.lower_bound = std::max(task.lower_bound, bytes);
    ending.life.last = task.slice_count();
    bytes -= ending.bytes;
    load -= ending.size;
  }
  deduct_top_padding(task);
  return task;
}

}  // namespace haft::detail::planner
