// The OpenCL C of one variant.
#pragma once

#include <haft/detail/gpu_kernels/convert_source.hpp>
#include <haft/detail/gpu_kernels/element_kernel.hpp>
#include <haft/detail/gpu_kernels/limits.hpp>
#include <haft/detail/gpu_kernels/row_kernel.hpp>
#include <haft/detail/gpu_kernels/tile_kernel.hpp>
#include <haft/detail/gpu_kernels/universal_kernel.hpp>
#include <haft/detail/gpu_kernels/vector_source.hpp>

#include <string>

namespace haft::detail::gpu {

inline std::string source_of(const kernel_variant& variant, const kernel_limits& limits) {
  std::string text =
      "enum { NO_LISTS, SHORT_LISTS, LONG_LISTS };\n"
      "enum { STRIDED, PATTERN, ALIGNED, SHIFTED, REVERSED, WRAPPING };\n";
  const auto define = [&](std::string_view name, auto value) {
    text += join("#define ", name, " ", static_cast<int>(value), "\n");
  };
  define("SOURCE_TYPE", variant.source);
  define("DESTINATION_TYPE", variant.destination);
  define("KIND", variant.kind);
  define("READS", variant.reads);
  define("LISTS", variant.lists);
  define("CHANNEL_VARIES", variant.channel_varies);
  define("WIDE", variant.wide);
  define("SOURCE_BYTES", variant.source_bytes);
  define("DESTINATION_BYTES", variant.destination_bytes);
  define("LANES", variant.lanes);
  define("ROUNDS", variant.rounds);
  define("DOUBLES", limits.doubles && std::max(variant.source_bytes, variant.destination_bytes) == 8);
  define("EXACT_DIVISION", limits.exact_division);
  define("HALF_DENORMALS", limits.half_denormals);
  define("BLOCKS_FIT", limits.blocks_fit);
  define("OPTIMISES", limits.optimises);
  text += join(arguments_source, convert_source);
  switch (variant.family) {
    case kernel_family::elements:
      return join(text, vector_source, element_source);
    case kernel_family::rows:
      return join(text, vector_source, row_source);
    case kernel_family::tiles:
      return join(text, vector_source, tile_source);
    default:
      return join(text, universal_source);
  }
}

}  // namespace haft::detail::gpu
