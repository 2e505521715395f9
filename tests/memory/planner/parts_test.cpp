// Buffers that lie inside others.
#include <haft/memory/plan.hpp>
#include <haft/memory/validate_plan.hpp>

#include "oracle.hpp"
#include "support/test.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace parts_test {
namespace {

using namespace haft;
using namespace haft::test;

arena_plan checked_plan(const requests& buffers, const plan_options& options = {}) {
  auto plan = plan_arena(buffers, options);
  REQUIRE(succeeds(plan));
  REQUIRE(succeeds(validate_plan(buffers, *plan)));
  REQUIRE(plan->arena_bytes <= options.capacity);
  return *plan;
}

}  // namespace

TEST_CASE("the parts of a concatenation are taken only from when they are written") {
  const arena_plan plan =
      checked_plan({{3, 5, 2048}, {0, 4, 1024, 1, inside{0, 0}}, {2, 4, 1024, 1, inside{0, 1024}}, {0, 2, 1024}});
  CHECK(plan == arena_plan{2048, 2048, 1, {0, 0, 1024, 1024}});
}

TEST_CASE("a buffer fits between two parts, and into a pause between a buffer and its part") {
  const arena_plan between =
      checked_plan({{2, 3, 30}, {0, 3, 10, 1, inside{0, 0}}, {0, 3, 10, 1, inside{0, 20}}, {0, 2, 10}});
  CHECK(between == arena_plan{30, 30, 1, {0, 0, 20, 10}});
  CHECK(checked_plan({{0, 1, 8}, {2, 3, 8, 1, inside{0, 0}}, {1, 2, 8}}) == arena_plan{8, 8, 1, {0, 0, 0}});
}

TEST_CASE("parts nest to any depth, and in any order of the requests") {
  constexpr std::int64_t depth = 50'000;
  requests chain;
  for (std::int64_t i = 0; i < depth; ++i) {
    const auto at = static_cast<std::size_t>(i);
    chain.push_back({i, i + 2, at + 1, 1, inside{at + 1, 1}});
  }
  chain.back().inside.reset();
  const arena_plan plan = checked_plan(chain);
  CHECK(plan.arena_bytes == depth);
  CHECK(plan.offsets[0] == depth - 1);
}

TEST_CASE("a part's alignment holds in the arena, and a part of no bytes has its place too") {
  const arena_plan plan = checked_plan({{0, 2, 3},
                                        {0, 2, 100},
                                        {0, 2, 80, 4, inside{1, 4}},
                                        {0, 1, 8, 64, inside{2, 60}},
                                        {0, 9, 0, 1, inside{1, 100}}});
  CHECK(plan.alignment == 64);
  CHECK(plan.offsets == std::vector<std::size_t>{100, 0, 4, 64, 100});
  CHECK(checked_plan({{0, 1, 0}, {0, 1, 0, 8, inside{0, 0}}}) == arena_plan{0, 0, 8, {0, 0}});
}

TEST_CASE("a cycle, a part that sticks out and an offset that breaks an alignment are errors") {
  const auto refuses = [](const requests& buffers, const std::vector<std::size_t>& offsets, errc code,
                          std::initializer_list<std::string_view> phrases) {
    CHECK(fails(plan_arena(buffers), code, phrases));
    CHECK(fails(validate_plan(buffers, {64, 0, 8, offsets}), code, phrases));
  };
  refuses({{0, 1, 8, 1, inside{0, 0}}}, {0}, errc::invalid_argument, {"buffer 0", "cycle"});
  refuses({{0, 1, 8, 1, inside{1, 0}}, {0, 1, 8, 1, inside{2, 0}}, {0, 1, 8, 1, inside{1, 0}}}, {0, 0, 0},
          errc::invalid_argument, {"inside itself", "cycle"});
  refuses({{0, 1, 8, 1, inside{7, 0}}}, {0}, errc::invalid_argument, {"buffer 7", "only 1"});
  refuses({{0, 1, 16}, {0, 1, 8, 1, inside{0, 9}}}, {0, 9}, errc::out_of_range, {"buffer 1", "offset 9", "has 16"});
  refuses({{0, 1, 16}, {0, 1, 8, 1, inside{0, SIZE_MAX}}}, {0, 0}, errc::out_of_range, {"sticks out"});
  refuses({{0, 1, 32}, {0, 1, 16, 4, inside{0, 4}}, {0, 1, 8, 8, inside{1, 0}}}, {0, 4, 4}, errc::misaligned,
          {"buffer 2", "alignment 8"});
  CHECK(fails(plan_arena(requests{{0, 2, SIZE_MAX - 9}, {1, 3, 8, 1, inside{0, 0}}, {0, 1, 20}}), errc::overflow));
}

TEST_CASE("a plan is invalid if a part is out of place or meets another family") {
  const requests buffers{{2, 3, 16}, {0, 3, 8, 1, inside{0, 8}}, {0, 2, 8}};
  CHECK(succeeds(validate_plan(buffers, {16, 0, 1, {0, 8, 0}})));
  CHECK(fails(validate_plan(buffers, {24, 0, 1, {0, 0, 16}}), errc::invalid_argument, {"buffer 1", "offset 8"}));
  CHECK(
      fails(validate_plan(buffers, {16, 0, 1, {0, 8, 1}}), errc::invalid_argument, {"buffer 1", "buffer 2", "step 0"}));
}

TEST_CASE("small plans with parts agree with a search of every offset") {
  int above_bound = 0;
  int valid_guesses = 0;
  for (std::uint32_t seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    const requests buffers = small_problem_with_parts(seed);
    const std::size_t least = smallest_arena(buffers);
    const arena_plan plan = checked_plan(buffers);
    REQUIRE(plan.lower_bound == peak_bytes(buffers));
    REQUIRE(plan.arena_bytes == least);
    REQUIRE(fails(plan_arena(buffers, {.capacity = least - 1}), errc::does_not_fit));
    above_bound += least > plan.lower_bound ? 1 : 0;

    // One family moves, and validate_plan must say just what a comparison of all pairs does.
    arena_plan moved = plan;
    const std::size_t family = place_of(buffers, seed % buffers.size()).buffer;
    for (std::size_t i = 0; i < buffers.size(); ++i)
      moved.offsets[i] += place_of(buffers, i).buffer == family ? 4U : 0U;
    moved.arena_bytes += 4;
    REQUIRE(validate_plan(buffers, moved).has_value() == are_apart(buffers, moved.offsets));
    valid_guesses += are_apart(buffers, moved.offsets) ? 1 : 0;
  }
  CHECK(above_bound > 300);
  CHECK(valid_guesses > 100);
  CHECK(valid_guesses < 1400);
}

TEST_CASE("the complete search for shapes finds the smallest plan by itself") {
  namespace planner = haft::detail::planner;
  for (std::uint32_t seed = 0; seed < 500; ++seed) {
    CAPTURE(seed);
    const requests buffers = small_problem_with_parts(seed);
    const planner::shape_set shapes(planner::outline(buffers, planner::find_places(buffers).value()));
    planner::separation enough(shapes, smallest_arena(buffers));
    REQUIRE(enough.run(100'000'000) == planner::outcome::found);
  }
}

TEST_CASE("networks with operators in place or with concatenations are planned near their bounds") {
  for (std::uint32_t seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    chance luck(seed);
    const requests plain = inference_graph(400, luck);
    for (const requests& buffers :
         {with_operators_in_place(plain), with_operators_in_place(plain, true), branching_graph(400, luck)}) {
      const arena_plan plan = checked_plan(buffers);
      CHECK(are_apart(buffers, plan.offsets));
      CHECK(plan.arena_bytes * 100 <= plan.lower_bound * 105);
      CHECK(plan == checked_plan(buffers));
    }
  }
}

TEST_CASE("a search among parts finds a plan that the default misses, or says that its budget ran out") {
  constexpr std::size_t capacity = 1 << 20;
  int missed = 0;
  for (std::uint32_t seed = 0; seed < 4; ++seed) {
    CAPTURE(seed);
    chance luck(seed);
    requests buffers = brickwork(200, capacity, 20, true, luck);
    // The longest life begins with only half of its bytes.
    const auto longest = std::max_element(
        buffers.begin(), buffers.end(), [](const auto& a, const auto& b) { return a.end - a.begin < b.end - b.begin; });
    const inside place{static_cast<std::size_t>(longest - buffers.begin()), 0};
    const buffer_request half{longest->begin++, longest->end, longest->bytes / 2, 1, place};
    buffers.push_back(half);
    if (checked_plan(buffers).arena_bytes <= capacity) continue;
    ++missed;
    CHECK(fails(plan_arena(buffers, {.capacity = capacity, .budget = 1000}), errc::budget_exhausted, {"1000 steps"}));
    checked_plan(buffers, {.capacity = capacity});
  }
  CHECK(missed > 0);
}

}  // namespace parts_test
