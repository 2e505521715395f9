// Whether two sets of elements share a byte, against a list of all their bytes.
#include <haft/detail/handle/overlap.hpp>

#include <algorithm>
#include <random>
#include <vector>

#include "support/test.hpp"

namespace overlap_test {
namespace {

using list = std::vector<std::int64_t>;

struct elements {
  std::int64_t offset;  // in bytes
  list extents;
  list strides;
  std::size_t size = 1;

  haft::element_set set() const { return {offset, {extents, strides}, size}; }

  list sorted_bytes() const {
    list found;
    for (std::size_t byte = 0; byte < size; ++byte) found.push_back(offset + static_cast<std::int64_t>(byte));
    for (std::size_t axis = 0; axis < extents.size(); ++axis) {
      const list inner = found;
      for (std::int64_t index = 1; index < extents[axis]; ++index) {
        for (const std::int64_t at : inner) found.push_back(at + (index * strides[axis] * static_cast<int>(size)));
      }
    }
    std::sort(found.begin(), found.end());
    return found;
  }
};

bool may_share(const elements& a, const elements& b) {
  const bool answer = haft::detail::may_share_bytes({}, a.set(), {}, b.set());
  REQUIRE(haft::detail::may_share_bytes({}, b.set(), {}, a.set()) == answer);
  return answer;
}

}  // namespace

TEST_CASE("small sets with any strides and element sizes share a byte exactly when lists of their bytes do") {
  std::mt19937 random(5);
  const auto below = [&](unsigned limit) { return static_cast<std::int64_t>(random() % limit); };
  const auto any_set = [&] {
    elements made{4000 + below(60), {}, {}, std::size_t{1} << below(4)};
    for (std::int64_t axes = below(4); axes > 0; --axes) {
      made.extents.push_back(1 + below(5));
      made.strides.push_back((below(13) - 6) * (1 + below(4)));
    }
    return made;
  };
  int interleaved = 0;
  for (int round = 0; round < 20000; ++round) {
    const elements a = any_set();
    const elements b = any_set();
    const list in_a = a.sorted_bytes();
    const list in_b = b.sorted_bytes();
    const bool share = std::any_of(in_a.begin(), in_a.end(),
                                   [&](std::int64_t at) { return std::binary_search(in_b.begin(), in_b.end(), at); });
    if (may_share(a, b) != share) FAIL("round " << round);
    interleaved += !share && a.set().byte_span().overlaps(b.set().byte_span()) ? 1 : 0;
  }
  CHECK(interleaved > 2000);
}

TEST_CASE("large views of one tensor are told apart") {
  SECTION("the halves of a cache") {
    const auto half = [](std::int64_t from) {
      return elements{from * 256, {64, 8, 2048, 128}, {1 << 22, 1 << 19, 128, 1}, 2};
    };
    CHECK_FALSE(may_share(half(0), half(2048)));
    CHECK(may_share(half(0), half(2047)));
  }
  SECTION("crops side by side, of which one is upside down") {
    const elements left{0, {20000, 900, 3}, {5763, 3, 1}};
    CHECK_FALSE(may_share(left, {(19999 * 5763) + 2700, {20000, 900, 3}, {-5763, 3, 1}}));
    CHECK(may_share(left, {(19999 * 5763) + 2697, {20000, 900, 3}, {-5763, 3, 1}}));
  }
  SECTION("even and odd columns of an odd width") {
    CHECK_FALSE(may_share({0, {20000, 500}, {1001, 2}, 4}, {4, {20000, 500}, {1001, 2}, 4}));
  }
  SECTION("channels of padded rows") {
    CHECK_FALSE(may_share({0, {20000, 1000}, {3008, 3}}, {2, {20000, 1000}, {3008, 3}}));
  }
  SECTION("steps that have a common divisor") {
    CHECK_FALSE(may_share({0, {1000000}, {4}}, {1, {1000000}, {6}}));
    CHECK(may_share({0, {1000000}, {4}}, {2, {1000000}, {6}}));
  }
}

TEST_CASE("sets in different allocations, and empty ones, share nothing") {
  const elements row{0, {8}, {1}};
  CHECK(haft::detail::may_share_bytes({1, 7, 8}, row.set(), {1, 0, 8}, row.set()));
  CHECK_FALSE(haft::detail::may_share_bytes({1, 8, 8}, row.set(), {1, 0, 8}, row.set()));
  CHECK_FALSE(haft::detail::may_share_bytes({2, 0, 8}, row.set(), {1, 0, 8}, row.set()));
  CHECK_FALSE(may_share(row, {4, {0}, {1}}));
}

TEST_CASE("a question that is too hard gets a cautious yes") {
  // The two lines would first meet after 10,001 steps, which is beyond both.
  CHECK(may_share({0, {10000}, {20003}}, {10001, {10000}, {20002}}));
  CHECK_FALSE(may_share({0, {1000}, {20003}}, {10001, {1000}, {20002}}));
}

}  // namespace overlap_test
