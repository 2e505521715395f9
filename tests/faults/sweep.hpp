// Runs a scenario again and again, and fails its first event of one kind, then its second, and so on.
#pragma once

#include "support/allocation_count.hpp"
#include "support/test.hpp"

#include <haft/core/allocator.hpp>
#include <haft/core/release_callback.hpp>
#include <haft/core/result.hpp>

#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <new>
#include <optional>
#include <source_location>
#include <string_view>
#include <type_traits>

namespace haft::test::faults {

enum class lasting {
  once,
  /// Every later event fails too, those of the clean-up among them, until a call has returned the failure.
  until_returned,
};

/// One kind of event that can be made to fail.
class fault {
 public:
  virtual std::string_view name() const = 0;
  /// 1 is the very next event.
  virtual void order(std::size_t nth, lasting how_long) = 0;
  virtual void cancel() = 0;
  virtual bool has_struck() const = 0;
  /// Whether this is the error that such a failure has to come back as.
  virtual bool explains(const error& returned) const = 0;
  /// Only a driver's failure may leave the destination of a copy changed.
  virtual bool is_of_driver() const = 0;

 protected:
  ~fault() = default;
};

/// A fault of events that come through this program's own functions, each of which asks `fails_now`.
class counted_fault : public fault {
 public:
  void order(std::size_t nth, lasting how_long) override {
    left_ = nth;
    how_long_ = how_long;
    has_struck_ = false;
  }
  void cancel() override { order(0, lasting::once); }
  bool has_struck() const override { return has_struck_; }
  bool explains(const error& returned) const override { return returned.code() == errc::out_of_memory; }
  bool is_of_driver() const override { return false; }

  bool fails_now() noexcept {
    if (has_struck_) return how_long_ == lasting::until_returned;
    if (left_ != 0) has_struck_ = --left_ == 0;
    return has_struck_;
  }

 protected:
  ~counted_fault() = default;

 private:
  std::size_t left_ = 0;
  lasting how_long_ = lasting::once;
  bool has_struck_ = false;
};

/// Every form of `operator new`, on the thread that runs a scenario.
fault& heap_fault();

/// The allocator that `tensor_memory` gives.
fault& allocator_fault();
allocator tensor_memory();

/// A driver uses `operator new` too, and need not survive its failure. While this lives, the function tells such a call
/// by its return address or by other means.
class driver_filter {
 public:
  explicit driver_filter(bool (*is_drivers)(const void* caller)) noexcept;
  driver_filter(const driver_filter&) = delete;
  driver_filter& operator=(const driver_filter&) = delete;
  ~driver_filter();
};

/// Says for a scope whether this thread's `operator new` is a scenario's, and so counted and open to failure.
class heap_watch {
 public:
  explicit heap_watch(bool is_on) noexcept;
  heap_watch(const heap_watch&) = delete;
  heap_watch& operator=(const heap_watch&) = delete;
  ~heap_watch();

 private:
  heap_judge outer_;
};

/// What `tensor_memory` has given, and not yet got back.
std::ptrdiff_t live_tensor_bytes() noexcept;

/// One run of a scenario. Outside its steps, a scenario must not allocate or call a driver, but for destructors.
class trial {
 public:
  using place = std::source_location;

  explicit trial(fault& of, lasting how_long = lasting::once) noexcept : fault_(of), how_long_(how_long) {}

  /// Gives the value of `call`, which returns a result. If that fails, it has to be by the ordered failure, which then
  /// ends; `after_failure` looks at what is left, and the same call has to succeed.
  template <class Call, std::invocable Check>
  auto step(Call call, Check after_failure, const place& where = place::current()) {
    auto outcome = attempt(call);
    if (outcome && *outcome) return std::move(*outcome).value();
    note_failure(outcome ? &outcome->error() : nullptr, where);
    after_failure();
    auto again = call();
    if (!again) give_up(again.error(), where);
    return std::move(again).value();
  }

  template <class Call>
  auto step(Call call, const place& where = place::current()) {
    return step(call, [] {}, where);
  }

  void expect(bool holds, const place& where = place::current());

  /// By the end of the trial, all callbacks that were made with one number must have run once between them.
  release_callback callback(std::size_t number);
  int runs_of(std::size_t number) const { return runs_.at(number); }
  bool have_callbacks_run_once() const;

  bool is_fault_of_driver() const { return fault_.is_of_driver(); }
  /// Whether the driver refuses every call at present, so that haft cannot even ask which commands have run.
  bool is_driver_down() const {
    return is_fault_of_driver() && how_long_ == lasting::until_returned && fault_.has_struck();
  }
  bool has_returned_failure() const noexcept { return has_returned_failure_; }

 private:
  /// None if it threw.
  template <class Call>
  static std::optional<std::invoke_result_t<Call&>> attempt(Call& call) {
#ifdef __cpp_exceptions
    try {
      return call();
    } catch (const std::bad_alloc&) {
      return std::nullopt;
    }
#else
    return call();
#endif
  }

  void note_failure(const error* returned, const place& where);
  void give_up(const error& returned, const place& where);

  fault& fault_;
  lasting how_long_;
  bool has_returned_failure_ = false;
  std::array<std::atomic<int>, 4> runs_{};
  std::array<bool, 4> is_made_{};
};

struct sweep_options {
  /// Runs after each trial, when nothing fails any more, to let a driver finish and to look for what it still has.
  std::function<void()> afterwards = [] {};
  /// Where a context outlives the trials and keeps memory for its next call, the heap is checked once that has gone.
  bool shares_context = false;
  /// Leaves out the failures that last.
  bool only_once = false;
};

/// Each failure is tried in both lengths, until a trial passes untouched. No trial may leak, and some have to fail.
void sweep(fault& of, const std::function<void(trial&)>& scenario, const sweep_options& options = {});

}  // namespace haft::test::faults
