// Plans the instances in the given folders, variants of them and generated ones, and validates every plan.
//
//   plan_bench [FOLDER or FILE]... [Google Benchmark's options]
#include <haft/memory/plan.hpp>
#include <haft/memory/validate_plan.hpp>

#include "baselines.hpp"
#include "generators.hpp"
#include "heap_meter.hpp"
#include "instance_file.hpp"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace {

using namespace haft;
using namespace haft::bench;
using namespace haft::test;
namespace fs = std::filesystem;

using planner = std::function<result<arena_plan>(const requests&)>;

struct score {
  double ratio = 0;  ///< The arena over the lower bound, or 0 if there was no plan.
  double milliseconds = 0;
  double megabytes = 0;
};

std::map<std::string, std::map<std::string, score>> scores;  // by group and instance
bool found_fault = false;

score measure(benchmark::State& state, const requests& buffers, const planner& plan_with) {
  result<arena_plan> plan = arena_plan{};
  restart_heap_meter();
  const std::clock_t start = std::clock();
  for ([[maybe_unused]] const auto iteration : state) plan = plan_with(buffers);
  const double seconds = static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC;
  score found{0, 1e3 * seconds / static_cast<double>(state.iterations()), static_cast<double>(peak_heap_bytes()) / 1e6};

  if (!plan) {
    state.SetLabel(plan.error().message());
  } else if (const result<void> valid = validate_plan(buffers, *plan); !valid) {
    state.SkipWithError(valid.error().message().c_str());
    found_fault = true;
  } else {
    // The baselines work out no bound.
    const std::size_t bound =
        plan->lower_bound != 0 ? plan->lower_bound : detail::planner::make_problem(buffers)->lower_bound;
    state.counters["arena"] = static_cast<double>(plan->arena_bytes);
    found.ratio = bound == 0 ? 1 : static_cast<double>(plan->arena_bytes) / static_cast<double>(bound);
  }
  state.counters["buffers"] = static_cast<double>(buffers.size());
  state.counters["ratio"] = found.ratio;
  state.counters["heap_MB"] = found.megabytes;
  return found;
}

/// `make` runs only if the benchmark does.
void add(const std::string& group, const std::string& name, const std::function<requests()>& make,
         const planner& plan_with) {
  const auto run = [=](benchmark::State& state) { scores[group][name] = measure(state, make(), plan_with); };
  benchmark::RegisterBenchmark((group + "/" + name).c_str(), run)->Unit(benchmark::kMillisecond)->MinTime(0.02);
}

planner within(std::size_t capacity) {
  return [=](const requests& buffers) { return plan_arena(buffers, {.capacity = capacity}); };
}

void add_with_baselines(const std::string& group, const std::string& name, const std::function<requests()>& make) {
  add(group + "/haft", name, make, within(SIZE_MAX));
  add(group + "/largest_first", name, make, [](const requests& buffers) { return largest_first(buffers); });
  add(group + "/whole_blobs", name, make, [](const requests& buffers) { return whole_blobs(buffers); });
}

/// Changes that keep a plan within the capacity possible, so that no result rests on one lucky order or size.
void add_variants(const std::string& group, const std::string& name, const requests& original, std::size_t capacity) {
  const auto vary = [&](const std::string& kind, std::size_t scale, auto change) {
    const auto make = [=] {
      chance luck(1);
      requests buffers = original;
      for (buffer_request& buffer : buffers) change(buffer, luck);
      luck.shuffle(buffers);
      return buffers;
    };
    add(group + "/" + kind, name, make, within(capacity > SIZE_MAX / scale ? SIZE_MAX : capacity * scale));
  };
  vary("shuffled", 1, [](buffer_request&, chance&) {});
  vary("reversed", 1, [](buffer_request& buffer, chance&) { buffer = reversed_in_time({buffer})[0]; });
  vary("tripled", 3, [](buffer_request& buffer, chance&) { buffer.bytes *= 3; });
  vary("thinned", 1, [](buffer_request& buffer, chance& luck) { buffer.bytes *= luck.one_in(20) ? 0U : 1U; });
  vary("shrunk", 1, [](buffer_request& buffer, chance& luck) { buffer.bytes -= luck.below(buffer.bytes / 50 + 1); });
  vary("aligned", 1, [](buffer_request& buffer, chance& luck) {
    buffer.bytes -= luck.below(std::min<std::size_t>(buffer.bytes + 1, 200));
    buffer.alignment = std::size_t{1} << luck.below(9);
  });
}

result<void> add_file(const fs::path& file) {
  const auto buffers = read_instance(file);
  HAFT_TRY(buffers);
  if (const auto task = detail::planner::make_problem(*buffers); !task) {
    return detail::fail(task.error().code(), file.c_str(), ": ", task.error().message().c_str());
  }
  const std::string name = (file.parent_path().filename() / file.stem()).string();
  const auto make = [copy = *buffers] { return copy; };
  const std::optional<std::size_t> capacity = capacity_in_name(file);
  if (std::any_of(buffers->begin(), buffers->end(), [](const buffer_request& one) { return one.inside.has_value(); })) {
    add("parts/" + file.parent_path().filename().string(), name, make, within(capacity.value_or(SIZE_MAX)));
    return {};
  }
  if (!capacity) {
    add("parts/same_size", name, [=] { return with_operators_in_place(make()); }, within(SIZE_MAX));
    add("parts/narrowing", name, [=] { return with_operators_in_place(make(), true); }, within(SIZE_MAX));
  }
  add_with_baselines(capacity ? "files/tight" : "files/default", name, make);
  if (capacity) add("files/capacity/haft", name, make, within(*capacity));
  add_variants(capacity ? "variants/capacity" : "variants/default", name, *buffers, capacity.value_or(SIZE_MAX));
  return {};
}

result<void> add_files(const fs::path& given) {
  if (fs::is_regular_file(given)) return add_file(given);
  std::vector<fs::path> files;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(given, ignored)) {
    if (entry.path().extension() == ".csv" || entry.path().extension() == ".CSV") files.push_back(entry.path());
  }
  if (files.empty()) return detail::fail(errc::invalid_argument, given.c_str(), ": is no file or folder of .csv files");
  std::sort(files.begin(), files.end());
  for (const fs::path& file : files) HAFT_TRY(add_file(file));
  return {};
}

template <class Shape, class... Sizes>
std::function<requests()> drawn(std::uint32_t seed, Shape shape, Sizes... sizes) {
  return [=] {
    chance luck(seed);  // NOLINT(misc-const-correctness): `shape` draws from it
    return shape(sizes..., luck);
  };
}

void add_generated() {
  const std::map<std::string, requests (*)(std::size_t, chance&)> shapes{
      {"inference", inference_graph},
      {"training", training_graph},
      {"all_alive", all_alive},
      {"staircase", staircase},
      {"random_intervals", random_intervals},
      {"long_and_short", long_and_short},
      {"aligned_inference",
       [](std::size_t n, chance& luck) { return with_mixed_alignments(inference_graph(n, luck), luck); }},
      {"aligned_training",
       [](std::size_t n, chance& luck) { return with_mixed_alignments(training_graph(n, luck), luck); }},
      {"aligned_all_alive",
       [](std::size_t n, chance& luck) { return with_mixed_alignments(all_alive(n, luck), luck); }}};
  for (const std::size_t count : {700U, 18'692U, 200'000U}) {
    for (const auto& [name, shape] : shapes) {
      add("scale/" + std::to_string(count), name, drawn(0, shape, count), within(SIZE_MAX));
    }
    add("parts/branches", std::to_string(count), drawn(0, branching_graph, count), within(SIZE_MAX));
  }
  constexpr std::size_t capacity = 1 << 20;
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    const std::string name = std::to_string(seed);
    add_with_baselines("graphs", "inference" + name, drawn(seed, inference_graph, 700U));
    add_with_baselines("graphs", "training" + name, drawn(seed, training_graph, 700U));
    add("perfect/cut_400", name, drawn(seed, cut_rectangle, 400U, capacity), within(capacity));
    add("perfect/cut_1000", name, drawn(seed, cut_rectangle, 1000U, capacity), within(capacity));
    add("perfect/bricks_400", name, drawn(seed, brickwork, 400U, capacity, 20U, true), within(capacity));
  }
}

void print_summary() {
  std::printf("\n%-30s %9s %11s %11s %10s %10s %8s\n", "group", "planned", "mean ratio", "worst ratio", "total ms",
              "worst ms", "heap MB");
  for (const auto& [group, instances] : scores) {
    score total;
    score worst;
    int planned = 0;
    for (const auto& [name, each] : instances) {
      planned += each.ratio > 0 ? 1 : 0;
      total = {total.ratio + each.ratio, total.milliseconds + each.milliseconds};
      worst = {std::max(worst.ratio, each.ratio), std::max(worst.milliseconds, each.milliseconds),
               std::max(worst.megabytes, each.megabytes)};
    }
    std::printf("%-30s %3d of %2zu %11.5f %11.5f %10.2f %10.2f %8.1f\n", group.c_str(), planned, instances.size(),
                total.ratio / std::max(planned, 1), worst.ratio, total.milliseconds, worst.milliseconds,
                worst.megabytes);
  }
}

}  // namespace

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  for (int i = 1; i < argc; ++i) {
    if (const result<void> added = add_files(argv[i]); !added) {
      std::fprintf(stderr, "%s\n", added.error().message().c_str());
      return 1;
    }
  }
  add_generated();
  benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  print_summary();
  return found_fault ? 1 : 0;
}
