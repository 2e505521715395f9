// The host's kernels against exact arithmetic, at every vector level that the processor has.
#include "trial.hpp"

namespace haft::test::imaging {
namespace {

/// One picture to planes of floats.
trial plain_trial(std::mt19937& random, const std::string& format, const std::array<std::int64_t, 4>& sizes,
                  image::filter with) {
  const auto [width, height, to_width, to_height] = sizes;
  return {.has_wide_samples = format == "p010",
          .pictures = {random_picture(random, format, width, height)},
          .crops = {{0, 0, width, height}},
          .options = {.filter = with},
          .scales = {1, 1, 1},
          .biases = {0, 0, 0},
          .layout = dense_nd<4>{1, 3, to_height, to_width},
          .size = 3 * to_height * to_width,
          .tasks = 3};
}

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
    const runner run = on_devices<host, host>{{}, {}, static_cast<detail::engine::vector_level>(level)};
    const std::string fault = check_random_trials(run, 400, 70, static_cast<unsigned>(level)) + check_extremes(run);
    if (!fault.empty()) return detail::join("level ", level, ": ", fault);
  }
  return {};
}

}  // namespace haft::test::imaging
