// The OpenCL functions that haft calls, which are those of version 1.2. They are looked up at the first call.
#pragma once

#include <haft/detail/gpu/driver_library.hpp>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <array>

static_assert(CL_TARGET_OPENCL_VERSION >= 120, "haft: define CL_TARGET_OPENCL_VERSION as 120 or later");

// clang-format off
#define HAFT_DETAIL_OPENCL_FUNCTIONS(X)                                                                                \
  X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo)                                        \
  X(clGetExtensionFunctionAddressForPlatform) X(clCreateContext) X(clRetainContext) X(clReleaseContext)                \
  X(clCreateCommandQueue) X(clGetCommandQueueInfo) X(clRetainCommandQueue) X(clReleaseCommandQueue) X(clFlush)         \
  X(clFinish) X(clCreateBuffer) X(clCreateSubBuffer) X(clGetMemObjectInfo) X(clRetainMemObject) X(clReleaseMemObject)  \
  X(clEnqueueMapBuffer) X(clEnqueueUnmapMemObject) X(clEnqueueReadBuffer) X(clEnqueueReadBufferRect)                   \
  X(clEnqueueWriteBuffer) X(clEnqueueWriteBufferRect) X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer)                    \
  X(clEnqueueMigrateMemObjects) X(clCreateProgramWithSource) X(clBuildProgram) X(clGetProgramBuildInfo)                \
  X(clRetainProgram) X(clReleaseProgram) X(clCreateKernel) X(clGetKernelWorkGroupInfo) X(clSetKernelArg)               \
  X(clRetainKernel) X(clReleaseKernel) X(clEnqueueNDRangeKernel) X(clEnqueueNativeKernel)                              \
  X(clEnqueueMarkerWithWaitList) X(clEnqueueBarrierWithWaitList) X(clGetEventInfo) X(clWaitForEvents)                  \
  X(clSetEventCallback) X(clRetainEvent) X(clReleaseEvent)
// clang-format on

namespace haft::detail::cl {

/// The ICD loader's status where no driver is installed. Every function gives it where there is no loader either.
inline constexpr cl_int platform_not_found = -1001;
inline constexpr int status_if_absent = platform_not_found;

#if defined(_WIN32)
inline constexpr std::array library_names{"OpenCL.dll"};
#else
/// The ICD loader on a desktop, and then what phones and boards have in its place.
inline constexpr std::array library_names{
    "libOpenCL.so.1",
    "libOpenCL.so",
    "libOpenCL-pixel.so",
    "libOpenCL-car.so",
    "libGLES_mali.so",
    "libmali.so",
    "libPVROCL.so",
    sizeof(void*) == 8 ? "/vendor/lib64/libOpenCL.so" : "/vendor/lib/libOpenCL.so",
    sizeof(void*) == 8 ? "/vendor/lib64/egl/libGLES_mali.so" : "/vendor/lib/egl/libGLES_mali.so",
    "/System/Library/Frameworks/OpenCL.framework/OpenCL",
};
#endif

// NOLINTBEGIN(readability-identifier-naming): the API's own names are declared
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"  // the successor of clCreateCommandQueue needs OpenCL 2.0
struct function_table : gpu::basic_function_table {
  HAFT_DETAIL_OPENCL_FUNCTIONS(HAFT_DETAIL_TABLE_MEMBER)

  /// Of OpenCL 3.0, so most phones and boards lack it.
  cl_mem (*clCreateBufferWithProperties)(cl_context, const cl_ulong*, cl_mem_flags, std::size_t, void*,
                                         cl_int*) = nullptr;

  function_table() noexcept {
    gpu::driver_library library(library_names);
    // The library on Google's phones has to be switched on, and then hands out its functions itself.
    const bool is_linked = gpu::driver_library::find_linked("clGetPlatformIDs") != nullptr;
    const auto enable = is_linked ? nullptr : reinterpret_cast<void (*)()>(library.find("enableOpenCL"));
    const auto hand_out =
        is_linked ? nullptr : reinterpret_cast<void* (*)(const char*)>(library.find("loadOpenCLPointer"));
    if (enable != nullptr) enable();
    const auto find = [&](const char* name) { return hand_out != nullptr ? hand_out(name) : library.find(name); };
    HAFT_DETAIL_TABLE_FIND(clCreateBufferWithProperties)
    missing = nullptr;  // that one is optional
    HAFT_DETAIL_OPENCL_FUNCTIONS(HAFT_DETAIL_TABLE_FIND)
  }
};
#pragma GCC diagnostic pop

/// Each shared library has its own, since a symbol that they shared would keep a plug-in loaded.
HAFT_DETAIL_HIDDEN inline const function_table& functions() noexcept {
  static const function_table table;
  return table;
}

// In this namespace, each function's own name stands for its entry in the table.
HAFT_DETAIL_OPENCL_FUNCTIONS(HAFT_DETAIL_TABLE_ENTRY)
// NOLINTEND(readability-identifier-naming)

}  // namespace haft::detail::cl
