// The kernels of a copy as plain pointers, which a file can pass on without the engine's headers.
#pragma once

#include <haft/copy/conversion.hpp>

#include <cstddef>

namespace haft::detail {
namespace engine {

struct conversion_route;
struct conversion_run;
struct copy_job;
struct kernel_set;
struct planned_job;
struct schedule;
struct walk_share;

using conversion_kernel = void (*)(const conversion_run&) noexcept;

/// The kernels of one conversion at one vector level.
struct conversion_kernels {
  conversion_kernel singly;
  conversion_kernel in_vectors;             ///< For runs of `vector_run` elements or more.
  const conversion_route* route = nullptr;  ///< The steps, if the two kernels go through other types.
  bool uses_vectors = false;                ///< If not, `in_vectors` too takes one element at a time in some step.

  static constexpr std::ptrdiff_t vector_run = 16;
};

/// Runs a schedule that ends in a conversion. A pointer, so that a plain copy does not compile the converter.
using converting_walk = void (*)(const schedule&, const copy_job&, const std::byte*, std::byte*,
                                 const walk_share&) noexcept;

}  // namespace engine

struct copy_kernels {
  const engine::kernel_set* moves = nullptr;  ///< For elements of the source's size.
  engine::conversion_kernels conversions{};   ///< Unset in a plain move.
};

struct host_kernels {
  copy_kernels converting{};
  engine::converting_walk walk = nullptr;            ///< Null in a plain move.
  const engine::kernel_set* narrow_moves = nullptr;  ///< For the narrower of the two types. Only a device needs them.
  /// Null for a move or a cast, which has no arguments, so that it does not compile their checks.
  decltype(check_conversion)* check_arguments = nullptr;
};

}  // namespace haft::detail
