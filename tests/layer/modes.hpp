// The kinds of driver that the layer can play, and what each reports about itself.
#pragma once

#include "driver.hpp"

#include <CL/cl_ext.h>

#include <cstdio>
#include <cstdlib>

namespace haft::test::layer {

enum class host_pointers { shared, shared_if_aligned, copied };
enum class import_route { none, arm, khr, qcom };

struct mode {
  std::string_view name;
  const char* platform = nullptr;  ///< Null keeps the driver's own identity.
  const char* vendor = nullptr;
  cl_uint vendor_id = 0;
  const char* device = nullptr;
  bool unified_memory = true;
  host_pointers use_host_ptr = host_pointers::copied;
  bool maps_move = false;  ///< Each map of an ordinary buffer is separate memory at a new address.
  cl_uint sub_buffer_alignment = 128;
  import_route route = import_route::none;
  std::vector<std::string_view> extensions{};
  cl_version extension_version = CL_MAKE_VERSION(1, 0, 0);
  bool is_embedded = false;  ///< It has the embedded profile's least arguments and local memory, and flushes f16.
  bool has_compiler = true;  ///< As it is reported. An embedded device's compiler lacks 64-bit integers.
  cl_device_fp_config embedded_floats = CL_FP_ROUND_TO_ZERO;
  std::size_t page_size = 4096;
  cl_uint handle_type = CL_EXTERNAL_MEMORY_HANDLE_DMA_BUF_KHR;  ///< What the route `khr` imports.

  std::size_t argument_bytes() const { return is_embedded ? 256 : 1024; }
  bool disguised() const { return platform != nullptr; }
};

inline constexpr std::size_t cache_line = 64;
inline constexpr std::size_t qcom_end_padding = 64;

inline mode mali(std::string_view name, cl_version version) {
  return {.name = name,
          .platform = "ARM Platform",
          .vendor = "ARM",
          .vendor_id = 0x13B5,
          .device = "Mali (test layer)",
          .maps_move = true,
          .route = import_route::arm,
          .extensions = {"cl_arm_import_memory", "cl_arm_import_memory_host", "cl_arm_import_memory_dma_buf",
                         "cl_arm_import_memory_protected"},
          .extension_version = version};
}

/// It lists no kinds of import, and its kernel has large pages.
inline mode old_mali() {
  mode old = mali("arm-old", CL_MAKE_VERSION(1, 0, 0));
  old.extensions = {"cl_arm_import_memory"};
  old.page_size = 16384;
  return old;
}

inline mode adreno(std::string_view name, std::vector<std::string_view> extensions) {
  return {.name = name,
          .platform = "QUALCOMM Snapdragon(TM)",
          .vendor = "QUALCOMM",
          .vendor_id = 0x5143,
          .device = "QUALCOMM Adreno(TM) (test layer)",
          .route = import_route::qcom,
          .extensions = std::move(extensions)};
}

inline mode embedded(std::string_view name, bool has_compiler, cl_device_fp_config floats) {
  return {.name = name,
          .platform = "Embedded Platform",
          .vendor = "Test vendor",
          .vendor_id = 0xFFF0,
          .device = "Embedded GPU (test layer)",
          .unified_memory = false,
          .maps_move = true,
          .is_embedded = true,
          .has_compiler = has_compiler,
          .embedded_floats = floats};
}

inline mode mode_named(std::string_view name) {
  const std::vector<mode> modes{
      {.name = "strict", .use_host_ptr = host_pointers::shared},
      {.name = "discrete",
       .platform = "Discrete Platform",
       .vendor = "Test vendor",
       .vendor_id = 0xFFF0,
       .device = "Discrete GPU (test layer)",
       .unified_memory = false,
       .maps_move = true,
       .sub_buffer_alignment = 512},
      {.name = "intel",
       .platform = "Intel(R) OpenCL Graphics",
       .vendor = "Intel(R) Corporation",
       .vendor_id = 0x8086,
       .device = "Intel(R) Graphics (test layer)",
       .use_host_ptr = host_pointers::shared_if_aligned,
       .route = import_route::khr,
       .extensions = {"cl_khr_external_memory"},
       .extension_version = CL_MAKE_VERSION(0, 9, 1)},
      mali("arm", CL_MAKE_VERSION(1, 1, 0)),
      mali("arm-1.0", CL_MAKE_VERSION(1, 0, 0)),
      old_mali(),
      {.name = "khr",
       .platform = "External Memory Platform",
       .vendor = "Test vendor",
       .vendor_id = 0xFFF0,
       .device = "Integrated GPU (test layer)",
       .route = import_route::khr,
       .extensions = {"cl_khr_external_memory", "cl_khr_external_memory_dma_buf"}},
      {.name = "opaque",
       .platform = "External Memory Platform",
       .vendor = "Test vendor",
       .vendor_id = 0xFFF0,
       .device = "Discrete GPU (test layer)",
       .unified_memory = false,
       .maps_move = true,
       .route = import_route::khr,
       .extensions = {"cl_khr_external_memory", "cl_khr_external_memory_opaque_fd", "cl_khr_device_uuid"},
       .handle_type = CL_EXTERNAL_MEMORY_HANDLE_OPAQUE_FD_KHR},
      adreno("qcom", {"cl_qcom_ext_host_ptr", "cl_qcom_ext_host_ptr_iocoherent", "cl_qcom_dmabuf_host_ptr"}),
      adreno("qcom-ion", {"cl_qcom_ion_host_ptr"}),
      embedded("embedded", true, CL_FP_ROUND_TO_NEAREST | CL_FP_INF_NAN),
      embedded("embedded-no-compiler", false, CL_FP_ROUND_TO_ZERO),
  };
  for (const mode& candidate : modes) {
    if (candidate.name == name) return candidate;
  }
  // The loader would pass over a layer that merely failed to start, and the tests would run unchecked.
  std::fputs(text("test layer: HAFT_TEST_DRIVER=", name, " is not a mode\n").c_str(), stderr);
  std::abort();
}

inline const mode& played() {
  static const mode* const chosen = [] {
    const char* const name = std::getenv("HAFT_TEST_DRIVER");
    return new mode(mode_named(name != nullptr ? name : "strict"));  // Never freed: callbacks can outlive main.
  }();
  return *chosen;
}

/// The driver's Khronos extensions, and the mode's.
inline std::vector<cl_name_version> disguise(std::vector<cl_name_version> extensions) {
  std::erase_if(extensions, [](const cl_name_version& own) {
    const std::string_view name = own.name;
    return !name.starts_with("cl_khr_") || name.starts_with("cl_khr_external_memory") || name == "cl_khr_device_uuid";
  });
  for (const std::string_view name : played().extensions) {
    cl_name_version& added = extensions.emplace_back();
    added.version = played().extension_version;
    name.copy(added.name, name.size());
  }
  return extensions;
}

inline std::string names_of(const std::vector<cl_name_version>& extensions) {
  std::string names;
  for (const cl_name_version& extension : extensions) names += text(names.empty() ? "" : " ", extension.name);
  return names;
}

inline cl_int reply_with_handle_types(reply out) {
  return played().route == import_route::khr ? out.value(played().handle_type) : CL_INVALID_VALUE;
}

inline cl_int get_platform_info(cl_platform_id platform, cl_platform_info name, std::size_t capacity, void* value,
                                std::size_t* size) {
  if (!played().disguised()) return driver.clGetPlatformInfo(platform, name, capacity, value, size);
  const reply out{capacity, value, size};
  const auto extensions = [&] {
    return disguise(ask_list<cl_name_version>(driver.clGetPlatformInfo, platform, CL_PLATFORM_EXTENSIONS_WITH_VERSION));
  };
  switch (name) {
    case CL_PLATFORM_NAME:
      return out.string(played().platform);
    case CL_PLATFORM_VENDOR:
      return out.string(played().vendor);
    case CL_PLATFORM_VERSION:
      return out.string("OpenCL 3.0 test layer");
    case CL_PLATFORM_ICD_SUFFIX_KHR:
      return out.string("TEST");
    case CL_PLATFORM_EXTENSIONS:
      return out.string(names_of(extensions()));
    case CL_PLATFORM_EXTENSIONS_WITH_VERSION:
      return out.list(extensions());
    case CL_PLATFORM_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR:
      return reply_with_handle_types(out);
    default:
      return driver.clGetPlatformInfo(platform, name, capacity, value, size);
  }
}

inline cl_int get_device_info(cl_device_id device, cl_device_info name, std::size_t capacity, void* value,
                              std::size_t* size) {
  if (!played().disguised()) return driver.clGetDeviceInfo(device, name, capacity, value, size);
  const reply out{capacity, value, size};
  const auto extensions = [&] {
    return disguise(ask_list<cl_name_version>(driver.clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS_WITH_VERSION));
  };
  if (played().is_embedded && name == CL_DEVICE_PROFILE) return out.string("EMBEDDED_PROFILE");
  if (played().is_embedded && name == CL_DEVICE_SINGLE_FP_CONFIG) return out.value(played().embedded_floats);
  if (played().is_embedded && name == CL_DEVICE_LOCAL_MEM_SIZE) return out.value<cl_ulong>(1024);
  if (!played().has_compiler && name == CL_DEVICE_COMPILER_AVAILABLE) return out.value<cl_bool>(CL_FALSE);
  switch (name) {
    case CL_DEVICE_MAX_PARAMETER_SIZE:
      return out.value(played().argument_bytes());
    case CL_DEVICE_NAME:
      return out.string(played().device);
    case CL_DEVICE_VENDOR:
      return out.string(played().vendor);
    case CL_DEVICE_VENDOR_ID:
      return out.value(played().vendor_id);
    case CL_DEVICE_TYPE:
      return out.value<cl_device_type>(CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_VERSION:
      return out.string("OpenCL 3.0 test layer");
    case CL_DEVICE_OPENCL_C_VERSION:
      return out.string("OpenCL C 1.2 test layer");
    case CL_DRIVER_VERSION:
      return out.string("1.0");
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
      return out.value<cl_bool>(played().unified_memory ? CL_TRUE : CL_FALSE);
    case CL_DEVICE_SVM_CAPABILITIES:
      return out.value<cl_device_svm_capabilities>(0);
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN:
      return out.value<cl_uint>(played().sub_buffer_alignment * 8);
    case CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE:
      return out.value<cl_uint>(cache_line);
    case CL_DEVICE_EXTENSIONS:
      return out.string(names_of(extensions()));
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
      return out.list(extensions());
    case CL_DEVICE_EXTERNAL_MEMORY_IMPORT_HANDLE_TYPES_KHR:
      return reply_with_handle_types(out);
    case CL_DEVICE_UUID_KHR:
      return out.value(std::array<cl_uchar, CL_UUID_SIZE_KHR>{1});
    case CL_DEVICE_PAGE_SIZE_QCOM:
      return played().route == import_route::qcom ? out.value(played().page_size) : CL_INVALID_VALUE;
    case CL_DEVICE_EXT_MEM_PADDING_IN_BYTES_QCOM:
      return played().route == import_route::qcom ? out.value(qcom_end_padding) : CL_INVALID_VALUE;
    default:
      return driver.clGetDeviceInfo(device, name, capacity, value, size);
  }
}

/// The type to ask the driver for, whose CPU plays a GPU.
inline cl_device_type real_type(cl_device_type wanted) {
  if (!played().disguised()) return wanted;
  decline_unless((wanted & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT)) != 0, CL_DEVICE_NOT_FOUND,
                 "the only device is a GPU");
  return CL_DEVICE_TYPE_CPU;
}

inline cl_int get_device_ids(cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id* devices,
                             cl_uint* count) {
  if (count != nullptr) *count = 0;
  return driver.clGetDeviceIDs(platform, real_type(type), capacity, devices, count);
}

inline cl_context create_context_from_type(const cl_context_properties* properties, cl_device_type type,
                                           void (*notify)(const char*, const void*, std::size_t, void*), void* data,
                                           cl_int* error) {
  return driver.clCreateContextFromType(properties, real_type(type), notify, data, error);
}

}  // namespace haft::test::layer
