// What to run when haft is done with foreign memory.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace haft {

/// Holds any callable that takes no arguments, move-only ones too. It must not throw. A null pointer or an empty
/// `std::function` is no callback.
class release_callback {
 public:
  release_callback() = default;

  template <class Function>
    requires(!std::same_as<Function, release_callback> && std::invocable<Function&>)
  release_callback(Function function) {
    if constexpr (std::is_pointer_v<Function> || requires { function.operator bool(); }) {
      if (!function) return;
    }
    function_ = {static_cast<void*>(new Function(std::move(function))),
                 [](void* self) { delete static_cast<Function*>(self); }};
    call_ = [](void* self) { static_cast<void>((*static_cast<Function*>(self))()); };
  }

  explicit operator bool() const noexcept { return function_ != nullptr; }

  /// Runs the callable, if there is one, and destroys it.
  void run_once() noexcept {
    if (const auto function = std::move(function_)) call_(function.get());
  }

 private:
  std::unique_ptr<void, void (*)(void*)> function_{nullptr, nullptr};
  void (*call_)(void*) = nullptr;
};

namespace detail {

/// Runs its callback when it is destroyed or replaced.
class release_guard {
 public:
  release_guard() = default;
  explicit release_guard(release_callback callback) noexcept : callback_(std::move(callback)) {}
  release_guard(release_guard&&) = default;
  release_guard& operator=(release_guard other) noexcept {
    std::swap(callback_, other.callback_);
    return *this;
  }
  ~release_guard() { callback_.run_once(); }

  explicit operator bool() const noexcept { return static_cast<bool>(callback_); }

 private:
  release_callback callback_;
};

}  // namespace detail
}  // namespace haft
