// Runs one copy on the engine between guard pages, and compares all that it could have written with a plain loop.
#pragma once

#include <haft/detail/host_copy/host_copy.hpp>

#include <cstring>
#include <functional>
#include <string>
#include <vector>

#include "guarded_memory.hpp"
#include "layout_pair.hpp"

namespace haft::test {

namespace engine = detail::engine;

/// A copy without its types.
struct copy_case {
  layout_pair layouts;
  std::size_t source_size;
  std::size_t destination_size;
  std::function<void(std::span<std::byte>)> fill_source;
  /// Writes what one element must become.
  std::function<void(const std::byte*, std::byte*, const int64s& index)> expect;
};

inline void fill_with_noise(std::span<std::byte> bytes, dice& random) {
  // SplitMix64, which is far quicker than the dice in an unoptimised build.
  std::uint64_t state = random.bits();
  std::byte* next = bytes.data();
  for (std::size_t left = bytes.size(); left != 0;) {
    std::uint64_t noise = state += 0x9E3779B97F4A7C15U;
    noise = (noise ^ (noise >> 30U)) * 0xBF58476D1CE4E5B9U;
    noise = (noise ^ (noise >> 27U)) * 0x94D049BB133111EBU;
    noise ^= noise >> 31U;
    const std::size_t count = left < sizeof noise ? left : sizeof noise;
    std::memcpy(next, &noise, count);
    next += count;
    left -= count;
  }
}

/// Memory for one side of a copy.
class guarded_tensor {
 public:
  guarded_tensor(geometry layout, std::size_t size, bool against_end)
      : memory_(static_cast<std::size_t>(layout.span().end - layout.span().begin) * size, against_end),
        origin_(memory_.bytes().data() + (static_cast<std::size_t>(-layout.span().begin) * size)) {}

  const guarded_memory& memory() const { return memory_; }
  std::byte* origin() const { return origin_; }

 private:
  guarded_memory memory_;
  std::byte* origin_;
};

/// Runs each job with its tensors against one guard or the other. Returns what went wrong, or nothing.
inline std::string check_jobs(const copy_case& wanted, const std::vector<engine::copy_job>& jobs, dice& random) {
  if (!detail::check_geometries(wanted.layouts.from(), wanted.layouts.to()))
    return wanted.layouts.describe() + " is refused";
  const guarded_tensor source{wanted.layouts.from(), wanted.source_size, random.one_in(2)};
  const guarded_tensor destination{wanted.layouts.to(), wanted.destination_size, random.one_in(2)};
  wanted.fill_source(source.memory().bytes());
  const std::span<std::byte> pages = destination.memory().pages();
  std::vector<std::byte> before(pages.size());
  fill_with_noise(before, random);

  std::vector<std::byte> expected = before;
  std::byte* origin = expected.data() + (destination.origin() - pages.data());
  wanted.layouts.for_each([&](std::ptrdiff_t read, std::ptrdiff_t written, const int64s& index) {
    wanted.expect(source.origin() + (read * static_cast<std::ptrdiff_t>(wanted.source_size)),
                  origin + (written * static_cast<std::ptrdiff_t>(wanted.destination_size)), index);
  });

  const auto backwards = [](std::size_t count, executor::task task) {
    while (count > 0) task(--count);
  };
  for (std::size_t nth = 0; nth < jobs.size(); ++nth) {
    std::memcpy(pages.data(), before.data(), before.size());
    const executor threads{1 + random.below(5), backwards};
    if (!engine::run_job(jobs[nth], source.origin(), destination.origin(), threads)) return "the copy failed";
    if (std::memcmp(pages.data(), expected.data(), expected.size()) == 0) continue;
    const auto wrong = std::mismatch(expected.begin(), expected.end(), pages.begin()).first - expected.begin();
    return detail::join(wanted.layouts.describe(), ", elements of ", wanted.source_size, " to ",
                        wanted.destination_size, " bytes, job ", nth, ": byte ",
                        wrong - (destination.origin() - pages.data()), " is wrong");
  }
  return {};
}

/// The logic of the AVX-512 kernels, on any processor.
struct wide_emulation : engine::portable<64> {
  static constexpr bool shuffles = true;
  static constexpr bool streams = true;
  static constexpr bool masks = true;

  template <class Kernel, class... Arguments>
  static void enter(Arguments... arguments) noexcept {
    Kernel::template run<wide_emulation>(arguments...);
  }

  [[gnu::noinline]] static void shuffle(vector& bytes, const vector& picks) noexcept {
    portable::shuffle(bytes, picks);
  }

  [[gnu::noinline]] static void load_masked(vector& bytes, const std::byte* from, std::uint64_t mask) noexcept {
    bytes = vector{};
    store_masked_bytes(reinterpret_cast<std::byte*>(&bytes), from, mask);
  }

  [[gnu::noinline]] static void store_masked(std::byte* to, const vector& bytes, std::uint64_t mask) noexcept {
    store_masked_bytes(to, reinterpret_cast<const std::byte*>(&bytes), mask);
  }

  static void store_masked_bytes(std::byte* to, const std::byte* from, std::uint64_t mask) noexcept {
    for (; mask != 0; mask &= mask - 1) to[__builtin_ctzll(mask)] = from[__builtin_ctzll(mask)];
  }

  [[gnu::noinline]] static void permute_pair(vector& bytes, const vector& second, const vector& picks) noexcept {
    std::array<std::byte, 2 * width> both{};
    engine::store(both.data(), bytes);
    engine::store(both.data() + width, second);
    const std::byte* const from = both.data();
    const auto* const pick = reinterpret_cast<const std::uint8_t*>(&picks);
    for (std::size_t k = 0; k < width; ++k) reinterpret_cast<std::byte*>(&bytes)[k] = from[pick[k] % (2 * width)];
  }

  static void stream(std::byte* to, const vector& value) noexcept {
    if (engine::bytes_to_boundary(to, width) != 0) std::abort();  // as the instruction would
    portable::stream(to, value);
  }
};

inline std::vector<engine::vector_level> levels_here() {
  std::vector<engine::vector_level> levels;
  for (int level = 0; level <= static_cast<int>(engine::best_vector_level()); ++level) {
    levels.push_back(static_cast<engine::vector_level>(level));
  }
  return levels;
}

/// Extents of about `count` elements in all, among which are the short, the long and the near powers of two.
inline int64s random_extents(dice& random, std::int64_t count) {
  int64s extents(random.below(max_rank + 1));
  for (std::int64_t& extent : extents) {
    const std::int64_t power = std::int64_t{1} << random.between(1, 9);
    const std::int64_t drawn = random.one_in(2)   ? random.between(1, 9)
                               : random.one_in(2) ? power + random.between(-1, 1)
                                                  : random.between(1, power);
    extent = &extent == &extents.back() && random.one_in(2) ? count : std::min(drawn, count);
    count = std::max<std::int64_t>(count / extent, 1);
  }
  int64s shuffled;
  for (const std::int64_t axis : random.order(extents.size()))
    shuffled.push_back(extents[static_cast<std::size_t>(axis)]);
  return shuffled;
}

/// Strides in this order of axes, here and there with padding, steps or flips, and in a source, broadcasts.
inline int64s random_strides(dice& random, const int64s& extents, const int64s& order, bool is_source) {
  const bool padded = random.one_in(3);
  const bool flipped = random.one_in(3);
  const bool broadcast = is_source && random.one_in(8);
  int64s strides(extents.size());
  std::int64_t next = random.one_in(is_source ? 6 : 12) ? random.between(2, 5) : 1;
  for (std::size_t k = order.size(); k-- > 0;) {
    const auto axis = static_cast<std::size_t>(order[k]);
    if (extents[axis] == 1) {
      strides[axis] = random.one_in(2) ? INT64_MIN : static_cast<std::int64_t>(random.bits());
    } else if (!broadcast || random.one_in(2)) {
      strides[axis] = flipped && random.one_in(2) ? -next : next;
      next = (next * extents[axis]) + (padded && random.one_in(2) ? random.between(1, random.one_in(4) ? 20 : 3) : 0);
    }
  }
  return strides;
}

inline layout_pair random_layouts(dice& random, std::int64_t count) {
  const int64s extents = random_extents(random, count);
  const int64s order = random.order(extents.size());
  int64s other = random.one_in(2) ? random.order(extents.size()) : order;
  if (!other.empty() && random.one_in(2))
    std::swap(other[random.below(other.size())], other[random.below(other.size())]);
  return {extents, random_strides(random, extents, order, true), random_strides(random, extents, other, false)};
}

}  // namespace haft::test
