#include <haft/memory/plan.hpp>
#include <haft/memory/validate_plan.hpp>

#include "oracle.hpp"
#include "support/test.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

namespace plan_test {
namespace {

using namespace haft;
using namespace haft::test;
namespace planner = haft::detail::planner;

/// Plans, and requires that the plan is valid and within the capacity.
arena_plan valid_plan(const requests& buffers, const plan_options& options = {}) {
  auto plan = plan_arena(buffers, options);
  REQUIRE(succeeds(plan));
  REQUIRE(succeeds(validate_plan(buffers, *plan)));
  REQUIRE(plan->arena_bytes <= options.capacity);
  return *plan;
}

}  // namespace

TEST_CASE("buffers share memory just when their lifetimes do not meet") {
  const arena_plan plan = valid_plan({{.begin = 0, .end = 2, .bytes = 1024},
                                      {.begin = 1, .end = 3, .bytes = 1024},
                                      {.begin = 2, .end = 4, .bytes = 1024, .alignment = 64}});
  CHECK(plan.arena_bytes == 2048);
  CHECK(plan.lower_bound == 2048);
  CHECK(plan.alignment == 64);
  CHECK(plan.offsets[0] == plan.offsets[2]);
}

TEST_CASE("no buffers, and buffers of no bytes, take no memory") {
  CHECK(valid_plan({}, {.capacity = 0}) == arena_plan{0, 0, 1, {}});
  CHECK(valid_plan({{0, 1, 0, 32}}, {.capacity = 0}) == arena_plan{0, 0, 32, {0}});
  CHECK(valid_plan({{0, 9, 0, 4096}, {1, 2, 5, 1}, {1, 2, 0, 1}}) == arena_plan{5, 5, 4096, {0, 0, 0}});
}

TEST_CASE("steps may be any 64-bit integers") {
  const arena_plan plan = valid_plan(
      {{INT64_MIN, INT64_MAX, 1, 1}, {INT64_MIN, -1, 10, 1}, {-1, 1, 20, 1}, {INT64_MAX - 1, INT64_MAX, 15, 1}});
  CHECK(plan.arena_bytes == 21);
  CHECK(plan.lower_bound == 21);
}

TEST_CASE("the arena ends with its highest buffer, not with that buffer's padding") {
  const arena_plan plan = valid_plan({{0, 1, 65, 64}, {0, 1, 10, 64}, {0, 1, 60, 64}});
  CHECK(plan.lower_bound == 135);
  CHECK(plan.arena_bytes == 64 + 64 + 65);
}

TEST_CASE("a small buffer goes in the padding between aligned ones") {
  CHECK(valid_plan({{0, 1, 40, 64}, {0, 1, 64, 64}, {0, 1, 24, 8}, {0, 1, 64, 64}}).arena_bytes == 192);
}

TEST_CASE("sizes that are multiples of their alignments need no padding when all are alive together") {
  chance luck(0);
  requests buffers = with_mixed_alignments(all_alive(300, luck), luck);
  for (buffer_request& buffer : buffers) buffer.bytes = buffer.alignment * (1 + buffer.bytes / buffer.alignment);
  CHECK(valid_plan(buffers).arena_bytes == peak_bytes(buffers));
}

TEST_CASE("a malformed request is an error that names the buffer") {
  const buffer_request fine{0, 1, 8, 8};
  CHECK(fails(plan_arena(requests{fine, {5, 5, 8, 1}}), errc::invalid_argument, {"buffer 1 ", "[5, 5)"}));
  CHECK(fails(plan_arena(requests{{7, 3, 0, 1}, fine}), errc::invalid_argument, {"buffer 0 ", "[7, 3)"}));
  CHECK(fails(plan_arena(requests{fine, fine, {0, 1, 8, 48}}), errc::invalid_argument, {"buffer 2 ", "48"}));
  CHECK(fails(plan_arena(requests{{0, 1, 8, 0}}), errc::invalid_argument, {"buffer 0 ", "alignment 0"}));
}

TEST_CASE("sizes overflow only if the arena would") {
  constexpr std::size_t half = SIZE_MAX / 2 + 1;
  CHECK(valid_plan({{0, 1, half, half}, {1, 2, half, 1}, {2, 3, SIZE_MAX - 1, 1}}).arena_bytes == SIZE_MAX - 1);
  CHECK(fails(plan_arena(requests{{0, 2, half, 1}, {5, 6, 1, 1}, {1, 3, half, 1}}), errc::overflow, {"buffer 2 "}));
  CHECK(fails(plan_arena(requests{{0, 1, 1, 64}, {1, 2, SIZE_MAX - 9, 64}}), errc::overflow, {"buffer 1 "}));
  // The sizes add up to little, but the third multiple of this alignment is out of reach.
  const requests sparse{{0, 1, 3, half}, {0, 1, 2, half}, {0, 1, 1, half}, {1, 2, 1, 1}};
  CHECK(fails(plan_arena(sparse), errc::overflow, {"buffer 2 "}));
}

TEST_CASE("a capacity below the bound is refused with both numbers") {
  const requests buffers{{0, 2, 100, 64}, {1, 3, 100, 64}};
  CHECK(fails(plan_arena(buffers, {.capacity = 199}), errc::does_not_fit, {"199", "200"}));
  CHECK(fails(plan_arena(buffers, {.capacity = 227}), errc::does_not_fit, {"227", "200", "228"}));
  CHECK(valid_plan(buffers, {.capacity = 228}).arena_bytes == 228);
}

TEST_CASE("small problems fit their smallest arena, mostly unasked, and provably nothing smaller") {
  int beyond_bound = 0;
  int missed_by_default = 0;
  for (std::uint32_t seed = 0; seed < 1200; ++seed) {
    CAPTURE(seed);
    const requests buffers = small_problem(seed);
    const std::size_t smallest = smallest_arena(buffers);
    const arena_plan plan = valid_plan(buffers, {.capacity = smallest});
    REQUIRE(plan.arena_bytes == smallest);
    REQUIRE(plan.lower_bound == peak_bytes(buffers));
    const auto tighter = plan_arena(buffers, {.capacity = smallest - 1});
    REQUIRE(fails(tighter, errc::does_not_fit, {std::to_string(smallest - 1), std::to_string(plan.lower_bound)}));
    beyond_bound += smallest > plan.lower_bound ? 1 : 0;
    missed_by_default += valid_plan(buffers).arena_bytes > smallest ? 1 : 0;
  }
  CHECK(beyond_bound > 300);
  CHECK(missed_by_default <= 6);
}

TEST_CASE("the search alone agrees with brute force at each capacity, even when it is paused often") {
  int proofs = 0;
  for (std::uint32_t seed = 2000; seed < 3200; ++seed) {
    const requests buffers = small_problem(seed);
    const std::size_t smallest = smallest_arena(buffers);
    const planner::problem task = planner::make_problem(buffers).value();
    planner::dice luck;
    for (std::size_t capacity = task.padded_bound; capacity <= smallest + 1; ++capacity) {
      CAPTURE(seed, capacity, smallest);
      planner::search search(task, capacity, luck);
      planner::outcome verdict = planner::outcome::undecided;
      while (verdict == planner::outcome::undecided) verdict = search.run(search.steps() + 100);
      REQUIRE((verdict == planner::outcome::found) == (capacity >= smallest));
      proofs += capacity < smallest ? 1 : 0;
    }
  }
  CHECK(proofs > 300);
}

TEST_CASE("one step that cannot fit is found amid many that can") {
  chance luck(0);
  requests buffers = brickwork(200, 100, 6, true, luck);
  const auto last = std::max_element(buffers.begin(), buffers.end(), [](auto a, auto b) { return a.end < b.end; });
  const std::int64_t step = last->end;
  ++last->end;  // ties the new step to the others
  // Within 128 bytes, there are only four multiples of 32.
  buffers.insert(buffers.end(), 5, {step, step + 1, 1, 32});
  REQUIRE(peak_bytes(buffers) <= 128);
  CHECK(fails(plan_arena(buffers, {.capacity = 128, .budget = 50'000'000}), errc::does_not_fit, {"128", "search"}));
}

TEST_CASE("perfect packings are found again") {
  for (std::uint32_t seed = 0; seed < 6; ++seed) {
    CAPTURE(seed);
    chance luck(seed);
    CHECK(valid_plan(cut_rectangle(400, 1 << 20, luck), {.capacity = 1 << 20}).arena_bytes == 1 << 20);
    CHECK(valid_plan(brickwork(200, 1024, 12, true, luck), {.capacity = 1024}).arena_bytes == 1024);
  }
}

TEST_CASE("a plan for a coarse problem comes apart into a valid plan") {
  planner::dice dice;
  for (std::uint32_t seed = 0; seed < 50; ++seed) {
    CAPTURE(seed);
    chance luck(seed);
    const requests buffers = with_mixed_alignments(cut_rectangle(100, 4096, luck), luck);
    const planner::problem task = planner::make_problem(buffers).value();
    const planner::coarse_problem coarse(task, planner::numbers(buffers.size()), 10'000, dice);
    REQUIRE(coarse.task()->block_count() < task.block_count());

    const planner::placement placed = planner::quick_plan(*coarse.task(), dice).value();
    const std::vector<std::size_t> offsets = coarse.take_apart(placed);
    arena_plan plan{placed.height, 0, 256, offsets};
    for (std::size_t id = 0; id < offsets.size(); ++id) plan.offsets[task.blocks[id].request] = offsets[id];
    REQUIRE(succeeds(validate_plan(buffers, plan)));
  }
}

TEST_CASE("a search that runs out of budget says so, and does not claim that no plan exists") {
  chance luck(1);
  const requests buffers = brickwork(600, 1024, 20, true, luck);
  const std::string best = std::to_string(valid_plan(buffers).arena_bytes);
  CHECK(fails(plan_arena(buffers, {.capacity = 1024, .budget = 777}), errc::budget_exhausted, {"1024", "777", best}));
  CHECK(fails(plan_arena(buffers, {.capacity = 1024, .budget = 0}), errc::budget_exhausted));
  CHECK(valid_plan(buffers, {.capacity = 1024, .budget = UINT64_MAX}).arena_bytes == 1024);
}

TEST_CASE("a capacity that the default plan meets changes nothing") {
  chance luck(2);
  const requests buffers = random_intervals(200, luck);
  const arena_plan plan = valid_plan(buffers);
  CHECK(valid_plan(buffers, {.capacity = plan.arena_bytes}) == plan);
}

TEST_CASE("network graphs are planned within 1% of the bound, forwards and backwards") {
  for (std::uint32_t seed = 0; seed < 20; ++seed) {
    CAPTURE(seed);
    chance luck(seed);
    const requests buffers = seed % 2 == 0 ? inference_graph(500, luck) : training_graph(500, luck);
    const std::size_t peak = peak_bytes(buffers);
    CHECK(valid_plan(buffers).arena_bytes <= peak + peak / 100);
    CHECK(valid_plan(reversed_in_time(buffers)).arena_bytes <= peak + peak / 100);
  }
}

TEST_CASE("large problems of every shape get valid plans, with mixed alignments") {
  chance luck(3);
  for (const auto shape : {inference_graph, training_graph, all_alive, staircase, random_intervals, long_and_short}) {
    const requests buffers = with_mixed_alignments(shape(2000, luck), luck);
    const arena_plan plan = valid_plan(buffers);
    CHECK(plan.lower_bound == peak_bytes(buffers));
    CHECK(plan.arena_bytes <= plan.lower_bound + plan.lower_bound / 5);
  }
}

TEST_CASE("the same requests give the same plan") {
  chance luck(4);
  const requests buffers = brickwork(300, 1024, 15, true, luck);
  CHECK(valid_plan(buffers, {.capacity = 1024}) == valid_plan(buffers, {.capacity = 1024}));
}

}  // namespace plan_test
