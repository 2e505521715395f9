// Random choices that depend on the seed alone. The standard's distributions differ from one library to the next.
#pragma once

#include <cstdint>
#include <iterator>

namespace haft::test::model {

/// SplitMix64. Draw once in an expression, or within braces: the order of a call's arguments is the compiler's.
class dice {
 public:
  explicit dice(std::uint64_t seed) : state_(seed) {}

  /// In [0, count).
  int below(int count) {
    std::uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
    mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
    return static_cast<int>((mixed ^ (mixed >> 31)) % static_cast<std::uint64_t>(count));
  }

  int from_to(int least, int most) { return least + below(most - least + 1); }
  bool one_in(int count) { return below(count) == 0; }

  /// Of a list that is not empty.
  auto& pick(auto& list) { return *std::next(std::begin(list), below(static_cast<int>(std::size(list)))); }

 private:
  std::uint64_t state_;
};

}  // namespace haft::test::model
