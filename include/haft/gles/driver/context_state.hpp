// What the copies of a `gles::context` share, and the work that has to wait until it is current.
#pragma once

#include <haft/detail/gpu/context_state.hpp>
#include <haft/gles/driver/driver.hpp>

#include <memory>
#include <mutex>
#include <set>

namespace haft::detail::gl {

class context_state;

/// All the states that exist. An EGL context has only one, since two would miss each other's mappings. The list is
/// linked through the states and has nothing to destroy, so a context may outlive `main`.
struct state_list {
  std::mutex mutex;
  context_state* first = nullptr;
};

/// Each shared library has its own, so that none is handed a state whose code may be unloaded.
HAFT_DETAIL_HIDDEN inline state_list all_states;

class context_state final : public gpu::context_state {
 public:
  /// For the context that is current. `own` is the same context if haft made it, and else null.
  static result<std::shared_ptr<context_state>> make(EGLDisplay on, EGLContext context, own_context&& own) {
    HAFT_TRY_ASSIGN(const gles::device_info device, describe_current());
    empty_table_at_exit();
    auto made =
        std::make_shared<context_state>(std::make_shared<detail::gl::driver>(on, context, std::move(own), device));
    const std::lock_guard lock(all_states.mutex);
    made->next_ = std::exchange(all_states.first, made.get());
    return made;
  }

  /// The first state for which `is_wanted(driver)` holds, or null.
  static std::shared_ptr<context_state> find(auto is_wanted) {
    const std::lock_guard lock(all_states.mutex);
    for (context_state* one = all_states.first; one != nullptr; one = one->next_) {
      if (is_wanted(one->gl)) return std::static_pointer_cast<context_state>(one->weak_from_this().lock());
    }
    return nullptr;
  }

  explicit context_state(const std::shared_ptr<detail::gl::driver>& of) : gpu::context_state(of), gl(*of) {}

  ~context_state() override {
    {
      const std::lock_guard lock(list_.mutex);
      context_state** link = &list_.first;
      while (*link != this) link = &(*link)->next_;
      *link = next_;
    }
    const auto switched = gl.switch_to_own();
    const result<void> written = close();
    if (const result<void> done = first_error(written, gl.take_unreported()); !done) {
      gl.report(fail(done.error().code(), "a gles::context ended with an error that no call has returned",
                     written ? "" : ", and a mapping's writes are lost", ": ", done.error().message()));
    }
    if (const std::ptrdiff_t unrun = releases->waiting_callbacks(); unrun != 0) {
      gl.report(fail(errc::invalid_state,
                     "the last copy of a gles::context went while its EGL context was not current: ", unrun,
                     " release callbacks did not run"));
    }
    gl.close();
  }

  detail::gl::driver& gl;

  result<void> enter(gpu::callbacks waiting) override {
    HAFT_TRY(gl.check_current());
    catch_up(waiting);
    return gl.take_trouble();  // it also fails if a callback has ended the scope that made the context current
  }

  result<gpu::import_route> route(memory_source kind) const override {
    if (kind == memory_source::native) return gpu::import_route{.name = "buffer name"};
    return gpu::no_route(traits.name, "host memory or a dma-buf", "OpenGL ES makes no buffer of those");
  }

  result<void> barrier(std::span<const event_id> events) override {
    for (const event_id one : events) {
      if (find([&](const detail::gl::driver& other) { return &other != &gl && other.has_download_before(one); })) {
        return fail(errc::invalid_state,
                    "the event's own context has a download to deliver; wait for the event there first");
      }
    }
    return gl.barrier(events);
  }

  /// Before the context stops being current, since haft may get no other call with it.
  void leave() noexcept {
    if (!gl.is_reachable()) return;
    catch_up(gpu::callbacks::run);
    if (releases->waiting_callbacks() != 0 && gl.is_reachable()) gl.report_later(releases->finish());
  }

  /// False if a `gles::binding` has the index already.
  bool take_index(GLuint index) {
    const std::lock_guard lock(mutex_);
    return indices_.insert(index).second;
  }
  void give_index_back(GLuint index) noexcept {
    const std::lock_guard lock(mutex_);
    indices_.erase(index);
  }

 private:
  /// Sends what mappings that ended on other threads have written, and deletes what those threads have let go of.
  void catch_up(gpu::callbacks waiting) noexcept {
    gl.report_later(table.settle_all());
    gl.collect();
    if (waiting == gpu::callbacks::run) releases->run_due();
  }

  state_list& list_ = all_states;
  context_state* next_ = nullptr;
  std::mutex mutex_;
  std::set<GLuint> indices_;
};

}  // namespace haft::detail::gl
