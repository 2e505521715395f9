// Finds OpenCL devices.
#pragma once

#include <haft/opencl/check.hpp>

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

namespace haft::opencl {

struct device_info {
  cl_device_id id = nullptr;
  cl_platform_id platform = nullptr;
  std::string name;
  std::string platform_name;
  std::string version;  ///< As the driver gives it: "OpenCL 3.0 ...".
  std::string extensions;
  cl_device_type type = 0;
  cl_uint vendor_id = 0;
  bool unified_memory = false;
  std::size_t buffer_alignment = 1;  ///< In bytes: of every buffer that the driver allocates, and of a sub-buffer.
  std::size_t cache_line = 0;
  std::size_t max_allocation = 0;

  bool is_gpu() const noexcept { return (type & CL_DEVICE_TYPE_GPU) != 0; }

  bool has_extension(std::string_view extension) const { return detail::gpu::lists(extensions.c_str(), extension); }
};

}  // namespace haft::opencl

namespace haft::detail::cl {

inline result<void> check_loaded() {
  const function_table& table = functions();
  if (table.missing == nullptr) return {};
  if (table.clGetPlatformIDs != nullptr) {
    return fail(errc::no_device, "the OpenCL library lacks ", std::string_view(table.missing),
                "; install one for OpenCL 1.2 or later");
  }
  return fail(errc::no_device,
              "no OpenCL library was found; install the ICD loader and your GPU's driver, or PoCL to run on the CPU "
              "(on Debian and Ubuntu: apt install ocl-icd-libopencl1 pocl-opencl-icd)");
}

inline result<opencl::device_info> describe(cl_device_id id) {
  constexpr cl_uint host_unified_memory = 0x1035;  // deprecated since OpenCL 2.0, with nothing in its place
  inquiry ask(clGetDeviceInfo, id);
  opencl::device_info found;
  found.id = id;
  found.platform = ask.value<cl_platform_id>(CL_DEVICE_PLATFORM);
  found.name = ask.text(CL_DEVICE_NAME);
  found.version = ask.text(CL_DEVICE_VERSION);
  found.extensions = ask.text(CL_DEVICE_EXTENSIONS);
  found.type = ask.value<cl_device_type>(CL_DEVICE_TYPE);
  found.vendor_id = ask.value<cl_uint>(CL_DEVICE_VENDOR_ID);
  found.unified_memory = ask.value<cl_bool>(host_unified_memory) == CL_TRUE;
  found.buffer_alignment = std::max(1U, ask.value<cl_uint>(CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8);
  found.cache_line = ask.value<cl_uint>(CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE);
  found.max_allocation =
      static_cast<std::size_t>(std::min<cl_ulong>(ask.value<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE), PTRDIFF_MAX));
  HAFT_TRY(ask.outcome("clGetDeviceInfo"));
  inquiry ask_platform(clGetPlatformInfo, found.platform);
  found.platform_name = ask_platform.text(CL_PLATFORM_NAME);
  HAFT_TRY(ask_platform.outcome("clGetPlatformInfo"));
  return found;
}

/// Which of haft's code a device can run.
struct runnable {
  bool host_code = false;  ///< It is the CPU itself, and takes native kernels.
  bool kernels = false;    ///< It has a compiler, which the embedded profile makes optional.
  std::size_t units = 1;   ///< Its compute units. A CPU's driver has a thread for each.
};

inline result<runnable> runnable_on(const opencl::device_info& device) {
  inquiry ask(clGetDeviceInfo, device.id);
  const auto runs = ask.value<cl_device_exec_capabilities>(CL_DEVICE_EXECUTION_CAPABILITIES);
  const bool has_compiler = ask.value<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) != CL_FALSE;
  const auto units = ask.value<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS);
  HAFT_TRY(ask.outcome("clGetDeviceInfo"));
  const bool is_cpu = (device.type & ~cl_device_type{CL_DEVICE_TYPE_DEFAULT}) == CL_DEVICE_TYPE_CPU;
  return runnable{.host_code = is_cpu && (runs & CL_EXEC_NATIVE_KERNEL) != 0, .kernels = has_compiler, .units = units};
}

/// Calls `clGetPlatformIDs` or `clGetDeviceIDs` for the count, then for the list. `none` is its status for no entries.
template <class Id, class Get>
result<std::vector<Id>> list_ids(std::string_view what, cl_int none, Get get) {
  cl_uint count = 0;
  if (const cl_int status = get(0U, nullptr, &count); status != none) HAFT_TRY(check(status, what));
  std::vector<Id> ids(count);
  if (count != 0) HAFT_TRY(check(get(count, ids.data(), nullptr), what));
  return ids;
}

inline result<void> list_devices(cl_platform_id platform, std::vector<opencl::device_info>& into) {
  const auto ids = list_ids<cl_device_id>("clGetDeviceIDs", CL_DEVICE_NOT_FOUND, [&](auto... rest) {
    return clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, rest...);
  });
  HAFT_TRY(ids);
  for (cl_device_id id : *ids) {
    inquiry ask(clGetDeviceInfo, id);
    const auto is_available = ask.value<cl_bool>(CL_DEVICE_AVAILABLE);
    HAFT_TRY(ask.outcome("clGetDeviceInfo"));
    if (is_available == CL_FALSE) continue;
    HAFT_TRY_ASSIGN(opencl::device_info found, describe(id));
    const auto after_gpus = std::ranges::find_if_not(into, &opencl::device_info::is_gpu);
    into.insert(found.is_gpu() ? after_gpus : into.end(), std::move(found));
  }
  return {};
}

}  // namespace haft::detail::cl

namespace haft::opencl {

/// Every available device of every platform, GPUs first. A platform whose driver is broken is passed over. If there is
/// no device at all, it fails and says what to install.
inline result<std::vector<device_info>> devices() {
  HAFT_TRY(detail::cl::check_loaded());
  const auto platforms = detail::cl::list_ids<cl_platform_id>("clGetPlatformIDs", detail::cl::platform_not_found,
                                                              detail::cl::clGetPlatformIDs);
  HAFT_TRY(platforms);
  std::vector<device_info> found;
  result<void> trouble;
  for (cl_platform_id platform : *platforms) {
    if (auto listed = detail::cl::list_devices(platform, found); !listed) trouble = std::move(listed);
  }
  if (found.empty()) {
    HAFT_TRY(trouble);
    return detail::fail(errc::no_device, platforms->empty() ? "no OpenCL platform" : "no OpenCL device",
                        " was found; install your GPU's OpenCL driver, or PoCL to run on the CPU "
                        "(on Debian and Ubuntu: apt install pocl-opencl-icd)");
  }
  return found;
}

}  // namespace haft::opencl
