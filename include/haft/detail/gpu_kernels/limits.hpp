// What the copy kernels may assume of a device.
#pragma once

#include <cstddef>
#include <cstdint>

namespace haft::detail::gpu {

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

}  // namespace haft::detail::gpu
