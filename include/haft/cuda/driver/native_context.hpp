// A `CUcontext`, through which every call of the driver goes, and the one owner of every object in it.
#pragma once

#include <haft/cuda/devices.hpp>

#include <memory>
#include <utility>

namespace haft::detail::cu {

/// Makes a driver call with this context current, and then puts back the one that was.
template <class Function, class... Arguments>
CUresult call_in(CUcontext context, Function function, Arguments... arguments) noexcept {
  CUcontext current = nullptr;
  if (cuCtxGetCurrent(&current) == CUDA_SUCCESS && current == context) return function(arguments...);
  if (const CUresult pushed = cuCtxPushCurrent(context); pushed != CUDA_SUCCESS) return pushed;
  const CUresult status = function(arguments...);
  cuCtxPopCurrent(&current);
  return status;
}

/// It holds a reference to a primary context. CUDA counts none to any other, so that has to outlive it.
class native_context {
 public:
  static result<std::shared_ptr<native_context>> primary(cuda::device_info device) {
    auto made = std::make_shared<native_context>(std::move(device));
    HAFT_TRY(made->retain_primary());
    return made;
  }

  static result<std::shared_ptr<native_context>> share(CUcontext given) {
    CUdevice device = 0;
    HAFT_TRY(check(call_in(given, cuCtxGetDevice, &device), "cuCtxGetDevice"));
    HAFT_TRY_ASSIGN(cuda::device_info described, describe(device));
    auto made = std::make_shared<native_context>(std::move(described));
    unsigned flags = 0;
    int has_primary = 0;
    HAFT_TRY(check(cuDevicePrimaryCtxGetState(device, &flags, &has_primary), "cuDevicePrimaryCtxGetState"));
    if (has_primary != 0) HAFT_TRY(made->retain_primary());
    made->handle_ = given;
    return made;
  }

  explicit native_context(cuda::device_info of) noexcept : device(std::move(of)) {}
  native_context(const native_context&) = delete;
  native_context& operator=(const native_context&) = delete;
  ~native_context() {
    if (has_retained_ && !is_abandoned) cuDevicePrimaryCtxRelease(device.ordinal);
  }

  const cuda::device_info device;
  /// Nothing is destroyed any more, because commands that haft cannot wait for may still need it.
  bool is_abandoned = false;

  CUcontext get() const noexcept { return handle_; }

  /// For the time of the call, the thread is in the relaxed mode of graph capture. In the default mode, a capture on
  /// any stream of the process would be broken by a query or an allocation of haft's, which have nothing to do with it.
  template <class Function, class... Arguments>
  CUresult status_of(Function function, Arguments... arguments) const noexcept {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    const bool is_relaxed = cuThreadExchangeStreamCaptureMode(&mode) == CUDA_SUCCESS;
    const CUresult status = call_in(handle_, function, arguments...);
    if (is_relaxed) cuThreadExchangeStreamCaptureMode(&mode);
    return status;
  }
  template <class Function, class... Arguments>
  result<void> call(std::string_view what, Function function, Arguments... arguments) const {
    return check(status_of(function, arguments...), what);
  }

 private:
  result<void> retain_primary() {
    HAFT_TRY(check(cuDevicePrimaryCtxRetain(&handle_, device.ordinal), "cuDevicePrimaryCtxRetain"));
    has_retained_ = true;
    return {};
  }

  CUcontext handle_ = nullptr;
  bool has_retained_ = false;
};

/// Owns one of the driver's objects, or is null. The context outlives it.
template <class Handle, CUresult (*function_table::*Destroy)(Handle)>
class object {
 public:
  object() = default;
  object(const native_context& in, Handle adopted) noexcept : context_(&in), handle_(adopted) {}
  object(object&& other) noexcept : context_(other.context_), handle_(other.release()) {}
  object& operator=(object other) noexcept {
    std::swap(context_, other.context_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~object() {
    if (handle_ != Handle{} && !context_->is_abandoned) context_->status_of(functions().*Destroy, handle_);
  }

  /// Calls a function whose first parameter takes the new handle.
  template <class Function, class... Arguments>
  static result<object> create(const native_context& in, std::string_view what, Function function,
                               Arguments... arguments) {
    Handle made{};
    HAFT_TRY(in.call(what, function, &made, arguments...));
    return object(in, made);
  }

  Handle get() const noexcept { return handle_; }
  Handle release() noexcept { return std::exchange(handle_, Handle{}); }

 private:
  const native_context* context_ = nullptr;
  Handle handle_{};
};

using stream_object = object<CUstream, &function_table::cuStreamDestroy>;
using event_object = object<CUevent, &function_table::cuEventDestroy>;
using memory_object = object<CUdeviceptr, &function_table::cuMemFree>;

/// A stream that the legacy default stream neither waits for nor holds up.
inline result<stream_object> create_stream(const native_context& in) {
  return stream_object::create(in, "cuStreamCreate", cuStreamCreate, unsigned{CU_STREAM_NON_BLOCKING});
}

}  // namespace haft::detail::cu
