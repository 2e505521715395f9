// What to run when haft is done with foreign memory.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <utility>

namespace haft {

/// Holds any callable that takes no arguments, move-only ones too. It must not throw. A null pointer or an empty
/// `std::function` is no callback.
///
/// The callback of an import runs on the thread that ends the binding, with these exceptions:
///
/// - On Vulkan it runs in a later call of haft's, at the latest in `finish`.
/// - On OpenGL ES it runs with the context current and no lock held, and may call `copy`, `map` and `finish`. While it
///   waits for that, it keeps what it owns, and so perhaps the context. So end your work with a `make_current` scope or
///   a `finish`.
/// - On OpenCL, or after a `copy_async` there, it runs once the queue has passed the binding's end, with no further
///   call of yours. Its thread is the driver's, or one that calls `finish` or ends a binding that has a callback. The
///   last copy of the context waits for it. Retaining the import's `cl_mem` or a sub-buffer does not hold it back.
///
/// On OpenCL a callback may own and destroy tensors and contexts, and may queue work. A call that would wait for the
/// device fails there as invalid_state, and that includes the first use of a kernel. Your own calls to the driver must
/// not block either.
///
/// A callback may destroy an import that has no callback of its own, and then waits for the commands on that memory. A
/// driver for the CPU needs another thread to run those. So on its last free thread, as on a machine with one core, a
/// callback starts only once the context has no such commands, and it can queue none. haft cannot see another context's
/// commands there, so on such a machine a callback must not own an import of another context that still has commands to
/// run.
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
