// The stream that has a context's commands, and the objects that are destroyed once it has passed them.
#pragma once

#include <haft/cuda/driver/native_context.hpp>

#include <atomic>
#include <memory>
#include <thread>

namespace haft::detail::cu {

/// Objects that queued commands may be using. CUDA itself keeps nothing alive for those.
struct resource {
  resource() = default;
  resource(const resource&) = delete;
  resource& operator=(const resource&) = delete;
  virtual ~resource() = default;

  /// Queues the release of its objects, and gives whether it could.
  virtual bool release_in(CUstream /*stream*/) noexcept { return false; }

  // These are for the time after it has been retired.
  event_object last_needed;
  resource* next = nullptr;
};

[[gnu::cold]] inline error refused_in_capture() {
  return fail(errc::invalid_state,
              "the stream is being captured in a graph, which takes only copies, fills and uses on the device; make "
              "this call before or after the capture");
}

class ordered_stream {
 public:
  /// The context outlives it, and so does a stream of the caller's until `close`.
  ordered_stream(native_context& in, CUstream given, stream_object own) noexcept
      : context_(in), own_(std::move(own)), given_(given == nullptr ? CU_STREAM_LEGACY : given) {}
  ordered_stream(const ordered_stream&) = delete;
  ordered_stream& operator=(const ordered_stream&) = delete;
  ~ordered_stream() { close(); }

  /// On another thread, CU_STREAM_PER_THREAD would name another stream. The legacy stream stands in for it there, since
  /// that keeps order with every thread's default stream.
  CUstream get() const noexcept {
    return given_ == CU_STREAM_PER_THREAD && std::this_thread::get_id() != thread_ ? CU_STREAM_LEGACY : given_;
  }

  /// The legacy stream also counts as captured while a stream that it would wait for is.
  bool is_captured(CUstream stream) const noexcept {
    CUstreamCaptureStatus found = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult status = call_in(context_.get(), cuStreamIsCapturing, stream, &found);
    return status == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || found != CU_STREAM_CAPTURE_STATUS_NONE;
  }
  bool is_captured() const noexcept { return is_captured(get()); }

  /// Comes before each call that would break a capture.
  result<void> check_not_captured() const { return is_captured() ? refused_in_capture() : result<void>{}; }

  /// Whether all of its commands have ended. After an error of the device, none is left to run.
  bool is_idle() const noexcept { return context_.status_of(cuStreamQuery, get()) != CUDA_ERROR_NOT_READY; }

  result<void> finish() {
    HAFT_TRY(check_not_captured());
    result<void> finished = context_.call("cuStreamSynchronize", cuStreamSynchronize, get());
    collect();
    return finished;
  }

  /// An event for all that is in a stream of this context now.
  result<event_object> record(CUstream stream) const {
    if (is_captured(stream)) return refused_in_capture();
    HAFT_TRY_ASSIGN(event_object made,
                    event_object::create(context_, "cuEventCreate", cuEventCreate, unsigned{CU_EVENT_DISABLE_TIMING}));
    HAFT_TRY(context_.call("cuEventRecord", cuEventRecord, made.get(), stream));
    return made;
  }

  /// Destroys it after all that is in the stream now, which may be in a later call. It does not wait.
  void retire(std::unique_ptr<resource> unused) noexcept {
    if (is_closed_) return;
    keep(unused.release());
    collect();
  }

  /// Destroys what has been retired and is no longer needed. During a capture it does nothing.
  void collect() noexcept {
    if (retired_ == nullptr || is_captured()) return;
    for (resource* rest = retired_.exchange(nullptr); rest != nullptr;) {
      std::unique_ptr<resource> one(std::exchange(rest, rest->next));
      if (is_needed(*one)) keep(one.release());
    }
  }

  /// Waits for the stream, and never touches it again. If it is being captured, nothing tells when its commands end, so
  /// all objects are left to the CUDA context.
  void close() noexcept {
    if (is_closed_) return;
    if (is_captured()) {
      context_.is_abandoned = true;
    } else {
      context_.status_of(cuStreamSynchronize, get());
    }
    is_closed_ = true;
    for (resource* rest = retired_.exchange(nullptr); rest != nullptr;) delete std::exchange(rest, rest->next);
  }

 private:
  void keep(resource* one) noexcept {
    one->next = retired_;
    while (!retired_.compare_exchange_weak(one->next, one)) continue;
  }

  /// If the driver refuses an event, it is asked again the next time.
  bool is_needed(resource& one) const noexcept {
    if (one.release_in(get()) || is_idle()) return false;
    if (one.last_needed.get() != nullptr) {
      return context_.status_of(cuEventQuery, one.last_needed.get()) == CUDA_ERROR_NOT_READY;
    }
    one.last_needed = record(get()).value_or({});
    return true;
  }

  native_context& context_;
  stream_object own_;
  CUstream given_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::atomic<resource*> retired_ = nullptr;
  std::atomic<bool> is_closed_ = false;
};

}  // namespace haft::detail::cu
