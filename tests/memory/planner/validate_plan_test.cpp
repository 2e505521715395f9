#include <haft/memory/validate_plan.hpp>

#include "oracle.hpp"
#include "support/test.hpp"

#include <cstddef>
#include <cstdint>

namespace validate_plan_test {

using namespace haft;
using namespace haft::test;

TEST_CASE("the validator accepts buffers that only touch, in time or in memory") {
  const requests buffers{{0, 2, 8, 8}, {2, 4, 8, 8}, {1, 3, 8, 8}, {0, 4, 0, 1}};
  CHECK(succeeds(validate_plan(buffers, {16, 16, 8, {0, 0, 8, 3}})));
  CHECK(succeeds(validate_plan({}, {})));
}

TEST_CASE("the validator names both buffers of an overlap, and the step") {
  const requests buffers{{0, 1, 4, 1}, {0, 7, 10, 1}, {6, 9, 10, 1}};
  CHECK(fails(validate_plan(buffers, {30, 0, 1, {20, 0, 9}}), errc::invalid_argument,
              {"buffer 1 at bytes [0, 10)", "buffer 2 at bytes [9, 19)", "step 6"}));
}

TEST_CASE("the validator names a buffer that is misaligned, outside the arena or malformed") {
  const requests buffers{{0, 1, 4, 1}, {1, 2, 10, 8}};
  CHECK(fails(validate_plan(buffers, {32, 0, 8, {0, 12}}), errc::misaligned, {"buffer 1 ", "8", "12"}));
  CHECK(fails(validate_plan(buffers, {32, 0, 4, {0, 8}}), errc::misaligned, {"buffer 1 ", "8", "4"}));
  CHECK(fails(validate_plan(buffers, {17, 0, 8, {0, 8}}), errc::out_of_range, {"buffer 1 ", "17"}));
  CHECK(fails(validate_plan(buffers, {SIZE_MAX, 0, 8, {SIZE_MAX - 1, 0}}), errc::out_of_range, {"buffer 0 "}));
  CHECK(fails(validate_plan(buffers, {32, 0, 8, {0}}), errc::invalid_argument, {"1 offsets", "2 buffers"}));
  CHECK(fails(validate_plan(buffers, {32, 0, 24, {0, 0}}), errc::invalid_argument, {"24"}));
  CHECK(fails(validate_plan(requests{{3, 3, 1, 1}}, {1, 0, 1, {0}}), errc::invalid_argument, {"buffer 0 ", "[3, 3)"}));
  CHECK(fails(validate_plan(requests{{0, 1, 1, 0}}, {1, 0, 1, {0}}), errc::invalid_argument, {"buffer 0 "}));
}

TEST_CASE("the validator agrees with a check of every pair") {
  chance luck(0);
  int valid = 0;
  for (int round = 0; round < 5000; ++round) {
    requests buffers;
    arena_plan plan{.arena_bytes = 32};
    bool collision = false;
    for (std::size_t i = 0; i < 6; ++i) {
      const std::int64_t begin = luck.steps_below(8);
      buffers.push_back({begin, begin + 1 + luck.steps_below(4), luck.below(8), 1});
      plan.offsets.push_back(luck.below(24));
      for (std::size_t j = 0; j < i; ++j)
        collision |= collide(buffers[i], plan.offsets[i], buffers[j], plan.offsets[j]);
    }
    CAPTURE(round);
    REQUIRE(validate_plan(buffers, plan).has_value() == !collision);
    valid += collision ? 0 : 1;
  }
  CHECK(valid > 500);
  CHECK(valid < 4500);
}

}  // namespace validate_plan_test
