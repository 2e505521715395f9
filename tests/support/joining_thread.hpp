// In libc++ 19, std::jthread is still experimental.
#pragma once

#include <thread>

namespace haft::test {

/// Is joined when it goes, so that a test which fails early does not end the program.
class joining_thread {
 public:
  explicit joining_thread(auto work) : thread_(work) {}
  joining_thread(const joining_thread&) = delete;
  joining_thread& operator=(const joining_thread&) = delete;
  ~joining_thread() { join(); }

  void join() {
    if (thread_.joinable()) thread_.join();
  }

 private:
  std::thread thread_;
};

}  // namespace haft::test
