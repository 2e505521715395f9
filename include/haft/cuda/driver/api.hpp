// The functions of CUDA's driver API that haft calls, which are those of version 11.4. They are looked up at the first
// call.
#pragma once

#include <haft/detail/gpu/driver_library.hpp>

#include <cuda.h>

#include <array>

static_assert(CUDA_VERSION >= 11020, "haft: the CUDA backend needs the headers of CUDA 11.2 or later");

// Each has the suffix of its symbol. cuda.h renames functions by macros, which differ with its version and with nvcc's
// option for per-thread streams, so every file of a program would otherwise ask for different ones.
// clang-format off
#define HAFT_DETAIL_CUDA_FUNCTIONS(X)                                                                                  \
  X(cuInit, "") X(cuDriverGetVersion, "") X(cuGetErrorName, "") X(cuDeviceGetCount, "") X(cuDeviceGet, "")             \
  X(cuDeviceGetName, "") X(cuDeviceGetAttribute, "") X(cuDeviceGetUuid, "_v2") X(cuDeviceTotalMem, "_v2")              \
  X(cuDevicePrimaryCtxGetState, "") X(cuDevicePrimaryCtxRetain, "") X(cuDevicePrimaryCtxRelease, "_v2")                \
  X(cuCtxGetCurrent, "") X(cuCtxPushCurrent, "_v2") X(cuCtxPopCurrent, "_v2") X(cuCtxGetDevice, "")                    \
  X(cuThreadExchangeStreamCaptureMode, "")                                                                             \
  X(cuStreamCreate, "") X(cuStreamDestroy, "_v2") X(cuStreamGetCtx, "") X(cuStreamIsCapturing, "")                     \
  X(cuStreamQuery, "") X(cuStreamSynchronize, "") X(cuStreamWaitEvent, "") X(cuLaunchHostFunc, "")                     \
  X(cuEventCreate, "") X(cuEventDestroy, "_v2") X(cuEventRecord, "") X(cuEventQuery, "") X(cuEventSynchronize, "")     \
  X(cuMemAlloc, "_v2") X(cuMemFree, "_v2") X(cuMemAllocAsync, "") X(cuMemFreeAsync, "") X(cuMemHostAlloc, "")          \
  X(cuMemFreeHost, "") X(cuMemHostRegister, "_v2") X(cuMemHostUnregister, "") X(cuPointerGetAttributes, "")            \
  X(cuMemcpyHtoDAsync, "_v2") X(cuMemcpyDtoHAsync, "_v2") X(cuMemcpyDtoDAsync, "_v2") X(cuMemcpy3DAsync, "_v2")        \
  X(cuMemsetD8Async, "") X(cuMemsetD16Async, "") X(cuMemsetD32Async, "")                                               \
  X(cuModuleLoadData, "") X(cuModuleUnload, "") X(cuModuleGetFunction, "") X(cuLaunchKernel, "")                       \
  X(cuMemGetAllocationGranularity, "") X(cuMemCreate, "") X(cuMemRelease, "") X(cuMemExportToShareableHandle, "")      \
  X(cuMemImportFromShareableHandle, "") X(cuMemAddressReserve, "") X(cuMemAddressFree, "") X(cuMemMap, "")             \
  X(cuMemUnmap, "") X(cuMemSetAccess, "") X(cuImportExternalMemory, "") X(cuExternalMemoryGetMappedBuffer, "")         \
  X(cuDestroyExternalMemory, "") X(cuImportExternalSemaphore, "") X(cuDestroyExternalSemaphore, "")                    \
  X(cuSignalExternalSemaphoresAsync, "") X(cuWaitExternalSemaphoresAsync, "")
// clang-format on

namespace haft::detail::cu {

inline constexpr int status_if_absent = CUDA_ERROR_NO_DEVICE;
#if defined(_WIN32)
inline constexpr std::array library_names{"nvcuda.dll"};
#else
inline constexpr std::array library_names{"libcuda.so.1", "libcuda.so"};
#endif

#define HAFT_DETAIL_CUDA_MEMBER(name, suffix) HAFT_DETAIL_TABLE_MEMBER(name)
#define HAFT_DETAIL_CUDA_FIND(name, suffix) set(name, #name suffix, library.find(#name suffix));
#define HAFT_DETAIL_CUDA_ENTRY(name, suffix) HAFT_DETAIL_TABLE_ENTRY(name)

// NOLINTBEGIN(readability-identifier-naming): the API's own names are declared
struct function_table : gpu::basic_function_table {
  HAFT_DETAIL_CUDA_FUNCTIONS(HAFT_DETAIL_CUDA_MEMBER)

  function_table() noexcept {
    gpu::driver_library library(library_names);
    HAFT_DETAIL_CUDA_FUNCTIONS(HAFT_DETAIL_CUDA_FIND)
  }
};

/// Each shared library has its own, since a symbol that they shared would keep a plug-in loaded.
HAFT_DETAIL_HIDDEN inline const function_table& functions() noexcept {
  static const function_table table;
  return table;
}

// In this namespace, each function's own name stands for its entry in the table.
HAFT_DETAIL_CUDA_FUNCTIONS(HAFT_DETAIL_CUDA_ENTRY)
// NOLINTEND(readability-identifier-naming)

}  // namespace haft::detail::cu
