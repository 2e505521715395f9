// Random pairs of layouts, weighted towards the ones that the vector kernels take.
#pragma once

#include "rig.hpp"

#include <numeric>

namespace haft::test {

class case_maker {
 public:
  explicit case_maker(std::int64_t most_elements) : most_elements_(most_elements) {}

  copy_case next() {
    copy_case made;
    std::int64_t count = 1;
    for (std::int64_t axis = pick({0, 1, 2, 2, 2, 3, 3, 3, 3, 4, 4, 5, 8, 8}); axis > 0; --axis) {
      std::int64_t extent = pick({1, 2, 2, 3, 3, 3, 4, 4, 5, 7, 8, 16, 17, 31, 32, 49, 64, 70, 128, 131, 256, 301});
      if (count * extent > most_elements_) extent = count * 2 > most_elements_ ? 1 : 2;
      made.extents.push_back(extent);
      count *= extent;
    }
    std::vector<std::size_t> order(made.extents.size());
    std::iota(order.begin(), order.end(), 0U);
    shuffle(order);
    made.to = side_of(made.extents, order);
    if (!one_in(3)) shuffle(order);
    made.from = side_of(made.extents, order);
    for (std::int64_t& stride : made.from.strides) {
      if (one_in(12)) stride = pick({0, 0, 1, 3});  // broadcasts and sliding windows
    }
    return made;
  }

  std::int64_t pick(std::initializer_list<std::int64_t> choices) { return choices.begin()[random_() % choices.size()]; }

 private:
  bool one_in(std::uint64_t chances) { return random_() % chances == 0; }

  /// The same with every standard library, unlike `std::shuffle`.
  void shuffle(std::vector<std::size_t>& order) {
    for (std::size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random_() % i]);
  }

  side side_of(const numbers& extents, const std::vector<std::size_t>& order) {
    side made{numbers(extents.size()), one_in(2) ? 0 : pick({1, 2, 3, 4, 7, 13, 16, 21}), one_in(16)};
    std::int64_t stride = one_in(10) ? pick({2, 3}) : 1;
    for (std::size_t i = order.size(); i-- > 0;) {
      made.strides[order[i]] = one_in(6) ? -stride : stride;
      stride = stride * extents[order[i]] + (one_in(4) ? pick({1, 2, 5, 16, 40}) : 0);
    }
    return made;
  }

  std::int64_t most_elements_;
  std::mt19937_64 random_{2};
};

}  // namespace haft::test
