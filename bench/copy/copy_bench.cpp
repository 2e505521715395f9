// Large copies, each timed in turn with a memcpy of as many bytes. A counter is the median of one contender's ratios.
#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <vector>

#include "peers.hpp"
#include "timing.hpp"
#include "workloads.hpp"

namespace haft::bench {
namespace {

struct contender {
  std::string name;
  copier copy;
};

using field = std::function<std::vector<contender>(const workload&)>;

std::string name_of(engine::vector_level level) {
#if defined(HAFT_DETAIL_X86_64)
  return std::array{"SSE2", "SSSE3", "AVX2", "AVX-512"}[static_cast<std::size_t>(level)];
#else
  return level == engine::vector_level::baseline ? "baseline" : "unknown";
#endif
}

/// The first contender gives the benchmark its time.
void compare(benchmark::State& state, const workload& work, const std::vector<contender>& contenders) {
  operands memory{work};
  for (const contender& one : contenders) {
    if (memory.gets_right(one.copy)) continue;
    state.SkipWithError((one.name + " gave a wrong result").c_str());
    return;
  }
  constexpr double patience = 0.25;  // a contender that is far behind gets few rounds
  std::vector<std::vector<double>> ratios(contenders.size());
  std::vector<double> spent(contenders.size());
  std::vector<double> baselines;
  for ([[maybe_unused]] const auto round : state) {
    baselines.push_back(seconds_for([&] {
      memory.run_memcpy();
      benchmark::ClobberMemory();
    }));
    for (std::size_t k = 0; k < contenders.size(); ++k) {
      if (k != 0 && spent[k] > patience) continue;
      const double seconds = seconds_for([&] { memory.run(contenders[k].copy); });
      if (k == 0) state.SetIterationTime(seconds);
      spent[k] += seconds;
      ratios[k].push_back(seconds / baselines.back());
    }
  }
  for (std::size_t k = 0; k < contenders.size(); ++k) state.counters["ratio " + contenders[k].name] = median(ratios[k]);
  state.counters["memcpy GB/s"] = static_cast<double>(work.equivalent_bytes()) / median(baselines) / 1e9;
}

std::vector<contender> haft_alone(const workload& work) {
  return {{"haft", work.with_haft(engine::best_vector_level())}};
}

void add(const std::string& group, const workload& work, int rounds, const field& contenders = haft_alone) {
  const auto run = [=](benchmark::State& state) { compare(state, work, contenders(work)); };
  benchmark::RegisterBenchmark((group + '/' + work.name).c_str(), run)
      ->Iterations(rounds)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

void add_all() {
  for (const permutation& headline : headline_permutations()) {
    add("headline", headline.to_workload(), 21, [headline](const workload& work) {
      std::vector<contender> all = haft_alone(work);
      for (int level = static_cast<int>(engine::best_vector_level()); level-- > 0;) {
        const auto lower = static_cast<engine::vector_level>(level);
        all.push_back({"haft at " + name_of(lower), work.with_haft(lower)});
      }
      for (const peer& other : peers()) {
        if (const copier copy = other.prepare(headline)) all.push_back({other.name, copy});
      }
      return all;
    });
  }
  for (const workload& work : preprocessing_workloads()) add("preprocessing", work, 21);
  for (const workload& work : conversion_workloads()) add("conversions", work, 11);
  for (const workload& work : awkward_workloads()) add("awkward", work, 11);
  const char* const chosen = std::getenv("HAFT_SWEEP_SEED");
  const std::uint64_t seed = chosen != nullptr ? std::strtoull(chosen, nullptr, 10) : 1;
  for (const workload& work : sweep_workloads(seed, 120)) add("sweep", work, 5);
}

}  // namespace
}  // namespace haft::bench

int main(int argc, char** argv) {
  haft::bench::add_all();
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::AddCustomContext("vector level", haft::bench::name_of(haft::detail::engine::best_vector_level()));
  benchmark::AddCustomContext("compiler version", __VERSION__);
  benchmark::RunSpecifiedBenchmarks();
}
