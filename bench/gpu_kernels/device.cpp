#include "device.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <map>
#include <numeric>
#include <random>

namespace kernel_bench {
namespace {

bool any_failed = false;

const char* wanted_name() {
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  return name != nullptr ? name : "";
}

}  // namespace

double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

std::size_t place::at(position index) const {
  return static_cast<std::size_t>(std::inner_product(index.begin(), index.end(), strides.begin(), origin));
}

std::size_t place::count() const {
  return static_cast<std::size_t>(std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies{}));
}

device::device(const api_entry& entry)
    : on(entry.open(wanted_name())),
      tensor_bytes(std::size_t{on->is_gpu() ? 256U : 16U} << 20),
      buffer_bytes(on->make_buffers(tensor_bytes * 5 + (std::size_t{256} << 20))) {
  std::vector<std::uint32_t> words(std::size_t{1} << 22);
  for (std::size_t done = 0; done < buffer_bytes; done += words.size() * 4) {
    for (std::size_t i = 0; i < words.size(); ++i) words[i] = word_at(done / 4 + i);
    on->write_source(done, std::as_bytes(std::span{words}).first(std::min(words.size() * 4, buffer_bytes - done)));
  }
  warm_up(2);
}

void device::warm_up(double least_seconds) const {
  for (double spent = 0; spent < 2;) {
    const double each = seconds_for([this] { on->copy_bytes(tensor_bytes); }, 50);
    fastest_copy = std::min(fastest_copy, each);
    spent += 50 * each;
    if (spent >= least_seconds && each <= 1.02 * fastest_copy) return;
  }
}

haft::any_tensor device::tensor_in(end buffer, haft::dtype type, const place& where) const {
  return on->tensor_in(buffer, haft::tensor_info::make(type, where.extents).value().with_strides(where.strides).value(),
                       where.origin);
}

double device::seconds_for(const action& work, int calls) const {
  const auto start = std::chrono::steady_clock::now();
  for (int call = 0; call < calls; ++call) work();
  on->finish();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / calls;
}

timing device::compare(benchmark::State& state, const action& own, const action& baseline, int calls) const {
  if (on->is_gpu()) warm_up(0.15);
  std::vector<double> own_times;
  std::vector<double> baseline_times;
  for ([[maybe_unused]] const auto turn : state) {
    baseline_times.push_back(seconds_for(baseline, calls));
    own_times.push_back(seconds_for(own, calls));
    state.SetIterationTime(own_times.back());
  }
  return {median(own_times), median(baseline_times)};
}

bool device::verify(benchmark::State& state, const action& work, const expectation& right) const {
  static std::vector<std::byte> found;
  const std::size_t bytes = static_cast<std::size_t>(right.where.size) * size_of(right.type);
  found.resize(std::max(found.size(), bytes));
  on->copy_bytes(bytes);
  on->finish();
  work();
  on->finish();
  on->read_destination(std::span{found}.first(bytes));

  const std::vector<std::int64_t>& extents = right.where.extents;
  std::vector<std::int64_t> index(extents.size());
  std::minstd_rand random;
  for (int sample = 0; sample < 200'000; ++sample) {
    for (std::size_t axis = 0; axis < index.size() && sample != 0; ++axis) {
      index[axis] = sample == 1 ? extents[axis] - 1 : static_cast<std::int64_t>(random()) % extents[axis];
    }
    if (!right.accepts(index, &found[right.where.at(index) * size_of(right.type)])) {
      fail_row(state, "the result is wrong");
      return false;
    }
  }
  return true;
}

std::optional<double> device::measure(benchmark::State& state, const action& work, const expectation& right,
                                      std::size_t bytes) const {
  if (!verify(state, work, right)) return std::nullopt;
  const timing took = compare(state, work, [&] { on->copy_bytes(bytes / 128 * 64); }, on->is_gpu() ? 10 : 1);
  state.counters["GB/s"] = static_cast<double>(bytes) / took.own * 1e-9;
  state.counters["baseline_GB/s"] = static_cast<double>(bytes) / took.baseline * 1e-9;
  state.counters["share"] = took.baseline / took.own;
  return took.own / took.baseline;
}

haft::result<const device*> device_of(const api_entry& entry) {
  static std::map<std::string, haft::result<std::unique_ptr<device>>> opened;
  if (!opened.contains(entry.name)) {
    try {
      opened.emplace(entry.name, std::make_unique<device>(entry));
    } catch (const std::exception& failure) {
      opened.emplace(entry.name, haft::error(haft::errc::no_device, failure.what()));
    }
  }
  const auto& found = opened.at(entry.name);
  if (!found) return found.error();
  return found->get();
}

void fail_row(benchmark::State& state, const std::string& reason) {
  any_failed = true;
  state.SkipWithError(reason.c_str());
}

bool has_any_row_failed() { return any_failed; }

void add_row(const api_entry& entry, const std::string& name, int iterations,
             std::function<void(benchmark::State&, const device&)> run) {
  const auto on_device = [&entry, run = std::move(run)](benchmark::State& state) {
    const auto found = device_of(entry);
    if (!found) return state.SkipWithError(found.error().message().c_str());
    state.SetLabel((*found)->on->device_name());
    run(state, **found);
  };
  benchmark::RegisterBenchmark((entry.name + "/" + name).c_str(), on_device)
      ->UseManualTime()
      ->Iterations(iterations)
      ->Unit(benchmark::kMicrosecond);
}

}  // namespace kernel_bench
