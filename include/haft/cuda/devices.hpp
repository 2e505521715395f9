// Finds CUDA devices.
#pragma once

#include <haft/cuda/check.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <vector>

namespace haft::cuda {

struct device_info {
  int ordinal = 0;  ///< As the CUDA runtime and PyTorch count devices.
  std::string name;
  std::array<std::uint8_t, 16> uuid{};
  int compute_capability = 0;  ///< 90 for version 9.0.
  int driver_version = 0;      ///< 12040 for a driver of CUDA 12.4.
  std::size_t buffer_alignment = 256;
  std::size_t max_allocation = 0;  ///< All of its memory.
  bool has_memory_pools = false;   ///< It allocates and frees in a stream's order.
  bool registers_host_memory = false;
  bool exports_memory = false;

  static constexpr bool is_gpu() noexcept { return true; }
};

}  // namespace haft::cuda

namespace haft::detail::cu {

/// Loads and initialises the driver, which does nothing after the first time.
inline result<void> start_driver() {
  const function_table& table = functions();
  if (table.cuInit == nullptr) {
    return fail(errc::no_device, "no CUDA driver was found; install NVIDIA's driver, which has ",
                std::string_view(library_names[0]));
  }
  if (table.missing != nullptr) {
    return fail(errc::no_device, "the CUDA driver lacks ", std::string_view(table.missing),
                "; install one for CUDA 11.4 or later");
  }
  const CUresult status = cuInit(0);
  if (status != CUDA_ERROR_NO_DEVICE && status != CUDA_ERROR_STUB_LIBRARY) return check(status, "cuInit");
  return error(errc::no_device,
               status == CUDA_ERROR_NO_DEVICE
                   ? "no CUDA device was found; check nvidia-smi and CUDA_VISIBLE_DEVICES"
                   : "libcuda.so is the toolkit's stub; install NVIDIA's driver, and take the stubs off the path",
               static_cast<int>(status));
}

/// The driver's handle of a device is its ordinal.
inline result<cuda::device_info> describe(CUdevice device) {
  cuda::device_info found;
  found.ordinal = device;
  std::array<char, 256> name{};
  HAFT_TRY(check(cuDeviceGetName(name.data(), static_cast<int>(name.size()) - 1, device), "cuDeviceGetName"));
  found.name = name.data();
  CUuuid id{};
  HAFT_TRY(check(cuDeviceGetUuid(&id, device), "cuDeviceGetUuid"));
  found.uuid = std::bit_cast<decltype(found.uuid)>(id);
  HAFT_TRY(check(cuDriverGetVersion(&found.driver_version), "cuDriverGetVersion"));
  HAFT_TRY(check(cuDeviceTotalMem(&found.max_allocation, device), "cuDeviceTotalMem"));
  found.max_allocation = std::min<std::size_t>(found.max_allocation, PTRDIFF_MAX);

  CUresult status = CUDA_SUCCESS;
  const auto ask = [&](CUdevice_attribute question) {
    int answer = 0;
    if (status == CUDA_SUCCESS) status = cuDeviceGetAttribute(&answer, question, device);
    return answer;
  };
  found.compute_capability = 10 * ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  found.compute_capability += ask(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  found.has_memory_pools = ask(CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED) != 0;
  found.registers_host_memory =
      ask(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED) != 0 && ask(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY) != 0;
  found.exports_memory = ask(CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) != 0;
  HAFT_TRY(check(status, "cuDeviceGetAttribute"));
  return found;
}

}  // namespace haft::detail::cu

namespace haft::cuda {

/// Every device, by its ordinal. If there is none, it fails and says what to install. It opens no context.
inline result<std::vector<device_info>> devices() {
  HAFT_TRY(detail::cu::start_driver());
  int count = 0;
  HAFT_TRY(check(detail::cu::cuDeviceGetCount(&count), "cuDeviceGetCount"));
  if (count == 0) return detail::fail(errc::no_device, "no CUDA device was found");
  std::vector<device_info> found;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    HAFT_TRY(check(detail::cu::cuDeviceGet(&device, ordinal), "cuDeviceGet"));
    HAFT_TRY_ASSIGN(device_info one, detail::cu::describe(device));
    found.push_back(std::move(one));
  }
  return found;
}

}  // namespace haft::cuda
