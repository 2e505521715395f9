// What the run-time layer and ports ask of a root, kept where every handle to it finds it, typed or not.
#pragma once

#include <haft/detail/handle/fit.hpp>

#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

namespace haft::detail {

/// What a factory asks of all memory that one of its roots gets. By default it asks nothing.
struct memory_rules {
  std::size_t alignment = 1;  // of the start of the padding, as in an allocation
  std::size_t tail_slack = 0;
  std::size_t granularity = 1;    // of the size of an allocation, whose alignment is at least that
  std::optional<reach> padded{};  // the root's elements and padding, which a cast to a strided layout does not know

  reach covering(reach own) const noexcept {
    return padded ? reach{std::min(own.begin, padded->begin), std::max(own.end, padded->end)} : own;
  }

  footprint added_to(footprint needs) const noexcept {
    if (needs.logical == 0) return needs;
    const reach all = covering(allocation_reach(needs));
    needs.origin = -all.begin;
    needs.allocation = all.end - all.begin;
    return needs;
  }

  requirement added_to(requirement needs) const noexcept {
    if (padded && !needs.empty()) needs.span = needs.padded = covering(needs.padded);
    needs.tail_slack = std::max(needs.tail_slack, tail_slack);
    return needs;
  }

  /// The tensor's own alignment, and this one.
  result<void> check_alignment(const requirement& needs, const block_info& block) const {
    HAFT_TRY(needs.check_alignment(block));
    const checked start = needs.origin + needs.padded.begin;
    const std::size_t found = block.alignment_at(start.value);
    if (found >= alignment) return {};
    return fail(errc::misaligned, "the tensor's factory needs an alignment of ", alignment, " bytes, got ", found);
  }
};

class root_notes {
 public:
  memory_rules rules() const {
    const std::lock_guard lock(mutex_);
    return rules_;
  }

  void set_rules(const memory_rules& given) {
    const std::lock_guard lock(mutex_);
    rules_ = given;
  }

  /// By this an edge knows that its shape is out of date.
  std::size_t resizes() const {
    const std::lock_guard lock(mutex_);
    return resizes_;
  }

  void add_resize(const footprint& to) {
    const std::lock_guard lock(mutex_);
    ++resizes_;
    if (rules_.padded) rules_.padded = allocation_reach(to);
  }

  /// `any_tensor::keep` gives a handle a pointer with a count of its own, which holds the former pointer once. So the
  /// former pointers are counted too, where other handles had them.
  void add_former(std::weak_ptr<const void> pointer) {
    const std::lock_guard lock(mutex_);
    std::erase_if(former_, [&](const std::weak_ptr<const void>& known) {
      return known.expired() || (!known.owner_before(pointer) && !pointer.owner_before(known));
    });
    former_.push_back(std::move(pointer));
  }

  /// Whether anything but the handle with this pointer has the root.
  bool has_others(const auto& pointer) const {
    const auto is_shared = [](const auto& one) { return one.use_count() > 1; };
    const std::lock_guard lock(mutex_);
    return is_shared(pointer) || std::any_of(former_.begin(), former_.end(), is_shared);
  }

  /// For a port. While `token` lives, each mapping, use and copy of the root shares it, so it ends with the last.
  void watch(std::weak_ptr<const void> token) {
    const std::lock_guard lock(mutex_);
    watcher_ = std::move(token);
    was_written_ = false;
  }

  /// Gives the token of `watch`, if there is one.
  std::shared_ptr<const void> add_access(access_mode mode) {
    const std::lock_guard lock(mutex_);
    was_written_ = was_written_ || writes(mode);
    return watcher_.lock();
  }

  /// Whether anything has asked to write since `watch`.
  bool was_written() const {
    const std::lock_guard lock(mutex_);
    return was_written_;
  }

 private:
  mutable std::mutex mutex_;
  memory_rules rules_;
  std::size_t resizes_ = 0;
  std::vector<std::weak_ptr<const void>> former_;
  std::weak_ptr<const void> watcher_;
  bool was_written_ = false;
};

}  // namespace haft::detail
