// The events that something waits for.
#pragma once

#include <concepts>
#include <initializer_list>
#include <ranges>
#include <span>
#include <vector>

namespace haft::detail::gpu {

/// Borrows events for one call: `done`, `{first, second}`, or a range. Each is an `Event` or the API's own `Handle`,
/// and a null one is left out.
template <class Event, class Handle>
class basic_wait_list {
 public:
  struct entry {
    entry(const Event& of) noexcept : handle(of.get()) {}
    entry(Handle of) noexcept : handle(of) {}

    Handle handle;
  };

  basic_wait_list() = default;
  basic_wait_list(const Event& one) : basic_wait_list({entry(one)}) {}
  basic_wait_list(Handle one) : basic_wait_list({entry(one)}) {}
  basic_wait_list(std::initializer_list<entry> several) { add(several); }
  template <std::ranges::input_range Range>
    requires std::convertible_to<std::ranges::range_reference_t<const Range>, entry>
  basic_wait_list(const Range& several) {
    add(several);
  }

  std::span<const Handle> handles() const noexcept { return handles_; }

 private:
  void add(const auto& several) {
    for (const entry one : several) {
      if (one.handle != nullptr) handles_.push_back(one.handle);
    }
  }

  std::vector<Handle> handles_;
};

}  // namespace haft::detail::gpu
