// What a call costs: small copies in nanoseconds, and indexing through a mapping against a raw pointer.
#include <benchmark/benchmark.h>
#include <haft/haft.hpp>

#include <algorithm>
#include <array>
#include <numeric>
#include <string>
#include <vector>

#include "timing.hpp"

namespace haft::bench {
namespace {

constexpr int rounds = 31;

/// The extents and the order are known only at run time.
template <class T>
void small_permute(benchmark::State& state, std::array<std::int64_t, 3> order) {
  std::int64_t side = 8;
  benchmark::DoNotOptimize(side);
  std::vector<T> source(512);
  std::vector<T> destination(512);
  for (std::size_t k = 0; k < source.size(); ++k) source[k] = static_cast<T>(k % 251);
  const auto from = permute(borrow(source, dense_nd<3>{side, side, side}).value(), order).value();
  const auto to = borrow(destination, dense_nd<3>{side, side, side}).value();
  const auto plan = plan_copy(from, to).value();
  const auto unplanned = [&] { copy(from, to).value(); };
  const auto planned = [&] { plan.run(from, to).value(); };
  const auto gets_right = [&](const auto& run) {
    std::fill(destination.begin(), destination.end(), T{255});
    run();
    bool right = true;
    for (int k = 0; k < 512; ++k) right = right && to(k / 64, k / 8 % 8, k % 8) == from(k / 64, k / 8 % 8, k % 8);
    return right;
  };
  if (!gets_right(unplanned) || !gets_right(planned)) {
    state.SkipWithError("haft gave a wrong result");
    return;
  }
  std::vector<double> each;
  std::vector<double> each_planned;
  for ([[maybe_unused]] const auto round : state) {
    each.push_back(seconds_for(unplanned));
    each_planned.push_back(seconds_for(planned));
    state.SetIterationTime(each.back());
  }
  state.counters["ns copy"] = median(each) * 1e9;
  state.counters["ns planned"] = median(each_planned) * 1e9;
}

// Both loops start on a cache line, so that where the linker puts them does not decide the ratio.
[[gnu::noinline, gnu::aligned(64)]] std::uint32_t sum_raw(const std::uint32_t* data, std::int64_t planes,
                                                          std::int64_t rows, std::int64_t columns) {
  std::uint32_t sum = 0;
  for (std::int64_t c = 0; c < planes; ++c) {
    for (std::int64_t y = 0; y < rows; ++y) {
      for (std::int64_t x = 0; x < columns; ++x) sum = (sum * 3) + data[(((c * rows) + y) * columns) + x];
    }
  }
  return sum;
}

[[gnu::noinline, gnu::aligned(64)]] std::uint32_t sum_mapped(const mapping<const std::uint32_t, dense_nd<3>>& mapped) {
  std::uint32_t sum = 0;
  for (std::int64_t c = 0; c < mapped.extent(0); ++c) {
    for (std::int64_t y = 0; y < mapped.extent(1); ++y) {
      for (std::int64_t x = 0; x < mapped.extent(2); ++x) sum = (sum * 3) + mapped(c, y, x);
    }
  }
  return sum;
}

void indexing(benchmark::State& state) {
  std::int64_t side = 128;
  benchmark::DoNotOptimize(side);
  const auto values = allocate<std::uint32_t>(dense_nd<3>{3, side, side}).value();
  {
    const auto written = map(values, access::write).value();
    std::iota(written.data(), written.data() + values.size(), 1U);
  }
  const auto mapped = map(values, access::read).value();
  const auto raw = [&] { return sum_raw(mapped.data(), 3, side, side); };
  if (raw() != sum_mapped(mapped)) {
    state.SkipWithError("haft gave a wrong result");
    return;
  }
  std::vector<double> ratios;
  for ([[maybe_unused]] const auto round : state) {
    const double baseline = seconds_for([&] { benchmark::DoNotOptimize(raw()); });
    const double seconds = seconds_for([&] { benchmark::DoNotOptimize(sum_mapped(mapped)); });
    ratios.push_back(seconds / baseline);
    state.SetIterationTime(seconds);
  }
  state.counters["ratio haft"] = median(ratios);
}

template <class T>
void add_permutes(const std::string& type) {
  std::array<std::int64_t, 3> order{0, 1, 2};
  while (std::next_permutation(order.begin(), order.end())) {
    const std::string name = detail::join("small/", type, " 8x8x8, axes ", std::span<const std::int64_t>{order});
    benchmark::RegisterBenchmark(name.c_str(), small_permute<T>, order)->Iterations(rounds)->UseManualTime();
  }
}

const bool added = [] {
  add_permutes<float>("f32");
  add_permutes<std::uint8_t>("u8");
  benchmark::RegisterBenchmark("indexing/u32 3x128x128, summed", indexing)->Iterations(rounds)->UseManualTime();
  return true;
}();

}  // namespace
}  // namespace haft::bench
