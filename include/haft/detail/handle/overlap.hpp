// Whether two strided sets of elements have a byte in common, so that a copy between them needs a temporary.
#pragma once

#include <haft/device/device.hpp>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>

namespace haft::detail {

/// The sums that can be made of some steps, each of which may be taken up to a number of times.
class step_sums {
 public:
  /// The distances from the lowest byte of a set to each of its bytes are such sums, and so are those from the highest.
  /// These are the sums of one distance in `a` and one in `b`.
  step_sums(const element_set& a, const element_set& b) noexcept : slack_(a.element_bytes + b.element_bytes - 2) {
    add_axes(a);
    add_axes(b);
    join();
  }

  /// True also if the search runs out of its budget.
  bool may_contain(std::uint64_t sum) noexcept { return search(count_, sum); }

 private:
  struct term {
    std::uint64_t step;
    std::uint64_t most;
    std::uint64_t reach = 0;    ///< The largest sum of this term, the shorter ones and the slack.
    std::uint64_t divisor = 0;  ///< Of this step and all shorter ones.
  };

  [[gnu::noinline]] void add_axes(const element_set& of) noexcept {
    for (std::size_t axis = 0; axis < of.layout.rank(); ++axis) {
      const std::int64_t stride = of.layout.strides[axis];
      if (of.layout.extents[axis] == 1 || stride == 0) continue;
      const term next{static_cast<std::uint64_t>(stride < 0 ? -stride : stride) * of.element_bytes,
                      static_cast<std::uint64_t>(of.layout.extents[axis] - 1)};
      std::size_t place = count_++;
      for (; place > 0 && terms_[place - 1].step > next.step; --place) terms_[place] = terms_[place - 1];
      terms_[place] = next;
    }
  }

  /// Makes one term of two where the shorter step fills the gaps of the longer. Two views of one tensor then have at
  /// most a term for each of its axes.
  void join() noexcept {
    std::size_t kept = 0;
    for (std::size_t k = 0; k < count_; ++k) {
      const term next = terms_[k];
      term* const last = kept == 0 ? nullptr : &terms_[kept - 1];
      if (last == nullptr && next.step <= slack_ + 1) {
        slack_ += next.step * next.most;
      } else if (last != nullptr && next.step % last->step == 0 && next.step / last->step <= last->most + 1) {
        last->most += next.step / last->step * next.most;
        last->reach += next.step * next.most;
      } else {
        terms_[kept++] = {next.step, next.most, (last != nullptr ? last->reach : slack_) + (next.step * next.most),
                          std::gcd(next.step, last != nullptr ? last->divisor : 0)};
      }
    }
    count_ = kept;
  }

  /// Tries each number of the longest step that leaves a rest which the others can reach. For views of one tensor there
  /// are at most two such numbers.
  // NOLINTNEXTLINE(misc-no-recursion): one level for each term
  [[gnu::noinline]] bool search(std::size_t count, std::uint64_t sum) noexcept {
    if (count == 0) return sum <= slack_;
    const term& longest = terms_[count - 1];
    if (sum % longest.divisor > slack_) return false;
    const std::uint64_t rest = count == 1 ? slack_ : terms_[count - 2].reach;
    const std::uint64_t most = std::min(longest.most, sum / longest.step);
    for (std::uint64_t taken = sum <= rest ? 0 : ((sum - rest - 1) / longest.step) + 1; taken <= most; ++taken) {
      if (--budget_ < 0 || search(count - 1, sum - (taken * longest.step))) return true;
    }
    return false;
  }

  std::array<term, 2 * max_rank> terms_{};  // the shortest step first
  std::size_t count_ = 0;
  std::uint64_t slack_;  // every sum up to this one can be made without the terms
  int budget_ = 8192;
};

/// False only if no byte belongs to both sets, each of which lies in the block given before it. The answer is exact for
/// slices, steps, flips and permutations of one tensor, such as the halves of a cache, two crops or two channels. Sets
/// with unrelated strides may get true after some tens of microseconds, though they share nothing.
inline bool may_share_bytes(const placement& a_block, const element_set& a, const placement& b_block,
                            const element_set& b) noexcept {
  if (a.layout.empty() || b.layout.empty()) return false;
  placement in_a = a.byte_span();
  placement in_b = b.byte_span();
  in_a = {a_block.space, a_block.start + in_a.start, in_a.bytes};
  in_b = {b_block.space, b_block.start + in_b.start, in_b.bytes};
  // A common byte splits the way from the lowest byte of `a` to the highest of `b` into a distance within each.
  return in_a.overlaps(in_b) && step_sums(a, b).may_contain(in_b.start + in_b.bytes - 1 - in_a.start);
}

/// For two tensors on any devices.
template <class A, class B>
bool may_share_bytes(const region<A>& a, const region<B>& b) noexcept {
  return may_share_bytes(a.memory.info.where, a, b.memory.info.where, b);
}

}  // namespace haft::detail
