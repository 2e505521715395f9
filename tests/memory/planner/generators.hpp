// Planning problems of many shapes, for the tests and the benchmark. A seed gives the same problem everywhere.
#pragma once

#include <haft/memory/plan_types.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <utility>
#include <vector>

namespace haft::test {

using requests = std::vector<buffer_request>;

/// The standard fixes what the engine yields, but not what its distributions make of that.
class chance {
 public:
  explicit chance(std::uint32_t seed) : engine_(seed) {}

  std::size_t below(std::size_t count) { return engine_() % count; }
  std::int64_t steps_below(std::size_t count) { return static_cast<std::int64_t>(below(count)); }
  bool one_in(std::size_t count) { return below(count) == 0; }

  void shuffle(requests& buffers) {
    for (std::size_t i = buffers.size(); i > 1; --i) std::swap(buffers[i - 1], buffers[below(i)]);
  }

 private:
  std::mt19937 engine_;
};

inline requests reversed_in_time(requests buffers) {
  for (buffer_request& buffer : buffers) buffer.begin = ~std::exchange(buffer.end, ~buffer.begin);
  return buffers;
}

/// One layer a step. A layer reads the one before it and up to two earlier ones; sizes change from stage to stage.
inline requests inference_graph(std::size_t count, chance& luck) {
  requests buffers;
  std::size_t stage_bytes = 4096;
  for (std::size_t i = 0; i < count; ++i) {
    const auto step = static_cast<std::int64_t>(i);
    if (luck.one_in(25)) stage_bytes = (1 + luck.below(28)) * 512;
    const std::size_t widened = stage_bytes * (1 + luck.below(6));
    const std::size_t bytes = luck.one_in(6) ? 16 * (1 + luck.below(16)) : widened / (1 + luck.below(4));
    buffers.push_back({step, step + 1, bytes, 1});
    if (i == 0) continue;
    buffers[i - 1].end = step + 1;
    for (std::size_t skips = luck.below(3); skips > 0; --skips) {
      const std::size_t reach = luck.one_in(10) ? 40 : 5;
      buffers[i - 1 - luck.below(std::min(i, reach))].end = step + 1;
    }
  }
  return buffers;
}

/// An inference graph, then its backward pass, which reads most activations again and makes a gradient for each.
inline requests training_graph(std::size_t count, chance& luck) {
  requests buffers = inference_graph(count / 2, luck);
  auto step = static_cast<std::int64_t>(count / 2);
  for (std::size_t i = count / 2; i-- > 0; ++step) {
    if (!luck.one_in(3)) buffers[i].end = step + 1;
    buffers.push_back({step, step + 2 + (luck.one_in(4) ? luck.steps_below(8) : 0), buffers[i].bytes, 1});
  }
  return buffers;
}

/// Buffer `i` lives for `life(i)`, a begin and a length, and has a random size.
template <class Life>
requests with_lives(std::size_t count, chance& luck, Life life) {
  requests buffers;
  for (std::size_t i = 0; i < count; ++i) {
    const std::pair<std::int64_t, std::int64_t> drawn = life(static_cast<std::int64_t>(i));
    buffers.push_back({drawn.first, drawn.first + drawn.second, 1 + luck.below(10'000), 1});
  }
  return buffers;
}

inline requests all_alive(std::size_t count, chance& luck) {
  return with_lives(count, luck, [&](std::int64_t i) { return std::pair{i, static_cast<std::int64_t>(count)}; });
}

inline requests staircase(std::size_t count, chance& luck) {
  return with_lives(count, luck,
                    [&](std::int64_t i) { return std::pair{i, static_cast<std::int64_t>(count / 4) + 1}; });
}

inline requests random_intervals(std::size_t count, chance& luck) {
  return with_lives(count, luck, [&](auto) { return std::pair{luck.steps_below(count), 1 + luck.steps_below(count)}; });
}

inline requests long_and_short(std::size_t count, chance& luck) {
  return with_lives(count, luck,
                    [&](std::int64_t i) { return std::pair{i, 1 + luck.steps_below(i % 10 == 0 ? count : 20)}; });
}

/// Gives each buffer an alignment from 1 to 256.
inline requests with_mixed_alignments(requests buffers, chance& luck) {
  for (buffer_request& buffer : buffers) buffer.alignment = std::size_t{1} << luck.below(9);
  return buffers;
}

/// A rectangle of 1024 steps by `capacity` bytes, cut straight through again and again. It fits with no byte to spare.
inline requests cut_rectangle(std::size_t count, std::size_t capacity, chance& luck) {
  requests pieces{{0, 1024, capacity, 1}};
  const auto length = [&](std::size_t i) { return static_cast<std::size_t>(pieces[i].end - pieces[i].begin); };
  const auto area = [&](std::size_t i) { return std::uint64_t{length(i)} * pieces[i].bytes; };
  while (pieces.size() < count) {
    const std::size_t one = luck.below(pieces.size());
    const std::size_t other = luck.below(pieces.size());
    const std::size_t i = area(other) > area(one) ? other : one;
    if (length(i) < 2 || pieces[i].bytes < 2) continue;
    buffer_request rest = pieces[i];
    if (luck.one_in(2)) {
      rest.begin = pieces[i].end = rest.begin + 1 + luck.steps_below(length(i) - 1);
    } else {
      rest.bytes = 1 + luck.below(rest.bytes - 1);
      pieces[i].bytes -= rest.bytes;
    }
    pieces.push_back(rest);
  }
  luck.shuffle(pieces);
  return pieces;
}

/// At each step a few buffers end and others divide their bytes, so `capacity` bytes are alive throughout, in about
/// `width` buffers. If those that end are always neighbours, it fits with no byte to spare; otherwise it may not fit.
inline requests brickwork(std::size_t count, std::size_t capacity, std::size_t width, bool neighbours, chance& luck) {
  requests ended;
  requests alive{{0, 0, capacity, 1}};
  std::int64_t step = 1;
  for (; ended.size() + alive.size() < count; ++step) {
    if (!neighbours) luck.shuffle(alive);
    const std::size_t ending = std::min(alive.size(), 1 + luck.below(3));
    auto at = alive.begin() + static_cast<std::ptrdiff_t>(luck.below(alive.size() - ending + 1));
    std::size_t freed = 0;
    for (std::size_t i = 0; i < ending; ++i, at = alive.erase(at)) {
      ended.push_back({at->begin, step, at->bytes, 1});
      freed += at->bytes;
    }
    for (std::size_t heirs = 1 + luck.below(alive.size() < width ? 4 : 2); freed > 0; --heirs) {
      const std::size_t bytes = heirs == 1 ? freed : 1 + luck.below(std::max<std::size_t>(1, 2 * freed / (heirs + 1)));
      at = alive.insert(at, {step, 0, bytes, 1});
      freed -= bytes;
    }
  }
  for (const buffer_request& buffer : alive) ended.push_back({buffer.begin, step, buffer.bytes, 1});
  luck.shuffle(ended);
  return ended;
}

/// Puts each buffer over one that is read for the last time at its first step, as an elementwise operator would. With
/// `narrowing`, that one may be larger, as for a cast to a shorter type.
inline requests with_operators_in_place(requests buffers, bool narrowing = false) {
  std::multimap<std::pair<std::int64_t, std::size_t>, std::size_t> spent;  // by last step and size
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].begin + 1 < buffers[i].end) spent.insert({{buffers[i].end - 1, buffers[i].bytes}, i});
  }
  for (buffer_request& buffer : buffers) {
    const auto input = spent.lower_bound({buffer.begin, buffer.bytes});
    if (input == spent.end() || input->first.first != buffer.begin) continue;
    if (!narrowing && input->first.second != buffer.bytes) continue;
    buffer.inside = inside{input->second, 0};
    spent.erase(input);
  }
  return buffers;
}

/// Modules of two to four branches of a few layers each, whose results lie inside their concatenation.
inline requests branching_graph(std::size_t count, chance& luck) {
  requests buffers{{0, 1, 4096, 64}};
  std::int64_t step = 1;
  for (std::size_t input = 0; buffers.size() < count; input = buffers.size() - 1, ++step) {
    std::vector<std::size_t> results(2 + luck.below(3));
    for (std::size_t& last : results) {
      last = input;
      for (std::size_t layers = 1 + luck.below(3); layers > 0; --layers, ++step) {
        buffers[last].end = step + 1;
        last = buffers.size();
        buffers.push_back({step, step + 1, 256 * (1 + luck.below(16)), 64});
      }
    }
    std::size_t bytes = 0;
    for (const std::size_t part : results) {
      buffers[part].end = step + 1;
      buffers[part].inside = inside{buffers.size(), std::exchange(bytes, bytes + buffers[part].bytes)};
    }
    buffers.push_back({step, step + 1, bytes, 64});
  }
  return buffers;
}

}  // namespace haft::test
