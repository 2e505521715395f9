// The one owner of every OpenCL object.
#pragma once

#include <haft/opencl/check.hpp>

#include <memory>
#include <type_traits>

namespace haft::detail::cl {

inline cl_int retain(cl_mem handle) noexcept { return clRetainMemObject(handle); }
inline cl_int retain(cl_event handle) noexcept { return clRetainEvent(handle); }
inline cl_int retain(cl_context handle) noexcept { return clRetainContext(handle); }
inline cl_int retain(cl_command_queue handle) noexcept { return clRetainCommandQueue(handle); }
inline cl_int retain(cl_program handle) noexcept { return clRetainProgram(handle); }
inline cl_int retain(cl_kernel handle) noexcept { return clRetainKernel(handle); }

struct releaser {
  void operator()(cl_mem handle) const noexcept { clReleaseMemObject(handle); }
  void operator()(cl_event handle) const noexcept { clReleaseEvent(handle); }
  void operator()(cl_context handle) const noexcept { clReleaseContext(handle); }
  void operator()(cl_command_queue handle) const noexcept { clReleaseCommandQueue(handle); }
  void operator()(cl_program handle) const noexcept { clReleaseProgram(handle); }
  void operator()(cl_kernel handle) const noexcept { clReleaseKernel(handle); }
};

}  // namespace haft::detail::cl

namespace haft::opencl {

/// Holds one reference to a `cl_mem`, `cl_event`, `cl_context`, `cl_command_queue`, `cl_program` or `cl_kernel`, or is
/// null. Move-only.
template <class Handle>
class object {
 public:
  object() = default;

  /// Takes over the caller's reference.
  static object adopt(Handle handle) noexcept { return object(handle); }

  /// Retains the object. The caller keeps its own reference.
  static result<object> share(Handle handle) {
    HAFT_TRY(check(detail::cl::retain(handle), "retaining an OpenCL object"));
    return object(handle);
  }

  /// Calls a `clCreate...` function, whose last parameter is the status: `create("clCreateKernel", clCreateKernel,
  /// program, "blur")`.
  template <class Function, class... Arguments>
  static result<object> create(std::string_view what, Function function, Arguments... arguments) {
    cl_int status = CL_SUCCESS;
    object made(function(arguments..., &status));
    HAFT_TRY(check(status, what));
    return made;
  }

  Handle get() const noexcept { return handle_.get(); }
  explicit operator bool() const noexcept { return handle_ != nullptr; }

 private:
  explicit object(Handle handle) noexcept : handle_(handle) {}

  std::unique_ptr<std::remove_pointer_t<Handle>, detail::cl::releaser> handle_;
};

}  // namespace haft::opencl

namespace haft::detail::cl {

inline result<opencl::object<cl_command_queue>> create_queue(cl_context context, cl_device_id device) {
  return opencl::object<cl_command_queue>::create("clCreateCommandQueue", clCreateCommandQueue, context, device,
                                                  cl_command_queue_properties{0});
}

}  // namespace haft::detail::cl
