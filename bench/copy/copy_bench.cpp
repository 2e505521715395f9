// Large copies, each timed in turn with a memcpy of as many bytes. A counter is the median of one contender's ratios.
#include <benchmark/benchmark.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <thread>
#include <vector>

#include "../thread_pool.hpp"
#include "peers.hpp"
#include "timing.hpp"
#include "workloads.hpp"

namespace haft::bench {
namespace {

struct contender {
  std::string name;
  copier copy;
};

/// Those below this processor's best, from the top down.
std::vector<engine::vector_level> lower_levels() {
  std::vector<engine::vector_level> all(static_cast<std::size_t>(engine::best_vector_level()));
  for (std::size_t k = 0; k < all.size(); ++k) all[k] = static_cast<engine::vector_level>(all.size() - 1 - k);
  return all;
}

std::string name_of(engine::vector_level level) {
#if defined(HAFT_DETAIL_X86_64)
  return std::array{"SSE2", "SSSE3", "AVX2", "AVX-512"}[static_cast<std::size_t>(level)];
#else
  return level == engine::vector_level::baseline ? "baseline" : "unknown";
#endif
}

/// Times the contenders, each of which has as many threads as `threads`, in turn with a `memcpy` that has too.
class race {
 public:
  race(std::vector<contender> contenders, const executor& threads)
      : contenders_(std::move(contenders)),
        threads_(threads),
        ratios_(contenders_.size()),
        spent_(contenders_.size()) {}

  /// Gives the name of a contender whose result is wrong, or nothing.
  std::string check(operands& memory) const {
    for (const contender& one : contenders_) {
      if (!memory.gets_right(one.copy)) return one.name;
    }
    return {};
  }

  /// Gives the first contender's seconds.
  double run_round(operands& memory) {
    constexpr double patience = 0.25;  // a contender that is far behind gets few rounds
    const clockid_t clock = threads_.threads() > 1 ? CLOCK_MONOTONIC : CLOCK_THREAD_CPUTIME_ID;
    const auto plain = [&] {
      memory.run_memcpy(threads_);
      benchmark::ClobberMemory();
    };
    baselines_.push_back(seconds_for(plain, clock));
    for (std::size_t k = 0; k < contenders_.size(); ++k) {
      if (spent_[k] > std::max(patience, 2 * spent_[0])) continue;
      const double seconds = seconds_for([&] { memory.run(contenders_[k].copy); }, clock);
      spent_[k] += seconds;
      ratios_[k].push_back(seconds / baselines_.back());
    }
    return ratios_[0].back() * baselines_.back();
  }

  void report(benchmark::State& state, std::size_t bytes) const {
    for (std::size_t k = 0; k < contenders_.size(); ++k)
      state.counters["ratio " + contenders_[k].name] = median(ratios_[k]);
    state.counters[threads_.threads() > 1 ? "memcpy on all threads GB/s" : "memcpy GB/s"] =
        static_cast<double>(bytes) / median(baselines_) / 1e9;
  }

 private:
  std::vector<contender> contenders_;
  executor threads_;
  std::vector<std::vector<double>> ratios_;
  std::vector<double> spent_;
  std::vector<double> baselines_;
};

using field = std::function<std::vector<race>(const workload&)>;

/// The first contender of the first race gives the benchmark its time.
void compare(benchmark::State& state, const workload& work, std::vector<race> races) {
  operands memory{work};
  for (const race& one : races) {
    if (const std::string wrong = one.check(memory); !wrong.empty()) {
      state.SkipWithError((wrong + " gave a wrong result").c_str());
      return;
    }
  }
  for ([[maybe_unused]] const auto round : state) {
    state.SetIterationTime(races[0].run_round(memory));
    for (race& other : std::span(races).subspan(1)) other.run_round(memory);
  }
  for (const race& one : races) one.report(state, work.equivalent_bytes());
}

void run_in_turn(std::size_t count, executor::task task) {
  for (std::size_t k = 0; k < count; ++k) task(k);
}

/// The second shows on one core what it costs to split a copy.
std::vector<contender> haft_whole_and_split(const workload& work) {
  return {{"haft", work.with_haft(engine::best_vector_level(), {})},
          {"haft in 16 tasks", work.with_haft(engine::best_vector_level(), {16, run_in_turn})}};
}

std::vector<race> haft_alone(const workload& work) {
  std::vector<contender> all = haft_whole_and_split(work);
  if (const auto lower = lower_levels(); !lower.empty())
    all.push_back({"haft at " + name_of(lower[0]), work.with_haft(lower[0], {})});
  return {race(all, {})};
}

std::vector<race> haft_on_all_threads_too(const workload& work) {
  static const thread_pool pool(std::thread::hardware_concurrency());
  const executor threads{pool.size(), pool};
  return {race(haft_whole_and_split(work), {}),
          race({{"haft on all threads", work.with_haft(engine::best_vector_level(), threads)}}, threads)};
}

field against_peers(const permutation& wanted) {
  return [wanted](const workload& work) -> std::vector<race> {
    std::vector<contender> all = haft_whole_and_split(work);
    for (const engine::vector_level lower : lower_levels())
      all.push_back({"haft at " + name_of(lower), work.with_haft(lower, {})});
    for (const peer& other : peers()) {
      if (const copier copy = other.prepare(wanted)) all.push_back({other.name, copy});
    }
    return {race(all, {})};
  };
}

void add(const std::string& group, const workload& work, int rounds, const field& contenders = haft_alone) {
  const auto run = [=](benchmark::State& state) { compare(state, work, contenders(work)); };
  benchmark::RegisterBenchmark((group + '/' + work.name).c_str(), run)
      ->Iterations(rounds)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

void add_all() {
  for (const permutation& one : headline_permutations()) add("headline", one.to_workload(), 21, against_peers(one));
  for (const permutation& one : normalising_permutations())
    add("normalising", one.to_workload(), 41, against_peers(one));
  for (const workload& work : transposition_workloads()) add("transpositions", work, 3, haft_on_all_threads_too);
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
