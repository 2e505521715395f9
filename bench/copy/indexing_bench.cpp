// Indexing through a mapping against a raw pointer.
//
// The two inner loops are the same five instructions, so where they lie decides the ratio: one that straddles a block
// of 32 bytes is slower. This file is therefore compiled with every loop on a cache line.
#include <benchmark/benchmark.h>
#include <haft/haft.hpp>

#include <cstdint>
#include <numeric>
#include <vector>

#include "timing.hpp"

namespace haft::bench {
namespace {

constexpr int rounds = 31;

[[gnu::noinline]] std::uint32_t sum_raw(const std::uint32_t* data, std::int64_t planes, std::int64_t rows,
                                        std::int64_t columns) {
  std::uint32_t sum = 0;
  for (std::int64_t c = 0; c < planes; ++c) {
    for (std::int64_t y = 0; y < rows; ++y) {
      for (std::int64_t x = 0; x < columns; ++x) sum = (sum * 3) + data[(((c * rows) + y) * columns) + x];
    }
  }
  return sum;
}

[[gnu::noinline]] std::uint32_t sum_mapped(const mapping<const std::uint32_t, dense_nd<3>>& mapped) {
  std::uint32_t sum = 0;
  for (std::int64_t c = 0; c < mapped.extent(0); ++c) {
    for (std::int64_t y = 0; y < mapped.extent(1); ++y) {
      for (std::int64_t x = 0; x < mapped.extent(2); ++x) sum = (sum * 3) + mapped(c, y, x);
    }
  }
  return sum;
}

void indexing(benchmark::State& state) {
  const std::int64_t planes = at_run_time(3);
  const std::int64_t side = at_run_time(128);
  const auto values = allocate<std::uint32_t>(dense_nd<3>{planes, side, side}).value();
  {
    const auto written = map(values, access::write).value();
    std::iota(written.data(), written.data() + values.size(), 1U);
  }
  const auto mapped = map(values, access::read).value();
  const auto raw = [&] { return sum_raw(mapped.data(), planes, side, side); };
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

const bool added = [] {
  benchmark::RegisterBenchmark("indexing/u32 3x128x128, summed", indexing)->Iterations(rounds)->UseManualTime();
  return true;
}();

}  // namespace
}  // namespace haft::bench
