// Keeps a plug-in's code loaded for as long as something needs it.
#pragma once

#include <haft/core/release_callback.hpp>

#include <atomic>
#include <memory>
#include <utility>

namespace haft {
namespace detail {

/// The functions are the loader's, and so is the deleter of this state. An object that held its own library directly
/// would unload the code that is destroying it.
struct library_state : std::enable_shared_from_this<library_state> {
  using pointer = std::shared_ptr<library_state>;

  std::shared_ptr<const void> (*tie)(const pointer& self, std::shared_ptr<const void> object) = nullptr;
  release_callback (*guard)(const pointer& self, release_callback callback) = nullptr;
  std::atomic<bool> may_run_later{false};
};

struct libraries;

}  // namespace detail

/// A share in a loaded plug-in, which is unloaded when the last one goes. One made by default stands for the program
/// itself.
///
/// These hold a share: its factories and its object; the groups, tensors, views, mappings and uses that come of those;
/// typed handles that are cast from them; and release callbacks that are given to `any_tensor::bind`. Infos and errors
/// own their data, and may outlive the library. While it is loaded, its path gives the loaded plug-in, even if the file
/// there has been replaced.
class library {
 public:
  library() = default;

  explicit operator bool() const noexcept { return state_ != nullptr; }

  /// Says that a driver's thread may run the library's code after its last share is gone. It is then retired, and stays
  /// loaded until `plugin_loader::unload_retired`. A tensor on a device that has events says so by itself.
  void delay_unload() const noexcept {
    if (state_) state_->may_run_later = true;
  }

  /// The same object, by a pointer that keeps the library loaded until the object has been destroyed. A plug-in passes
  /// through this whatever it hands out of its own making. For a tensor there is `any_tensor::keep`.
  template <class T>
  std::shared_ptr<T> kept_by(std::shared_ptr<T> object) const {
    if (!state_ || !object) return object;
    T* const address = object.get();
    return {state_->tie(state_, std::move(object)), address};
  }

  /// The same callback, which keeps the library loaded while it is pending.
  release_callback kept_by(release_callback callback) const {
    return state_ && callback ? state_->guard(state_, std::move(callback)) : std::move(callback);
  }

 private:
  friend detail::libraries;

  detail::library_state::pointer state_;
};

namespace detail {

/// The way in for haft's own functions.
struct libraries {
  static library make(library_state::pointer state) noexcept {
    library made;
    made.state_ = std::move(state);
    return made;
  }

  static std::shared_ptr<const void> share(const library& code) noexcept { return code.state_; }

  /// A share that the library's own code may drop. If it is the last, the library is retired and not unloaded.
  static std::shared_ptr<const void> retiring_share(const library& code) {
    return {std::make_shared<release_callback>(code.kept_by(release_callback([] {}))), code.state_.get()};
  }

  /// The library behind a pointer from `share` or `retiring_share`. Null gives the program itself.
  static library of_share(const std::shared_ptr<const void>& given) {
    if (!given) return {};
    return make(
        std::const_pointer_cast<library_state>(static_cast<const library_state*>(given.get())->shared_from_this()));
  }
};

/// `library::kept_by` in two steps, of which only the first needs memory.
class library_tie {
 public:
  library_tie() = default;
  library_tie(const library& code)
      : code_(code), slot_(code ? code.kept_by(std::make_shared<std::shared_ptr<const void>>()) : nullptr) {}

  const library& code() const noexcept { return code_; }

  /// Call it at most once, and only if there is a library.
  template <class T>
  std::shared_ptr<T> kept_by(std::shared_ptr<T> object) noexcept {
    T* const address = object.get();
    *slot_ = std::move(object);
    return {std::move(slot_), address};
  }

 private:
  library code_;
  std::shared_ptr<std::shared_ptr<const void>> slot_;
};

}  // namespace detail

}  // namespace haft
