// By which mechanism a device shares each kind of foreign memory. docs/dev/drivers.md has the table.
#pragma once

#include <haft/detail/base/text.hpp>
#include <haft/detail/gpu/imports.hpp>
#include <haft/opencl/devices.hpp>

#include <algorithm>
#include <cstdint>
#include <string_view>

namespace haft::opencl {

using detail::gpu::import_mechanism;
using detail::gpu::import_route;

}  // namespace haft::opencl

namespace haft::detail::cl {

// Values from the OpenCL registry, which not every version of cl_ext.h has.
inline constexpr std::intptr_t arm_import_type = 0x40B2;
inline constexpr std::intptr_t arm_import_host = 0x40B3;
inline constexpr std::intptr_t arm_import_dma_buf = 0x40B4;
inline constexpr std::intptr_t arm_import_protected = 0x40B5;
inline constexpr cl_uint khr_importable_handle_types = 0x204F;
inline constexpr cl_uint khr_device_uuid = 0x106A;
inline constexpr cl_uint khr_opaque_fd_handle = 0x2060;
inline constexpr cl_uint khr_dma_buf_handle = 0x2067;
inline constexpr cl_uint qcom_end_padding = 0x40A0;
inline constexpr cl_uint qcom_page_size = 0x40A1;
inline constexpr std::string_view qcom_dma_buf_extension = "cl_qcom_dmabuf_host_ptr";
inline constexpr std::string_view qcom_ion_extension = "cl_qcom_ion_host_ptr";

/// The extensions' entry points, each null where the platform lacks it.
struct extension_functions {
  using import_function = cl_mem(CL_API_CALL*)(cl_context, cl_mem_flags, const std::intptr_t*, void*, std::size_t,
                                               cl_int*);
  using handover_function = cl_int(CL_API_CALL*)(cl_command_queue, cl_uint, const cl_mem*, cl_uint, const cl_event*,
                                                 cl_event*);
  using semaphore_function = cl_int(CL_API_CALL*)(cl_command_queue, cl_uint, void* const*, const cl_ulong*, cl_uint,
                                                  const cl_event*, cl_event*);

  import_function import_arm = nullptr;
  handover_function acquire_khr = nullptr;
  handover_function release_khr = nullptr;
  void*(CL_API_CALL* create_semaphore)(cl_context, const cl_ulong*, cl_int*) = nullptr;
  cl_int(CL_API_CALL* release_semaphore)(void*) = nullptr;
  semaphore_function signal_semaphores = nullptr;
  semaphore_function wait_semaphores = nullptr;

  /// A pointer is no proof of support, so each is looked up only if the device lists its extension.
  explicit extension_functions(const opencl::device_info& device) {
    const auto find = [&]<class Function>(Function& function, std::string_view extension, const char* name) {
      if (!device.has_extension(extension)) return;
      function = reinterpret_cast<Function>(clGetExtensionFunctionAddressForPlatform(device.platform, name));
    };
    find(import_arm, "cl_arm_import_memory", "clImportMemoryARM");
    find(acquire_khr, "cl_khr_external_memory", "clEnqueueAcquireExternalMemObjectsKHR");
    find(release_khr, "cl_khr_external_memory", "clEnqueueReleaseExternalMemObjectsKHR");
    constexpr std::string_view semaphores = "cl_khr_external_semaphore_opaque_fd";
    find(create_semaphore, semaphores, "clCreateSemaphoreWithPropertiesKHR");
    find(release_semaphore, semaphores, "clReleaseSemaphoreKHR");
    find(signal_semaphores, semaphores, "clEnqueueSignalSemaphoresKHR");
    find(wait_semaphores, semaphores, "clEnqueueWaitSemaphoresKHR");
  }

  bool imports_by_khr() const noexcept {
    return acquire_khr != nullptr && release_khr != nullptr && functions().clCreateBufferWithProperties != nullptr;
  }
  bool imports_semaphores() const noexcept {
    return create_semaphore != nullptr && release_semaphore != nullptr && signal_semaphores != nullptr &&
           wait_semaphores != nullptr;
  }
};

/// Gives the name under which the device offers one kind of Arm's import, or none. Older drivers list no kinds, and
/// import both host memory and dma-bufs.
inline std::string_view arm_route_name(const opencl::device_info& device, const extension_functions& functions,
                                       std::string_view kind) {
  if (functions.import_arm == nullptr) return {};
  if (device.has_extension(kind)) return kind;
  const bool lists_kinds =
      device.has_extension("cl_arm_import_memory_host") || device.has_extension("cl_arm_import_memory_dma_buf");
  return lists_kinds ? "" : "cl_arm_import_memory";
}

/// Its kernels run in this process, on whatever address they are given.
inline bool is_pocl_cpu(const opencl::device_info& device) {
  return (device.type & CL_DEVICE_TYPE_CPU) != 0 && device.unified_memory &&
         device.platform_name == "Portable Computing Language";
}

/// Every driver accepts CL_MEM_USE_HOST_PTR and many then work on a copy, so it counts only where it is known to share.
inline result<opencl::import_route> host_route(const opencl::device_info& device,
                                               const extension_functions& functions) {
  using route = opencl::import_route;
  constexpr cl_uint intel = 0x8086;
  if (const auto name = arm_route_name(device, functions, "cl_arm_import_memory_host"); !name.empty()) {
    const std::size_t line = std::max<std::size_t>(device.cache_line, 1);
    return route{opencl::import_mechanism::arm_import, name, line, line};
  }
  if (!device.unified_memory)
    return gpu::no_route(device.name, "host memory", "the device's memory is separate from the host's");
  if (is_pocl_cpu(device)) return route{opencl::import_mechanism::use_host_ptr, "CL_MEM_USE_HOST_PTR"};
  if (device.vendor_id == intel && contains_ignoring_case(device.platform_name, "Intel")) {
    return route{opencl::import_mechanism::use_host_ptr, "CL_MEM_USE_HOST_PTR", 64, 64};
  }
  return gpu::no_route(device.name, "host memory",
                       "it lacks cl_arm_import_memory_host, and its CL_MEM_USE_HOST_PTR is not known to share");
}

/// Intel's driver takes dma-bufs without listing cl_khr_external_memory_dma_buf, so the device is asked as well.
inline result<bool> takes_khr_dma_buf(const opencl::device_info& device, const extension_functions& functions) {
  if (!functions.imports_by_khr()) return false;
  if (device.has_extension("cl_khr_external_memory_dma_buf")) return true;
  inquiry ask(clGetDeviceInfo, device.id);
  const auto types = ask.list<cl_uint>(khr_importable_handle_types);
  const result<void> asked = ask.outcome("asking for the importable handle types");
  if (!asked && asked.error().driver_code() == CL_INVALID_VALUE) return false;  // it does not know the question
  HAFT_TRY(asked);
  return std::find(types.begin(), types.end(), khr_dma_buf_handle) != types.end();
}

inline result<opencl::import_route> dma_buf_route(const opencl::device_info& device,
                                                  const extension_functions& functions) {
  using route = opencl::import_route;
  if (const auto name = arm_route_name(device, functions, "cl_arm_import_memory_dma_buf"); !name.empty()) {
    return route{opencl::import_mechanism::arm_import, name};
  }
  HAFT_TRY_ASSIGN(const bool is_khr, takes_khr_dma_buf(device, functions));
  if (is_khr) return route{opencl::import_mechanism::khr_external, "cl_khr_external_memory_dma_buf"};
  for (const std::string_view name : {qcom_dma_buf_extension, qcom_ion_extension}) {
    if (!device.has_extension(name)) continue;
    inquiry ask(clGetDeviceInfo, device.id);
    const route found{.by = opencl::import_mechanism::qcom_host_ptr,
                      .name = name,
                      .alignment = ask.value<std::size_t>(qcom_page_size),
                      .end_padding = ask.value<std::size_t>(qcom_end_padding)};
    HAFT_TRY(ask.outcome("asking for the page size and padding"));
    return found;
  }
  if (is_pocl_cpu(device)) return route{opencl::import_mechanism::use_host_ptr, "mmap and CL_MEM_USE_HOST_PTR"};
  if (device.has_extension("cl_khr_external_memory_dma_buf")) {
    return gpu::no_route(device.name, "a dma-buf", "cl_khr_external_memory_dma_buf needs an OpenCL 3.0 loader");
  }
  return gpu::no_route(device.name, "a dma-buf",
                       "it has none of cl_arm_import_memory_dma_buf, cl_khr_external_memory_dma_buf, "
                       "cl_qcom_dmabuf_host_ptr and cl_qcom_ion_host_ptr");
}

inline result<opencl::import_route> protected_route(const opencl::device_info& device,
                                                    const extension_functions& functions, bool profiling) {
  if (functions.import_arm == nullptr || !device.has_extension("cl_arm_import_memory_protected")) {
    return gpu::no_route(device.name, "a protected dma-buf", "it lacks cl_arm_import_memory_protected");
  }
  if (profiling) return gpu::no_route(device.name, "a protected dma-buf", "the queue has profiling enabled");
  return opencl::import_route{opencl::import_mechanism::arm_import, "cl_arm_import_memory_protected"};
}

}  // namespace haft::detail::cl
