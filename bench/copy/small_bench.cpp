// What a call costs: small copies in nanoseconds.
#include <benchmark/benchmark.h>
#include <haft/haft.hpp>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "timing.hpp"

namespace haft::bench {
namespace {

constexpr int rounds = 31;

/// The extents and the order are known only at run time.
template <class T>
void small_permute(benchmark::State& state, std::array<std::int64_t, 3> order) {
  const std::int64_t side = at_run_time(8);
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
  add_permutes<std::uint16_t>("u16");
  add_permutes<double>("f64");
  return true;
}();

}  // namespace
}  // namespace haft::bench
