// Runs work on several threads at once, and brings what they find back to the thread that may assert.
#pragma once

#include "support/test.hpp"

#include <haft/haft.hpp>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <thread>
#include <vector>

namespace haft::test::threads {

using row = dense_nd<1>;
template <class Storage, class Device = host>
using row_on = tensor<std::int32_t, row, Storage, Device>;

/// Calls `work(k)` for each k in [0, count), each on a thread of its own, and none before all have started.
template <class Work>
void together(int count, const Work& work) {
  std::atomic<int> absent = count;
  std::vector<std::thread> running;
  running.reserve(static_cast<std::size_t>(count));
  for (int k = 0; k < count; ++k) {
    running.emplace_back([&, k] {
      --absent;
      while (absent != 0) std::this_thread::yield();
      work(k);
    });
  }
  for (std::thread& one : running) one.join();
}

/// A count that orders nothing, so that it hides no race from TSan.
class quiet_count {
 public:
  int add() { return count_.fetch_add(1, std::memory_order_relaxed) + 1; }
  int get() const { return count_.load(std::memory_order_relaxed); }

 private:
  std::atomic<int> count_ = 0;
};

/// Catch2's assertions are for one thread. Any thread may call these, and the test fails when this goes.
class findings {
 public:
  findings() = default;
  findings(const findings&) = delete;
  findings& operator=(const findings&) = delete;
  ~findings() {
    if (any()) FAIL_CHECK(count_.get() << " failures; the first: " << first_);
  }

  bool any() const { return count_.get() != 0; }

  bool expect(bool holds, std::string_view otherwise) {
    if (!holds && count_.add() == 1) first_ = otherwise;
    return holds;
  }

  /// Gives whether the call succeeded. Any error but the `fair` ones is a failure.
  template <class T>
  bool passed(const result<T>& outcome, std::initializer_list<errc> fair = {}) {
    if (outcome) return true;
    expect(std::find(fair.begin(), fair.end(), outcome.error().code()) != fair.end(), outcome.error().message());
    return false;
  }

 private:
  quiet_count count_;
  std::string first_;
};

template <class Mapping>
bool holds_only(const Mapping& mapped, std::int32_t value) {
  for (std::int64_t i = 0; i < mapped.extent(0); ++i) {
    if (mapped(i) != value) return false;
  }
  return true;
}

template <class Mapping>
void set_all(const Mapping& mapped, std::int32_t value) {
  for (std::int64_t i = 0; i < mapped.extent(0); ++i) mapped(i) = value;
}

}  // namespace haft::test::threads
