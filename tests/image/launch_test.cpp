// How the images of a batch are put into launches, on a driver that only records them.
#include "support/test.hpp"

#include <haft/detail/gpu_kernels/resample_launch.hpp>

namespace haft::test::launch_test {
namespace {

namespace core = detail::gpu;
using images = std::vector<std::size_t>;

struct recorder final : core::kernel_driver {
  images launched;  ///< How many each launch had.
  int tables = 0;

  result<core::kernel_limits> limits() override { return core::kernel_limits{}; }
  result<std::unique_ptr<core::kernel_program>> build(const core::kernel_variant& /*variant*/,
                                                      const core::kernel_limits& /*limits*/) override {
    return std::make_unique<core::kernel_program>();
  }
  result<void> launch(const core::kernel_program& /*program*/, const core::kernel_plan& plan,
                      const core::kernel_buffers& buffers) override {
    CHECK(buffers.more_sources.size() < plan.variant.sources);
    launched.push_back(plan.block.job.loops[2].extent);
    return {};
  }
  result<core::constant_buffer> make_constants(std::span<const std::byte> /*contents*/) override {
    ++tables;
    return std::make_shared<const core::buffer_id>();
  }
};

/// Runs a batch twice. Each image is 8x8 floats from a picture of 64 bytes, whose components are in the given buffers.
result<images> launches_for(const std::vector<std::array<int, 3>>& buffers, const core::kernel_limits& limits) {
  detail::imaging::source_picture picture{};
  picture.facts.components.fill({8, 8, 8, 1});
  const detail::axes<4> layout{{std::ssize(buffers), 1, 8, 8}, {64, 64, 8, 1}};
  const std::vector jobs(buffers.size(),
                         detail::imaging::plan_job(picture.facts, {}, {}, std::span(layout.extents).last<3>()).value());
  const detail::imaging::resample_call call{
      {&picture, 1}, jobs, {}, {element_conversion::move_of(dtype::f32), {}, {}}, {}};
  std::vector<core::picture_operand> sources(buffers.size());
  for (std::size_t i = 0; i < 3 * buffers.size(); ++i) {
    sources[i / 3].at(i % 3) = {static_cast<core::buffer_id>(buffers[i / 3].at(i % 3)), 64, {0, 1, 8}, {0, 64}};
  }

  recorder driver;
  core::kernel_cache cache(driver, limits);
  for (const bool is_again : {false, true}) {
    const int tables = driver.tables;
    core::resample_launch launch;
    HAFT_TRY(
        launch.prepare(cache, call, sources, {{0, layout.view(), 4}, core::buffer_id{999}, 256 * buffers.size(), 16}));
    driver.launched.clear();
    HAFT_TRY(launch.enqueue());
    if (is_again || buffers.size() == 1) CHECK(driver.tables == tables);
  }
  return driver.launched;
}

TEST_CASE("a batch is one launch for as many buffers as a launch can read") {
  std::vector<std::array<int, 3>> apart;
  apart.reserve(32);
  for (int k = 0; k < 32; ++k) apart.push_back({(2 * k) + 1, (2 * k) + 2, (2 * k) + 2});
  CHECK(launches_for(apart, {.read_buffers = 65}).value() == images{32});
  CHECK(launches_for(apart, {.read_buffers = 41}).value() == images{20, 12});
  CHECK(launches_for(std::vector(64, apart[0]), {}).value() == images{64});
  CHECK(launches_for({{1, 2, 3}}, {}).value() == images{1});
  CHECK(launches_for({{1, 1, 1}, {2, 2, 2}, {1, 2, 3}, {1, 2, 3}}, {}).value() == images{2, 1, 1});
}

TEST_CASE("a batch is split where a binding is too short for it") {
  const std::vector<std::array<int, 3>> five(5, {1, 1, 1});
  CHECK(launches_for(five, {.largest_range = 600}).value() == images{2, 2, 1});
  CHECK(fails(launches_for(five, {.largest_range = 200}), errc::unsupported));
}

}  // namespace
}  // namespace haft::test::launch_test
