// Finds the state that counts an EGL context's mappings. If there were two, each would miss the other's writes.
#pragma once

#include <haft/gles/context_state.hpp>

#include <memory>
#include <mutex>

namespace haft::detail::gl {

class listed_state;

/// It has nothing to destroy, so a context may outlive `main`.
struct state_list {
  std::mutex mutex;
  listed_state* first = nullptr;
};

/// Each shared library has its own, so that none is handed a state whose code may be unloaded.
[[gnu::visibility("hidden")]] inline state_list all_states;

/// A state that is on the list for as long as it lives.
class listed_state : public context_state {
 public:
  using context_state::context_state;
  ~listed_state() {
    if (list_ == nullptr) return;
    const std::lock_guard lock(list_->mutex);
    listed_state** link = &list_->first;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
  }

  /// As the constructor of `context_state`.
  static std::shared_ptr<context_state> make(EGLDisplay on, EGLContext context, own_context own, gles::device_info of) {
    auto made = std::make_shared<listed_state>(on, context, std::move(own), std::move(of));
    const std::lock_guard lock(all_states.mutex);
    made->list_ = &all_states;
    made->next_ = std::exchange(all_states.first, made.get());
    return made;
  }

  /// Null if haft has none for this context.
  static std::shared_ptr<context_state> find(EGLDisplay on, EGLContext context) {
    const std::lock_guard lock(all_states.mutex);
    for (listed_state* one = all_states.first; one != nullptr; one = one->next_) {
      if (one->display == on && one->native == context) return one->weak_from_this().lock();
    }
    return nullptr;
  }

 private:
  state_list* list_ = nullptr;
  listed_state* next_ = nullptr;
};

}  // namespace haft::detail::gl
