// Counts the holds on a context's buffers and sync objects. GL ignores a deletion on a thread without the context, so
// one whose last hold ends there stays on the list until `collect`.
#pragma once

#include <haft/core/result.hpp>
#include <haft/gles/driver/api.hpp>

#include <algorithm>
#include <map>
#include <mutex>

namespace haft::detail::gl {

inline void delete_object(GLuint buffer) noexcept { glDeleteBuffers(1, &buffer); }
inline void delete_object(GLsync sync) noexcept { glDeleteSync(sync); }

/// Any thread may call it. To end a hold needs no memory.
template <class Name>
class object_list {
 public:
  struct record {
    std::size_t holds = 0;
    std::uint64_t serial = 0;  ///< Counts the objects in the order of their making.
    bool is_callers = true;
    result<void> outcome{};  ///< Of a sync object: the failure of a download that came before it.
  };

  /// The caller has the context current. If this throws, the name is not taken over.
  std::uint64_t adopt(Name name, bool is_callers) {
    const std::lock_guard lock(mutex_);
    record& entry = records_.try_emplace(name, record{0, ++made_, is_callers}).first->second;
    ++entry.holds;
    return entry.serial;
  }

  /// Gives false for a name that is not on the list.
  bool hold(Name name) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = records_.find(name);
    if (found != records_.end()) ++found->second.holds;
    return found != records_.end();
  }

  void release(Name name, bool is_current) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = records_.find(name);
    if (--found->second.holds != 0) return;
    has_unheld_ = has_unheld_ || !is_current;
    if (!is_current) return;
    delete_object(name);
    records_.erase(found);
  }

  /// With the context current.
  void collect() noexcept {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(has_unheld_, false)) return;
    std::erase_if(records_, [](const auto& one) {
      if (one.second.holds == 0) delete_object(one.first);
      return one.second.holds == 0;
    });
  }

  void fail_from(std::uint64_t serial, const result<void>& outcome) noexcept {
    const std::lock_guard lock(mutex_);
    for (auto& [name, entry] : records_) {
      if (entry.serial >= serial) entry.outcome = first_error(entry.outcome, outcome);
    }
  }

  /// A name that is not on the list gives a record with the serial 0.
  record operator[](Name name) const {
    const std::lock_guard lock(mutex_);
    const auto found = records_.find(name);
    return found != records_.end() ? found->second : record{};
  }

  std::size_t size() const {
    const std::lock_guard lock(mutex_);
    return records_.size();
  }

 private:
  mutable std::mutex mutex_;
  std::map<Name, record> records_;
  std::uint64_t made_ = 0;
  bool has_unheld_ = false;
};

}  // namespace haft::detail::gl
