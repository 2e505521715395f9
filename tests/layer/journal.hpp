// The record of calls and violations, and the failure that a test has ordered.
#pragma once

#include "driver.hpp"

#include <cstdio>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <utility>

namespace haft::test::layer {

class journal {
 public:
  void introduce(std::string_view function) {
    const std::scoped_lock lock(mutex_);
    counts_[function] = 0;
  }

  /// Counts a call that is starting. Returns the code with which it is to fail, or CL_SUCCESS.
  cl_int begin(std::string_view function) {
    const std::scoped_lock lock(mutex_);
    ++counts_[function];
    const bool chosen = failing_function_.empty() ? can_fail(function) : function == failing_function_;
    if (!chosen) return CL_SUCCESS;
    if (has_struck_) return lasts_ && function != "clSetUserEventStatus" ? failure_code_ : CL_SUCCESS;
    has_struck_ = calls_to_failure_ == 1;
    if (calls_to_failure_ != 0) --calls_to_failure_;
    return has_struck_ ? failure_code_ : CL_SUCCESS;
  }

  void end(call finished) {
    const std::scoped_lock lock(mutex_);
    if (log_.size() == log_capacity) log_.pop_front();
    log_.push_back(std::move(finished));
  }

  void add_violation(std::string_view function, std::string_view reason) {
    const std::scoped_lock lock(mutex_);
    violations_.push_back(text(function, ": ", reason));
  }

  std::vector<std::string> take_violations() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(violations_, {});
  }

  std::size_t calls(std::string_view function) const {
    const std::scoped_lock lock(mutex_);
    return entry(function).second;
  }

  std::size_t total_calls() const {
    const std::scoped_lock lock(mutex_);
    std::size_t total = 0;
    for (const auto& [function, count] : counts_) total += count;
    return total;
  }

  std::vector<call> log() const {
    const std::scoped_lock lock(mutex_);
    return {log_.begin(), log_.end()};
  }

  void add_traffic(bool is_upload, std::size_t bytes) {
    const std::scoped_lock lock(mutex_);
    (is_upload ? traffic_.up : traffic_.down) += bytes;
  }

  bus_bytes traffic() const {
    const std::scoped_lock lock(mutex_);
    return traffic_;
  }

  void forget_calls() {
    const std::scoped_lock lock(mutex_);
    traffic_ = {};
    for (auto& [function, count] : counts_) count = 0;
    log_.clear();
  }

  /// An empty name stands for any function that can fail.
  void order_failure(std::string_view function, std::size_t nth, cl_int code, bool lasts = false) {
    const std::scoped_lock lock(mutex_);
    failing_function_ = function.empty() ? std::string_view{} : entry(function).first;
    calls_to_failure_ = nth;
    failure_code_ = code;
    lasts_ = lasts;
    has_struck_ = false;
  }

  bool cancel_failure() {
    const std::scoped_lock lock(mutex_);
    has_struck_ = false;
    return std::exchange(calls_to_failure_, 0) != 0;
  }

  bool has_struck() const {
    const std::scoped_lock lock(mutex_);
    return has_struck_;
  }

 private:
  static constexpr std::size_t log_capacity = 1024;

  static bool can_fail(std::string_view function) {
    return !function.starts_with("clRetain") && !function.starts_with("clRelease") &&
           !function.starts_with("clGetExtensionFunctionAddress");
  }

  std::pair<std::string_view, std::size_t> entry(std::string_view function) const {
    if (const auto found = counts_.find(function); found != counts_.end()) return *found;
    std::fputs(text("test layer: ", function, " is not a function that it counts\n").c_str(), stderr);
    std::abort();
  }

  mutable std::mutex mutex_;
  std::map<std::string_view, std::size_t> counts_;
  std::deque<call> log_;
  bus_bytes traffic_;
  std::vector<std::string> violations_;
  std::string_view failing_function_;
  std::size_t calls_to_failure_ = 0;
  cl_int failure_code_ = CL_SUCCESS;
  bool lasts_ = false;
  bool has_struck_ = false;
};

inline journal& records() {
  static auto* const only = new journal;  // Never freed: callbacks can outlive main.
  return *only;
}

/// The log entry of the call that this thread is in.
inline thread_local call* this_call = nullptr;

inline void log_arguments(cl_bitfield flags, byte_range range) {
  this_call->flags = flags;
  this_call->offset = range.offset;
  this_call->size = range.size;
}

/// Records a violation by a call that goes ahead all the same.
inline void report(std::string_view reason) { records().add_violation(this_call->function, reason); }

}  // namespace haft::test::layer
