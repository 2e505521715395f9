// What the copy kernels may assume of a device.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>
#include <haft/opencl/devices.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace haft::detail::cl {

struct kernel_limits {
  std::size_t group_size = 1;
  std::size_t local_bytes = 0;
  bool doubles = false;
  bool exact_floats = true;     ///< They round to nearest, and have infinities and NaN, as in the full profile.
  bool denormals = false;       ///< Arithmetic on floats does not flush them to zero.
  bool exact_division = false;  ///< The compiler can round a division of floats correctly.
  bool half_denormals = true;   ///< Loads and stores of f16 do not flush them, as the embedded profile lets them.
  bool blocks_fit = true;       ///< A plan fits in a kernel's arguments. The embedded profile may allow only 256 bytes.
  bool optimises = true;        ///< Oclgrind cannot run all that its own optimiser emits.
  /// A copy of fewer bytes takes about as long as its launch, so all such copies share one program.
  std::uint64_t specialise_from = std::uint64_t{1} << 17;
  /// A copy whose operands span as many bytes counts in 64 bits. The margin is for the last work-group.
  std::uint64_t wide_from = (std::uint64_t{1} << 31) - (std::uint64_t{1} << 16);
};

inline result<kernel_limits> limits_of(const opencl::device_info& device) {
  constexpr std::size_t largest_useful_group = 256;
  constexpr std::size_t most_argument_bytes = sizeof(copy_arguments) + sizeof(tile_arguments) + 4 * sizeof(cl_ulong);
  inquiry ask(clGetDeviceInfo, device.id);
  const auto item_sizes = ask.list<std::size_t>(CL_DEVICE_MAX_WORK_ITEM_SIZES);
  const auto floats = ask.value<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG);
  kernel_limits found;
  found.group_size = std::min({largest_useful_group, ask.value<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE),
                               item_sizes.empty() ? std::size_t{1} : item_sizes.front()});
  found.local_bytes = static_cast<std::size_t>(ask.value<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE));
  found.doubles = device.has_extension("cl_khr_fp64");
  found.exact_floats = (floats & CL_FP_ROUND_TO_NEAREST) != 0 && (floats & CL_FP_INF_NAN) != 0;
  found.denormals = (floats & CL_FP_DENORM) != 0;
  found.exact_division = found.denormals && (floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
  found.half_denormals = ask.text(CL_DEVICE_PROFILE) != "EMBEDDED_PROFILE";
  found.blocks_fit = ask.value<std::size_t>(CL_DEVICE_MAX_PARAMETER_SIZE) >= most_argument_bytes;
  found.optimises = device.platform_name != "Oclgrind";
  HAFT_TRY(ask.outcome("clGetDeviceInfo"));
  return found;
}

}  // namespace haft::detail::cl
