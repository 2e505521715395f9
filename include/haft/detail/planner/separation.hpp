// A complete search for a plan of shapes within a capacity.
#pragma once

#include <haft/detail/planner/search.hpp>
#include <haft/detail/planner/shapes.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

namespace haft::detail::planner {

/// All shapes start at offset 0. Where two pieces collide, one of them must lie above the other, and the search tries
/// both. Each shape is always as low as the choices so far allow, so shapes that interlock are found too.
class separation {
 public:
  /// No shape is larger than `capacity`.
  separation(const shape_set& task, std::size_t capacity)
      : task_(task), capacity_(capacity), offsets_(task.count()), above_(task.count()), steps_(task.count()) {}

  /// Works until `steps()` reaches `step_limit`. Call it once.
  outcome run(std::uint64_t step_limit) {
    step_limit_ = step_limit;
    for (bool holds = true; steps_ < step_limit_;) {
      if (holds) {
        const std::optional<stacking> next = worst_collision();
        if (steps_ >= step_limit_) break;
        if (!next) return outcome::found;
        holds = choose(*next, false);
        continue;
      }
      while (!choices_.empty() && choices_.back().is_second) undo();
      if (choices_.empty()) return outcome::impossible;
      const stacking failed = undo();
      holds = choose({failed.upper, failed.lower}, true);
    }
    return outcome::undecided;
  }

  std::uint64_t steps() const noexcept { return steps_; }

  placement solution() const {
    placement plan{offsets_};
    for (index id = 0; id < task_.count(); ++id) plan.height = std::max(plan.height, offsets_[id] + bytes(id));
    return plan;
  }

 private:
  struct stacking {
    const piece* lower;
    const piece* upper;
  };
  struct choice {
    stacking made;
    bool is_second;
    std::size_t raised_before;
  };

  std::size_t bytes(index id) const noexcept { return task_.shapes[id].bytes; }

  /// The least offset of the upper piece's shape that clears the lower piece.
  std::size_t clearing(stacking pair) const noexcept {
    const std::size_t floor = offsets_[pair.lower->shape] + pair.lower->top;
    return round_up(floor - std::min(floor, pair.upper->bottom), task_.shapes[pair.upper->shape].alignment);
  }

  /// The collision whose better way out leaves the least room, with that way out.
  std::optional<stacking> worst_collision() {
    std::optional<stacking> worst;
    std::pair<std::size_t, std::size_t> worst_tops;
    for (const piece& a : task_.pieces) {
      if (steps_ >= step_limit_) break;
      steps_ += 2 * task_.for_each_beside(a, [&](const piece& b) {
        if (b.shape < a.shape || offsets_[a.shape] + a.top <= offsets_[b.shape] + b.bottom ||
            offsets_[b.shape] + b.top <= offsets_[a.shape] + a.bottom) {
          return;
        }
        const std::size_t with_a_above = add(clearing({&b, &a}), bytes(a.shape));
        const std::size_t with_b_above = add(clearing({&a, &b}), bytes(b.shape));
        const std::pair<std::size_t, std::size_t> tops = std::minmax(with_a_above, with_b_above);
        if (tops <= worst_tops) return;
        worst_tops = tops;
        worst = with_a_above < with_b_above ? stacking{&b, &a} : stacking{&a, &b};
      });
    }
    return worst;
  }

  /// Raises the upper shape, and all that must stay above it. False if one passes the capacity, or the steps run out.
  bool choose(stacking pair, bool is_second) {
    choices_.push_back({pair, is_second, raised_.size()});
    const index lower = pair.lower->shape;
    above_[lower].push_back(pair);
    // The choices may form a cycle that raises `lower` itself. Rounding repeats with the largest alignment, so a cycle
    // that has raised it by that much would never stop.
    const std::size_t endless = add(offsets_[lower], task_.largest_alignment);
    pending_.assign(1, pair);
    for (std::size_t next = 0; next < pending_.size(); ++next) {
      steps_ += 4;
      const index id = pending_[next].upper->shape;
      const std::size_t offset = clearing(pending_[next]);
      if (offset <= offsets_[id]) continue;
      if (offset > capacity_ - bytes(id) || (id == lower && offset >= endless) || steps_ >= step_limit_) return false;
      raised_.emplace_back(id, std::exchange(offsets_[id], offset));
      pending_.insert(pending_.end(), above_[id].begin(), above_[id].end());
    }
    return true;
  }

  stacking undo() noexcept {
    const choice last = choices_.back();
    choices_.pop_back();
    above_[last.made.lower->shape].pop_back();
    for (; raised_.size() > last.raised_before; raised_.pop_back())
      offsets_[raised_.back().first] = raised_.back().second;
    return last.made;
  }

  const shape_set& task_;
  std::size_t capacity_;
  std::vector<std::size_t> offsets_;
  std::vector<std::vector<stacking>> above_;  ///< The choices in which each shape is the lower.
  std::vector<choice> choices_;
  std::vector<std::pair<index, std::size_t>> raised_;  ///< A shape and its earlier offset.
  std::vector<stacking> pending_;
  std::uint64_t steps_;
  std::uint64_t step_limit_ = 0;
};

}  // namespace haft::detail::planner
