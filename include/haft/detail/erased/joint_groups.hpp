// Acquires or releases several groups, all or none, also as other threads see it.
#pragma once

#include <haft/runtime/any_group.hpp>

#include <cstddef>
#include <vector>

namespace haft::detail {

/// No tensor gets memory before `commit`. Without that, the groups are left as they were.
class joint_acquire {
 public:
  explicit joint_acquire(std::size_t most) { groups_.reserve(most); }
  joint_acquire(const joint_acquire&) = delete;
  joint_acquire& operator=(const joint_acquire&) = delete;
  ~joint_acquire() {
    for (const any_group& one : groups_) one.group_->abandon();
  }

  /// Plans and allocates, and fails as `acquire` does.
  result<void> add(const any_group& group) {
    return group.group_->prepare().transform([&] { groups_.push_back(group); });
  }

  void commit() {
    for (const any_group& one : groups_) one.group_->commit();
    groups_.clear();
  }

 private:
  std::vector<any_group> groups_;
};

/// Until `commit` or its end, a thread that asks for the memory of the groups' tensors waits.
class joint_release {
 public:
  explicit joint_release(std::size_t most) { groups_.reserve(most); }
  joint_release(const joint_release&) = delete;
  joint_release& operator=(const joint_release&) = delete;
  ~joint_release() {
    for (const any_group& one : groups_) one.group_->resume();
  }

  /// Fails as busy during a mapping or a use.
  result<void> add(const any_group& group) {
    return group.group_->pause().transform([&] { groups_.push_back(group); });
  }

  void commit() {
    const std::vector<any_group> paused = std::move(groups_);
    groups_.clear();
    for (const any_group& one : paused) one.group_->withdraw();
    for (const any_group& one : paused) one.group_->resume();
    for (const any_group& one : paused) static_cast<void>(one.release());  // with no memory, none is busy
  }

 private:
  std::vector<any_group> groups_;
};

}  // namespace haft::detail
