// One EGL context as a queue of commands: who may reach it, its objects, and its fences.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/driver.hpp>
#include <haft/gles/device_info.hpp>
#include <haft/gles/driver/buffer_io.hpp>
#include <haft/gles/driver/egl.hpp>
#include <haft/gles/driver/objects.hpp>

#include <atomic>
#include <list>

namespace haft::detail::gl {

/// GL cannot write to ordinary host memory in its own time. So a download goes to a temporary buffer, and is delivered
/// from there by the call that first finds its fence, or a later one, complete.
class queue : public gpu::driver {
 public:
  /// `owned` is the same context if haft made it, and else null.
  queue(gpu::driver_traits given, EGLDisplay on, EGLContext context, own_context owned, gles::device_info of)
      : gpu::driver(std::move(given)), display(on), native(context), device(std::move(of)), own_(std::move(owned)) {}

  EGLDisplay display;
  EGLContext native;
  const gles::device_info device;

  bool is_own() const noexcept { return own_ != nullptr; }
  bool is_reachable() const noexcept final { return eglGetCurrentContext() == native; }

  /// The caller's context is never made current: its own thread might be about to do that, and would fail.
  result<context_switch> switch_to_own() const {
    return own_ ? switch_to(display, native) : context_switch(nullptr, {});
  }

  result<void> check_current() const {
    if (is_reachable()) return {};
    return fail(errc::invalid_state,
                eglGetCurrentContext() == EGL_NO_CONTEXT ? "no EGL context is current on this thread"
                                                         : "another EGL context is current on this thread",
                "; make this one current first, as with gles::context::make_current");
  }

  /// All of haft's GL work goes through this. It clears the caller's error flags, runs `work`, which returns a result,
  /// and sets the flags again. A flag that cannot be set again is kept for `take_trouble`.
  template <class Work>
  std::invoke_result_t<Work&> guarded(Work work) {
    HAFT_TRY(check_current());
    const callers_flags callers;
    report_later(callers.check_settable());
    return or_out_of_memory(work);
  }

  void report_later(const result<void>& outcome) noexcept { unreported_ = first_error(unreported_, outcome); }

  result<void> take_unreported() noexcept { return std::exchange(unreported_, {}); }

  /// Gives an error that a destructor or one of the caller's own GL calls has met since the last time, or a GPU reset.
  result<void> take_trouble() {
    HAFT_TRY(guarded([] { return result<void>{}; }));
    return first_error(take_unreported(), is_lost_ ? lost() : result<void>{});
  }

  /// With the context current, deletes the objects that other threads have let go of.
  void collect() noexcept { objects_.collect(); }

  /// Takes over an object of the caller's.
  template <class Id>
  gpu::held<Id> adopt(Id id) {
    if (id != Id::none) objects_.adopt(id, true);
    return {*this, id};
  }

  /// Takes over an object that haft has just made. If this throws, the object is deleted.
  template <class Id, class Releaser = gpu::driver>
  gpu::held<Id, Releaser> own(Id id) {
    if (id == Id::none) return {};
    const object_id made = id;
    std::unique_ptr<const object_id, void (*)(const object_id*)> until_listed(&made, delete_object);
    objects_.adopt(made, false);
    std::ignore = until_listed.release();
    return {*this, id};
  }

  result<gpu::buffer> share(buffer_id id) final { return objects_.hold(id) ? gpu::buffer(*this, id) : gpu::buffer{}; }
  result<gpu::event> share(event_id id) final { return objects_.hold(id) ? gpu::event(*this, id) : gpu::event{}; }
  void release(buffer_id id) noexcept final { release(object_id(id)); }
  void release(event_id id) noexcept final { release(object_id(id)); }
  void release(object_id id) noexcept {
    // After the context's end, no later call would collect the object.
    const auto switched = is_closed_ ? switch_to_own() : context_switch(nullptr, {});
    objects_.release(id, is_reachable());
  }

  // These three are for use inside `guarded`.

  void delete_with(buffer_id name, memory_id memory) noexcept { objects_.delete_with(name, memory); }
  gpu::buffer new_buffer_name() {
    GLuint name = 0;
    glGenBuffers(1, &name);
    return own(id_of(name));
  }
  result<gpu::buffer> new_buffer(std::size_t bytes, GLenum usage, const void* contents = nullptr) {
    gpu::buffer made = new_buffer_name();
    HAFT_TRY(set_storage(buffer_of(made.get()), bytes, usage, contents));
    return made;
  }

  result<gpu::event> marker() final {
    return guarded([this]() -> result<gpu::event> {
      gpu::event made = own(gpu::id_of(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0)));
      HAFT_TRY(check("glFenceSync"));
      return made;
    });
  }

  result<gpu::event_state> state_of(event_id id) final {
    HAFT_TRY_ASSIGN(const bool has_passed, passes_within(id, 0));
    // The core may drop this answer, so a failed download is also kept for the caller's next call.
    if (has_passed) report_later(deliver_downloads());
    return gpu::event_state{has_passed, objects_[id].outcome};
  }

  result<void> wait(event_id id) final {
    constexpr GLuint64 second = 1'000'000'000;
    for (bool has_passed = false; !has_passed;) {
      HAFT_TRY_ASSIGN(has_passed, passes_within(id, second));
    }
    const result<void> delivered = deliver_downloads();
    return first_error(objects_[id].outcome, delivered);
  }

  /// GL does not say which context made a sync object, so any that haft did not make here counts as another's.
  result<bool> is_pending_elsewhere(event_id id) final { return objects_[id].is_callers; }
  result<void> follow(std::span<const event_id> events) final {
    return run("glWaitSync", [&] {
      for (const event_id one : events) glWaitSync(sync_of(one), 0, GL_TIMEOUT_IGNORED);
    });
  }

  /// As `follow`, for events that may also stand for writes to host memory. Uploads from there wait for them.
  result<void> barrier(std::span<const event_id> events) {
    HAFT_TRY(follow(events));
    HAFT_TRY_ASSIGN(after_others_, marker());
    return {};
  }

  result<void> flush() final { return run("glFlush", glFlush); }
  result<void> finish() final {
    const result<void> finished = run("glFinish", glFinish).and_then([this] { return check_not_lost(); });
    return first_error(finished, is_reachable() ? deliver_downloads(true) : result<void>{});
  }

  /// Whether this is one of the context's fences, and a download may still have to be delivered. Any thread may ask.
  bool has_download_before(event_id id) const { return objects_[id].serial >= oldest_download_; }

 protected:
  result<void> run(std::string_view what, auto call) {
    return guarded([&] {
      call();
      return check(what);
    });
  }

  /// After a wait for the device. If the GPU has been reset this fails, as all calls then do.
  result<void> check_not_lost() {
    is_lost_ = is_lost_ || (reset_status_ != nullptr && reset_status_() != GL_NO_ERROR);
    return is_lost_ ? lost() : result<void>{};
  }

  /// `shape` lies at the start of `staged`, once the commands so far have run. Gives the event of its delivery.
  result<gpu::event> deliver_later(gpu::buffer staged, const rectangle& shape, std::byte* address) {
    HAFT_TRY_ASSIGN(gpu::event done, marker());
    HAFT_TRY_ASSIGN(gpu::event kept, done.share());
    downloads_.push_back({std::move(staged), shape, address, std::move(kept)});
    note_oldest_download();
    return done;
  }

  /// Waits for the downloads that have yet to write the host's side of this rectangle.
  result<void> await_downloads_into(const rectangle& shape, const std::byte* address) {
    const auto last = std::find_if(downloads_.rbegin(), downloads_.rend(), [&](const download& one) {
      return host_bytes_of(one.shape, one.address).overlaps(host_bytes_of(shape, address));
    });
    if (last == downloads_.rend()) return {};
    HAFT_TRY_ASSIGN(const gpu::event done, last->done.share());
    return wait(done.get());
  }

  /// Waits for the work of other contexts that the queue has been told to follow.
  result<void> await_others() {
    HAFT_TRY(await(after_others_));
    after_others_ = {};
    return {};
  }

  /// For the end of the context. Only pinned memory can outlive that.
  void close() noexcept {
    downloads_.clear();
    after_others_ = {};
    if (is_reachable()) collect();
    is_closed_ = true;
  }

  object_list objects_;

 private:
  struct download {
    gpu::buffer staged;
    rectangle shape;
    std::byte* address;
    gpu::event done;
  };

  static placement host_bytes_of(const rectangle& shape, const std::byte* address) noexcept {
    return {0, reinterpret_cast<std::uintptr_t>(address), shape.span(&gpu::repeat::on_host)};
  }

  void note_oldest_download() {
    oldest_download_ = downloads_.empty() ? UINT64_MAX : objects_[downloads_.front().done.get()].serial;
  }

  result<bool> passes_within(event_id id, GLuint64 nanoseconds) {
    return guarded([&]() -> result<bool> {
      const GLenum status = glClientWaitSync(sync_of(id), GL_SYNC_FLUSH_COMMANDS_BIT, nanoseconds);
      HAFT_TRY(check_not_lost());  // a lost context's fences count as signalled
      if (status == GL_WAIT_FAILED) return gl_error(take_errors().front(), "glClientWaitSync");
      return status != GL_TIMEOUT_EXPIRED;
    });
  }

  /// A download that fails is dropped, since its memory may go now. The events from its own on get the error.
  result<void> deliver_downloads(bool have_all_run = false) {
    result<void> outcome;
    while (!downloads_.empty() && (have_all_run || passes_within(downloads_.front().done.get(), 0).value_or(true))) {
      const download& next = downloads_.front();
      const result<void> delivered =
          guarded([&] { return read_rows({buffer_of(next.staged.get())}, next.shape, next.address); });
      if (!delivered) objects_.fail_from(oldest_download_, delivered);
      outcome = first_error(outcome, delivered);
      downloads_.pop_front();
      note_oldest_download();
    }
    return outcome;
  }

  using reset_query = GLenum(GL_APIENTRYP)();

  /// A driver reports a reset only for a while, so in a borrowed context haft leaves the asking to the caller.
  reset_query find_reset_query() const {
    if (!own_) return nullptr;
    if (device.version >= "OpenGL ES 3.2") return egl_function<reset_query>("glGetGraphicsResetStatus");
    if (device.has_extension("GL_KHR_robustness")) return egl_function<reset_query>("glGetGraphicsResetStatusKHR");
    if (device.has_extension("GL_EXT_robustness")) return egl_function<reset_query>("glGetGraphicsResetStatusEXT");
    return nullptr;
  }

  static result<void> lost() {
    return error(errc::driver, "the GPU was reset, and the context is lost with all its buffers; open a new one",
                 context_lost);
  }

  own_context own_;
  reset_query reset_status_ = find_reset_query();
  bool is_lost_ = false;
  std::atomic<bool> is_closed_ = false;
  result<void> unreported_;
  std::list<download> downloads_;                            // oldest first
  std::atomic<std::uint64_t> oldest_download_ = UINT64_MAX;  // the serial of its fence, for other threads to read
  gpu::event after_others_;                                  // follows the last barrier
};

}  // namespace haft::detail::gl
