// Compiles the host's copy engine with the kernels for all element types. `copy` and `fill` of an `any_tensor` need it,
// and with HAFT_SEPARATE_COMPILATION every other copy does too. Include it in exactly one source file of a program, and
// of each plug-in that copies. Give that file nothing else to do: it is slow to compile.
#pragma once

#include <haft/detail/copy/host_engine.hpp>
#include <haft/detail/copy/packed_walk.hpp>
#include <haft/detail/erased/any_copy.hpp>
#include <haft/detail/erased/kernel_table.hpp>
#include <haft/detail/host_copy/host_copy.hpp>
#include <haft/runtime/copy.hpp>

// NOLINTBEGIN(misc-definitions-in-headers): that is what this header is for
namespace haft::detail::include_haft_runtime_kernels_hpp_in_one_source_file {

host_kernels kernels_for(dtype source, dtype destination, conversion_kind kind) noexcept {
  const element_conversion carried = between_carriers({source, destination, kind});
  return engine::kernel_table::kernels_for({carried.source, carried.destination, carried.kind});
}

result<void> run_copy(const std::byte* source, geometry from, std::byte* destination, geometry to,
                      const element_conversion& conversion, const host_kernels& kernels, const executor& threads,
                      std::ptrdiff_t channel_blocks) {
  return engine::run_copy(source, from, destination, to, conversion, kernels, threads, channel_blocks);
}

result<void> copy_pointers(const std::byte* source, geometry from, std::byte* destination, geometry to,
                           const element_conversion& conversion, const host_kernels& kernels, const executor& threads) {
  return engine::copy_pointers(source, from, destination, to, conversion, kernels, threads);
}

result<void> copy_handles(const copy_end<host>& source, const copy_end<host>& destination,
                          const element_conversion& conversion, const host_kernels& kernels, const executor& threads) {
  return engine::copy_handles(source, destination, conversion, kernels, threads);
}

std::shared_ptr<const engine::planned_job> plan_job(geometry from, geometry to, const element_conversion& conversion,
                                                    const host_kernels& kernels) {
  return engine::plan_job(from, to, conversion, kernels);
}

result<void> run_planned(const engine::planned_job& planned, const std::byte* source, std::byte* destination,
                         const executor& threads) {
  return engine::run_planned(planned, source, destination, threads);
}

result<void> run_packed(const narrow_job& job, narrow_hook hook) { return engine::run_packed(job, hook); }

result<void> copy_any(const any_tensor& source, const any_tensor& destination, const element_conversion* given,
                      const executor& threads) {
  return any_copy::copy(source, destination, given, threads);
}

result<void> fill_any(const any_tensor& destination, dtype type, const void* value, const executor& threads) {
  return any_copy::fill(destination, type, value, threads);
}

}  // namespace haft::detail::include_haft_runtime_kernels_hpp_in_one_source_file
// NOLINTEND(misc-definitions-in-headers)
