// Times two things in turn, so that whatever else the machine is doing falls on both alike.
#pragma once

#include <algorithm>
#include <cstdint>
#include <ctime>
#include <vector>

namespace haft::bench {

inline double seconds_on(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) * 1e-9);
}

/// Seconds for one call, from a millisecond of calls or more. Two calls before those warm the caches. Work on
/// several threads needs the wall clock.
template <class Work>
double seconds_for(const Work& work, clockid_t clock = CLOCK_THREAD_CPUTIME_ID) {
  const double cold = seconds_on(clock);
  work();
  if (seconds_on(clock) - cold < 0.02) work();
  for (int calls = 1;; calls *= 2) {
    const double start = seconds_on(clock);
    for (int call = 0; call < calls; ++call) work();
    if (const double spent = seconds_on(clock) - start; spent >= 1e-3) return spent / calls;
  }
}

/// Hides a value from the optimiser. With g++ 12, `benchmark::DoNotOptimize` on a variable can lose its value.
inline std::int64_t at_run_time(std::int64_t value) {
  const volatile std::int64_t hidden = value;
  return hidden;
}

inline double median(std::vector<double> values) {
  const auto middle = values.begin() + (std::ssize(values) / 2);
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

}  // namespace haft::bench
