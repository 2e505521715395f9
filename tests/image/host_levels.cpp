// The host's kernels against exact arithmetic, at every vector level that the processor has.
#include "trial.hpp"

namespace haft::test::imaging {
namespace {

/// Rows that take several strips, pixels that read more than the buffers hold, and work enough for several tasks.
std::string check_extremes(const runner& run) {
  constexpr std::array<std::array<std::int64_t, 4>, 7> sizes{{{3001, 3, 4099, 2},
                                                              {9000, 3, 700, 2},
                                                              {9000, 2, 1, 1},
                                                              {3, 4500, 2, 1},
                                                              {2500, 4, 3, 3},
                                                              {1, 1, 37, 5},
                                                              {41, 29, 390, 260}}};
  std::mt19937 random(1);
  for (const auto& size : sizes) {
    for (int filter = 0; filter <= static_cast<int>(image::filter::bicubic); ++filter) {
      const char* const format = std::array{"nv12", "bgr", "p010", "i420"}.at(random() % 4);
      const std::string fault = check_trial(plain_trial(random, format, size, static_cast<image::filter>(filter)), run);
      if (!fault.empty()) return fault;
    }
  }
  return {};
}

}  // namespace

std::string check_host_levels() {
  for (int level = 0; level <= static_cast<int>(detail::engine::best_vector_level()); ++level) {
    const runner run = on_devices<host, host>{
        {}, {}, detail::imaging::resample_kernels_at(static_cast<detail::engine::vector_level>(level))};
    const std::string fault = check_random_trials(run, 300, 70, static_cast<unsigned>(level)) + check_extremes(run);
    if (!fault.empty()) return detail::join("level ", level, ": ", fault);
  }
  return {};
}

}  // namespace haft::test::imaging
