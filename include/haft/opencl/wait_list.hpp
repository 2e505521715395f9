// The events that something waits for.
#pragma once

#include <haft/opencl/event.hpp>

#include <concepts>
#include <initializer_list>
#include <ranges>
#include <span>
#include <vector>

namespace haft::opencl {

/// Borrows events for one call: `done`, `{first, second}`, or a range. Each is an `event` or a `cl_event`, and a null
/// one is left out.
class wait_list {
 public:
  struct entry {
    entry(const event& of) noexcept : handle(of.get()) {}
    entry(cl_event of) noexcept : handle(of) {}

    cl_event handle;
  };

  wait_list() = default;
  wait_list(const event& one) : wait_list({entry(one)}) {}
  wait_list(cl_event one) : wait_list({entry(one)}) {}
  wait_list(std::initializer_list<entry> several) { add(several); }
  template <std::ranges::input_range Range>
    requires std::convertible_to<std::ranges::range_reference_t<const Range>, entry>
  wait_list(const Range& several) {
    add(several);
  }

  std::span<const cl_event> handles() const noexcept { return handles_; }

 private:
  void add(const auto& several) {
    for (const entry one : several) {
      if (one.handle != nullptr) handles_.push_back(one.handle);
    }
  }

  std::vector<cl_event> handles_;
};

}  // namespace haft::opencl
