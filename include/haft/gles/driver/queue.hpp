// One EGL context as a queue of commands: who may reach it, its objects, and its fences.
#pragma once

#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/driver.hpp>
#include <haft/gles/device_info.hpp>
#include <haft/gles/driver/buffer_io.hpp>
#include <haft/gles/driver/egl.hpp>
#include <haft/gles/driver/objects.hpp>

#include <atomic>
#include <bit>
#include <list>

namespace haft::detail::gl {

using gpu::buffer_id;
using gpu::event_id;

inline event_id id_of(GLsync sync) noexcept { return std::bit_cast<event_id>(sync); }
inline GLsync sync_of(event_id id) noexcept { return std::bit_cast<GLsync>(id); }

/// GL cannot write to ordinary host memory in its own time. So a download goes to a temporary buffer, and is delivered
/// from there by the call that first finds its fence, or a later one, complete.
class queue : public gpu::driver {
 public:
  /// `own` is the same context if haft made it, and else null.
  queue(gpu::driver_traits given, EGLDisplay on, EGLContext context, own_context own, gles::device_info of)
      : gpu::driver(std::move(given)), display(on), native(context), device(std::move(of)), own_(std::move(own)) {}

  EGLDisplay display;
  EGLContext native;
  const gles::device_info device;

  bool is_own() const noexcept { return own_ != nullptr; }
  bool is_reachable() const noexcept final { return eglGetCurrentContext() == native; }

  /// The caller's context is never made current: its own thread might be about to do that, and would fail.
  result<context_switch> switch_to_own() const {
    return own_ ? context_switch::to(display, native) : context_switch::none();
  }

  result<void> check_current() const {
    if (is_reachable()) return {};
    return fail(errc::invalid_state,
                eglGetCurrentContext() == EGL_NO_CONTEXT ? "no EGL context is current on this thread"
                                                         : "another EGL context is current on this thread",
                "; make this one current first, as with gles::context::make_current");
  }

  /// The way to GL for all of haft. It runs `work`, which returns a result, with no error flag set, and then sets the
  /// caller's again. One that cannot be set again is kept for `take_trouble`.
  template <class Work>
  std::invoke_result_t<Work&> guarded(Work work) {
    HAFT_TRY(check_current());
    const callers_flags callers;
    report_later(callers.check_settable());
    return or_out_of_memory(work);
  }

  void report_later(const result<void>& outcome) noexcept { unreported_ = first_error(unreported_, outcome); }

  result<void> take_unreported() noexcept { return std::exchange(unreported_, {}); }

  /// Gives what destructors and the caller's own calls have met since the last time, or a reset of the GPU.
  result<void> take_trouble() {
    HAFT_TRY(guarded([] { return result<void>{}; }));
    return first_error(take_unreported(), is_lost_ ? lost() : result<void>{});
  }

  /// With the context current, deletes the objects that other threads have let go of.
  void collect() noexcept {
    buffers_.collect();
    syncs_.collect();
  }

  gpu::buffer adopt(GLuint name) {
    buffers_.adopt(name, false);
    return {*this, id_of(name)};
  }
  gpu::event adopt(GLsync sync) {
    if (sync != nullptr) syncs_.adopt(sync, true);
    return {*this, id_of(sync)};
  }

  result<gpu::buffer> share(buffer_id id) final {
    return buffers_.hold(buffer_of(id)) ? gpu::buffer(*this, id) : gpu::buffer{};
  }
  result<gpu::event> share(event_id id) final {
    return syncs_.hold(sync_of(id)) ? gpu::event(*this, id) : gpu::event{};
  }
  void release(buffer_id id) noexcept final { release_from(buffers_, buffer_of(id)); }
  void release(event_id id) noexcept final { release_from(syncs_, sync_of(id)); }

  result<gpu::event> marker() final {
    return guarded([this]() -> result<gpu::event> {
      std::unique_ptr<std::remove_pointer_t<GLsync>, void (*)(GLsync)> sync(
          glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0), delete_object);
      HAFT_TRY(check("glFenceSync"));
      last_marker_ = syncs_.adopt(sync.get(), false);
      return gpu::event(*this, id_of(sync.release()));
    });
  }

  result<gpu::event_state> state_of(event_id id) final {
    HAFT_TRY_ASSIGN(const bool has_passed, passes_within(id, 0));
    // The core may drop this answer, and the caller's event for a failed download may be made only later.
    if (has_passed) report_later(deliver_downloads());
    return gpu::event_state{has_passed, syncs_[sync_of(id)].outcome};
  }

  result<void> wait(event_id id) final {
    constexpr GLuint64 second = 1'000'000'000;
    for (bool has_passed = false; !has_passed;) {
      HAFT_TRY_ASSIGN(has_passed, passes_within(id, second));
    }
    const result<void> delivered = deliver_downloads();
    return first_error(syncs_[sync_of(id)].outcome, delivered);
  }

  /// GL does not say in which context a sync object was made, so this holds for any that is not haft's own.
  result<bool> is_pending_elsewhere(event_id id) final { return syncs_[sync_of(id)].is_callers; }
  result<void> follow(event_id id) final {
    return run("glWaitSync", [&] { glWaitSync(sync_of(id), 0, GL_TIMEOUT_IGNORED); });
  }

  /// As `follow`, for an event that may also stand for writes to host memory. Uploads from there wait for it.
  result<void> barrier(event_id id) {
    if (!*is_pending_elsewhere(id)) return {};
    HAFT_TRY(follow(id));
    HAFT_TRY_ASSIGN(after_others_, marker());
    return {};
  }

  result<void> flush() final { return run("glFlush", glFlush); }
  result<void> finish() final {
    const result<void> finished = run("glFinish", glFinish).and_then([this] { return check_not_lost(); });
    return first_error(finished, is_reachable() ? deliver_downloads(true) : result<void>{});
  }

  /// Whether this is one of the context's fences, and a download may still have to be delivered. Any thread may ask.
  bool has_download_before(GLsync sync) const { return syncs_[sync].serial >= oldest_download_; }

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
    downloads_.push_back({std::move(staged), shape, address, std::move(kept), last_marker_});
    oldest_download_ = downloads_.front().serial;
    return done;
  }

  /// Waits for the downloads that have yet to write these bytes of the host's.
  result<void> await_downloads_into(const placement& bytes) {
    const auto last = std::find_if(downloads_.rbegin(), downloads_.rend(), [&](const download& one) {
      return host_bytes_of(one.shape, one.address).overlaps(bytes);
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

  std::size_t buffers_left() const { return buffers_.size(); }
  std::size_t syncs_left() const { return syncs_.size(); }

 private:
  struct download {
    gpu::buffer staged;
    rectangle shape;
    std::byte* address;
    gpu::event done;
    std::uint64_t serial;
  };

  template <class Name>
  void release_from(object_list<Name>& list, Name name) noexcept {
    if (!is_closed_) return list.release(name, is_reachable());
    const auto switched = switch_to_own();  // no later call would collect it
    list.release(name, is_reachable());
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
          guarded([&] { return read_rows(buffer_of(next.staged.get()), 0, next.shape, next.address); });
      if (!delivered) syncs_.fail_from(next.serial, delivered);
      outcome = first_error(outcome, delivered);
      downloads_.pop_front();
      oldest_download_ = downloads_.empty() ? UINT64_MAX : downloads_.front().serial;
    }
    return outcome;
  }

  using reset_query = GLenum(GL_APIENTRYP)();

  /// A reset is told only for a while, so haft leaves it to the caller to ask about a context of theirs.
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
  object_list<GLuint> buffers_;
  object_list<GLsync> syncs_;
  std::uint64_t last_marker_ = 0;
  std::list<download> downloads_;  // oldest first
  std::atomic<std::uint64_t> oldest_download_ = UINT64_MAX;
  gpu::event after_others_;  // follows the last barrier
};

}  // namespace haft::detail::gl
