// Glues blocks that suit each other into larger ones, for a problem that is smaller and often far easier.
#pragma once

#include <haft/detail/planner/problem.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace haft::detail::planner {

/// Blocks of one life are stacked, and a block that begins where another of its size ends takes over its bytes. Each
/// kind of glue makes room for the other. A plan for the result is a plan for the original blocks, but gluing can lose
/// every plan, so how much is glued is left to chance, and a failure proves nothing.
class coarse_problem {
 public:
  /// Glues `blocks` of `fine`, of which there is at least one. `task()` is empty if the result is too high for `room`.
  coarse_problem(const problem& fine, std::span<const index> blocks, std::size_t room, dice& luck)
      : room_(room), luck_(luck) {
    std::vector<buffer_request> requests;
    for (const index id : blocks) {
      members_.push_back({static_cast<index>(requests.size()), 0});
      requests.push_back(as_request(fine.blocks[id]));
    }
    // Small sizes are equal by accident more often than large ones.
    least_chained_ = requests[luck.below(static_cast<index>(requests.size()))].bytes;
    skips_in_1024_ = luck.below(luck.below(2) == 0 ? 20 : 200);

    if (luck.below(2) == 0) round_sizes(requests, fine.least_alignment);
    cut_into_slices(requests);
    bool stacks = luck.below(2) == 0;
    for (int round = 0, idle = 0; round < 24 && idle < 2 && task_; ++round, stacks = !stacks) {
      const index before = task_->block_count();
      cut_into_slices(glue(stacks ? find_stacks() : find_chains(), stacks));
      idle = task_ && task_->block_count() == before ? idle + 1 : 0;
    }
  }

  const std::optional<problem>& task() const noexcept { return task_; }
  std::uint64_t steps() const noexcept { return steps_; }

  /// The offsets of the original blocks, in the order in which they were given.
  std::vector<std::size_t> take_apart(const placement& plan) const {
    std::vector<std::size_t> offsets;
    offsets.reserve(members_.size());
    for (const member& each : members_) offsets.push_back(plan.offsets[each.whole] + each.offset);
    return offsets;
  }

 private:
  struct member {
    index whole;         ///< What it is part of: a block of `task_`, or a request on its way to become one.
    std::size_t offset;  ///< From the start of that.
  };

  static buffer_request as_request(const block& source) noexcept {
    return {source.life.first, source.life.last, source.bytes, source.alignment};
  }

  bool feels_like_gluing() noexcept { return luck_.below(1024) >= skips_in_1024_; }

  std::optional<problem> problem_within_room(std::span<const buffer_request> requests) {
    steps_ += 1000 + 40 * std::uint64_t{requests.size()} + 2 * std::uint64_t{members_.size()};
    result<problem> made = make_problem(requests);
    if (!made || made->padded_bound > room_ || add(room_, made->least_alignment) == too_high) return std::nullopt;
    return *std::move(made);
  }

  /// Gives all requests the largest common alignment that there is room for, so that sizes that are close become equal.
  void round_sizes(std::vector<buffer_request>& requests, std::size_t alignment) {
    for (std::vector<buffer_request> rounded = requests; alignment <= room_ / 2; requests = rounded) {
      alignment *= 2;
      for (buffer_request& each : rounded) each.alignment = std::max(each.alignment, alignment);
      if (!problem_within_room(rounded)) return;
    }
  }

  void cut_into_slices(std::span<const buffer_request> requests) {
    task_ = problem_within_room(requests);
    if (!task_) return;
    std::vector<index> block_of(requests.size());
    for (index id = 0; id < task_->block_count(); ++id) block_of[task_->blocks[id].request] = id;
    for (member& each : members_) each.whole = block_of[each.whole];
  }

  /// For each block, an earlier one of the same life, or `none`.
  std::vector<index> find_stacks() {
    std::vector<index> partner(task_->block_count(), none);
    std::vector<index> latest_to_end_at(task_->slice_count() + std::size_t{1}, none);
    for (index id = 0; id < task_->block_count(); ++id) {
      const window life = task_->blocks[id].life;
      const index other = std::exchange(latest_to_end_at[life.last], id);
      if (other != none && task_->blocks[other].life == life && feels_like_gluing()) partner[id] = other;
    }
    return partner;
  }

  /// For each block, one of the same size that ends where it begins, or `none`.
  std::vector<index> find_chains() {
    const std::vector<block>& blocks = task_->blocks;
    const auto shuffled = sorted(numbers(blocks.size()), [&](index) { return luck_.below(256); });
    const auto by_size = sorted(shuffled, [&](index id) { return blocks[id].size; });
    const auto beginning = sorted(by_size, [&](index id) { return blocks[id].life.first; });
    const auto ending = sorted(by_size, [&](index id) { return blocks[id].life.last; });

    std::vector<index> partner(blocks.size(), none);
    for (std::size_t b = 0, e = 0; b < blocks.size() && e < blocks.size();) {
      const std::pair begins{blocks[beginning[b]].life.first, blocks[beginning[b]].size};
      const std::pair ends{blocks[ending[e]].life.last, blocks[ending[e]].size};
      if (begins == ends && begins.second >= least_chained_ && feels_like_gluing()) partner[beginning[b]] = ending[e];
      if (begins <= ends) ++b;
      if (ends <= begins) ++e;
    }
    return partner;
  }

  std::vector<buffer_request> glue(std::span<const index> partner, bool stacks) {
    std::vector<buffer_request> wholes;
    std::vector<member> moved(task_->block_count());
    for (index id = 0; id < task_->block_count(); ++id) {
      const block& piece = task_->blocks[id];
      if (partner[id] == none) {
        moved[id] = {static_cast<index>(wholes.size()), 0};
        wholes.push_back(as_request(piece));
        continue;
      }
      buffer_request& whole = wholes[moved[partner[id]].whole];
      moved[id] = {moved[partner[id]].whole, stacks ? round_up(whole.bytes, piece.alignment) : 0};
      whole.end = piece.life.last;
      whole.bytes = std::max(whole.bytes, add(moved[id].offset, piece.bytes));
      whole.alignment = std::max(whole.alignment, piece.alignment);
    }
    for (member& each : members_) each = {moved[each.whole].whole, moved[each.whole].offset + each.offset};
    return wholes;
  }

  std::size_t room_;
  dice& luck_;
  std::optional<problem> task_;
  std::vector<member> members_;
  std::size_t least_chained_ = 0;
  std::uint32_t skips_in_1024_ = 0;
  std::uint64_t steps_ = 0;
};

}  // namespace haft::detail::planner
