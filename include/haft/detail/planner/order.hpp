// Orders of blocks and slices that are the same with every standard library.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace haft::detail::planner {

/// Numbers a block or a slice.
using index = std::uint32_t;
inline constexpr index none = UINT32_MAX;

/// The numbers below `count`.
inline std::vector<index> numbers(std::size_t count) {
  std::vector<index> all(count);
  for (index i = 0; i < count; ++i) all[i] = i;
  return all;
}

/// Sorts `order` by `keys[i]`, which stands beside `order[i]`. Equal keys keep their order.
inline std::vector<index> sort_beside(std::vector<index> order, std::vector<std::uint64_t> keys) {
  std::uint64_t differing = 0;
  for (const std::uint64_t key : keys) differing |= key ^ keys.front();
  std::vector<index> next_order(order.size());
  std::vector<std::uint64_t> next_keys(keys.size());
  // A radix sort, by each byte's worth of bits in which any keys differ.
  while (differing != 0) {
    const int shift = std::countr_zero(differing);
    differing &= ~(std::uint64_t{0xff} << shift);
    std::array<index, 256> starts{};
    for (const std::uint64_t key : keys) ++starts[(key >> shift) & 0xff];
    index total = 0;
    for (index& start : starts) total += std::exchange(start, total);
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const index to = starts[(keys[i] >> shift) & 0xff]++;
      next_order[to] = order[i];
      next_keys[to] = keys[i];
    }
    order.swap(next_order);
    keys.swap(next_keys);
  }
  return order;
}

/// Sorts by rising `key(number)`, an unsigned integer. Equal keys keep their order, so sorts chain: the last key rules.
template <class Key>
std::vector<index> sorted(std::vector<index> order, Key key) {
  std::vector<std::uint64_t> keys(order.size());
  for (std::size_t i = 0; i < order.size(); ++i) keys[i] = key(order[i]);
  return sort_beside(std::move(order), std::move(keys));
}

/// A fixed stream of numbers that look random.
class dice {
 public:
  std::uint32_t roll() noexcept {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;  // Knuth's linear congruential generator
    return static_cast<std::uint32_t>(state_ >> 32);
  }
  std::uint32_t below(std::uint32_t count) noexcept {
    return static_cast<std::uint32_t>((std::uint64_t{roll()} * count) >> 32);
  }

 private:
  std::uint64_t state_ = 1;
};

/// Term `turn` of Luby's sequence 1, 1, 2, 1, 1, 2, 4, ..., counting from 1. Attempts of these lengths are within a
/// logarithmic factor of the best fixed length, whichever that is.
constexpr std::uint64_t luby(std::uint64_t turn) noexcept {
  while (!std::has_single_bit(turn + 1)) turn -= std::bit_floor(turn) - 1;
  return (turn + 1) / 2;
}

}  // namespace haft::detail::planner
