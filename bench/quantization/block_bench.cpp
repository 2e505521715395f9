// block_bench [Google Benchmark's flags]
//
// Block scales on one thread of the host. `ratio` is the time over that of a memcpy which reads and writes as many
// bytes.
#include "../block_formats.hpp"
#include "../copy/timing.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cmath>

namespace haft::bench {
namespace {

bool any_failed = false;

/// Whether the numbers are those that were quantized, to within what 4 bits hold.
bool came_back(const any_tensor& weights, const any_tensor& reals) {
  const any_tensor wide = allocate(weights.info()).value();
  copy(reals, wide).value();
  const auto given = map(weights, access::read).value();
  const auto found = map(wide, access::read).value();
  double noise = 0;
  double signal = 0;
  for (std::int64_t k = 0; k < weights.size(); k += 7) {
    const double value = static_cast<const float*>(given.data())[k];
    noise += std::pow(static_cast<const float*>(found.data())[k] - value, 2);
    signal += value * value;
  }
  return noise < 0.02 * signal;
}

void compare(benchmark::State& state, const block_format& format, dtype type, std::int64_t rows, bool quantizes) {
  constexpr std::int64_t columns = 4096;
  const std::int64_t count = rows * columns;
  const std::int64_t stored = quantized_matrix::bytes_needed(format, count);
  const quantized_matrix matrix(format, allocate(line_of(dtype::u8, stored)).value(), rows, columns);
  const any_tensor weights = random_weights(count);
  const any_tensor line = allocate(line_of(type, count)).value();
  const any_tensor reals = matrix.shaped(line);
  matrix.quantize(matrix.shaped(weights));
  matrix.dequantize(reals);
  if (!came_back(weights, line)) {
    any_failed = true;
    return state.SkipWithError("the result is wrong");
  }

  const auto bytes = static_cast<std::size_t>(stored + bytes_for(type, count)) / 2;
  const std::vector<char> from(bytes, 1);
  std::vector<char> to(bytes);
  std::vector<double> ratios;
  std::vector<double> baselines;
  for ([[maybe_unused]] const auto round : state) {
    baselines.push_back(seconds_for([&] {
      std::memcpy(to.data(), from.data(), bytes);
      benchmark::ClobberMemory();
    }));
    const double seconds = seconds_for([&] { quantizes ? matrix.quantize(reals) : matrix.dequantize(reals); });
    state.SetIterationTime(seconds);
    ratios.push_back(seconds / baselines.back());
  }
  state.counters["ratio"] = median(ratios);
  state.counters["memcpy GB/s"] = static_cast<double>(bytes) / median(baselines) / 1e9;
}

void add(const std::string& group, const block_format& format, dtype type, std::int64_t rows, bool quantizes) {
  const std::string name = detail::join(group, "/", rows, "x4096/", format.name, "/", name_of(type));
  benchmark::RegisterBenchmark(name.c_str(),
                               [=](benchmark::State& state) { compare(state, format, type, rows, quantizes); })
      ->Iterations(quantizes ? 3 : 11)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace
}  // namespace haft::bench

int main(int argc, char** argv) {
  using namespace haft::bench;
  // The smaller matrix fits in a large cache, and the other is a projection of a model with 8 billion weights.
  for (const std::int64_t rows : {14336, 1024}) {
    for (const block_format& format : block_formats()) {
      for (const haft::dtype type : {haft::dtype::f32, haft::dtype::f16}) add("dequantize", format, type, rows, false);
    }
  }
  for (const block_format& format : block_formats()) add("dynamic_quantize", format, haft::dtype::f16, 1024, true);
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
  return any_failed ? 1 : 0;
}
