// The threads that a runtime would lend to a copy.
#pragma once

#include <haft/copy/executor.hpp>

#include <barrier>
#include <cstddef>
#include <optional>
#include <thread>
#include <vector>

namespace haft::bench {

/// The caller is one of its threads. The others sleep between calls.
class thread_pool {
 public:
  explicit thread_pool(std::size_t threads) : size_(threads), meeting_(static_cast<std::ptrdiff_t>(threads)) {
    for (std::size_t index = 1; index < threads; ++index) {
      workers_.emplace_back([this, index] {
        for (meeting_.arrive_and_wait(); job_; meeting_.arrive_and_wait()) work(index);
      });
    }
  }
  thread_pool(const thread_pool&) = delete;
  thread_pool& operator=(const thread_pool&) = delete;
  ~thread_pool() {
    job_.reset();
    meeting_.arrive_and_wait();
  }

  std::size_t size() const { return size_; }

  void operator()(std::size_t count, executor::task task) const {
    job_ = job{count, task};
    meeting_.arrive_and_wait();
    work(0);
  }

 private:
  struct job {
    std::size_t count;
    executor::task task;
  };

  void work(std::size_t index) const {
    for (; job_ && index < job_->count; index += size_) job_->task(index);
    meeting_.arrive_and_wait();
  }

  std::size_t size_;
  mutable std::barrier<> meeting_;
  mutable std::optional<job> job_;
  std::vector<std::jthread> workers_;
};

}  // namespace haft::bench
