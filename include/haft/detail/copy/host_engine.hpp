// Where a file finds the host's engine. By default it compiles the engine itself, with the kernels of its own copies.
// With HAFT_SEPARATE_COMPILATION it calls the one in the file that includes <haft/runtime/kernels.hpp>.
#pragma once

#include <haft/copy/conversion.hpp>
#include <haft/copy/executor.hpp>
#include <haft/detail/copy/copy_end.hpp>
#include <haft/detail/host_copy/host_kernels.hpp>

#include <concepts>
#include <cstddef>
#include <memory>
#include <type_traits>

#if !defined(HAFT_SEPARATE_COMPILATION)
#include <haft/detail/host_copy/host_copy.hpp>
#endif

namespace haft::detail {

// The linker prints this name if that file is missing.
namespace include_haft_runtime_kernels_hpp_in_one_source_file {

/// For any conversion that `check_conversion` accepts.
host_kernels kernels_for(dtype source, dtype destination, conversion_kind kind) noexcept;

// These call the functions of the same names in <haft/detail/host_copy/host_copy.hpp>.
result<void> run_copy(const std::byte* source, geometry from, std::byte* destination, geometry to,
                      const element_conversion& conversion, const host_kernels& kernels, const executor& threads,
                      std::ptrdiff_t channel_blocks);
result<void> copy_pointers(const std::byte* source, geometry from, std::byte* destination, geometry to,
                           const element_conversion& conversion, const host_kernels& kernels, const executor& threads);
result<void> copy_handles(const copy_end<host>& source, const copy_end<host>& destination,
                          const element_conversion& conversion, const host_kernels& kernels, const executor& threads);
std::shared_ptr<const engine::planned_job> plan_job(geometry from, geometry to, const element_conversion& conversion,
                                                    const host_kernels& kernels);
result<void> run_planned(const engine::planned_job& planned, const std::byte* source, std::byte* destination,
                         const executor& threads);

}  // namespace include_haft_runtime_kernels_hpp_in_one_source_file

#if defined(HAFT_SEPARATE_COMPILATION)
namespace host_engine = include_haft_runtime_kernels_hpp_in_one_source_file;
#else
namespace host_engine = engine;
#endif

/// The kernels for a conversion from `S` to `D`, or between their carriers. The narrow moves may be unset.
template <class S, class D, class Conversion>
host_kernels kernels_of() noexcept {
#if defined(HAFT_SEPARATE_COMPILATION)
  constexpr conversion_kind kind = erase_conversion<S, D>(Conversion{}).kind;
  return host_engine::kernels_for(dtype_of<S>, dtype_of<D>, kind);
#else
  return engine::host_kernels_at<carrier<S>, carrier<D>, Conversion>(engine::best_vector_level());
#endif
}

template <class S, class D>
const engine::kernel_set* narrow_move_kernels() noexcept {
  using narrower = std::conditional_t<(sizeof(S) < sizeof(D)), S, D>;
  return kernels_of<narrower, narrower, cast>().converting.moves;
}

}  // namespace haft::detail
