// A variant as the specialization constants of the SPIR-V module that spirv_source.hpp describes.
#pragma once

#include <haft/detail/gpu_kernels/plan.hpp>

#include <array>
#include <string_view>

namespace haft::detail::gpu {

struct specialization_constant {
  std::string_view name;  ///< In the shader.
  uint value;
};

/// A constant's place in the list is its id. The GLSL prelude takes the first as the size of a group.
inline auto specialization_of(const kernel_variant& variant, std::size_t group_size) noexcept {
  const auto constant = [](std::string_view name, auto value) {
    return specialization_constant{name, static_cast<uint>(value)};
  };
  return std::array{constant("LARGEST_GROUP", group_size),
                    constant("FAMILY", variant.family),
                    constant("FIXED_SOURCE_TYPE", variant.source_type),
                    constant("FIXED_DESTINATION_TYPE", variant.destination_type),
                    constant("FIXED_KIND", variant.kind),
                    constant("FIXED_READS", variant.reads),
                    constant("LISTS", variant.lists),
                    constant("LANES", variant.lanes),
                    constant("ROUNDS", variant.rounds),
                    constant("LOCAL_WORDS", variant.local_bytes / 4),
                    constant("IN_FLOATS", variant.in_floats),
                    constant("CHANNEL_VARIES", variant.channel_varies),
                    constant("SOURCES", variant.sources),
                    constant("FIXED_SAMPLE_BYTES", variant.sample_bytes),
                    constant("FIXED_IS_WIDE", variant.is_wide),
                    constant("FIXED_CHANNELS", variant.channels),
                    constant("HAS_RECORDS", variant.has_records),
                    constant("PACKS", variant.packs),
                    constant("FIXED_SOURCE_BITS", variant.source_bits),
                    constant("FIXED_DESTINATION_BITS", variant.destination_bits),
                    constant("FIXED_SCALE_TYPE", variant.scale_type),
                    constant("HAS_ZERO_POINTS", variant.has_zero_points)};
}

struct optional_function {
  std::string_view name;
  bool is_reached;
};

/// The module's large functions, of which a variant's constants leave most unreached. A driver may inline them all
/// before it finds that out, so their calls are taken out of the module first.
inline auto optional_functions_of(const kernel_variant& variant) noexcept {
  const auto has_kind = [&](conversion_kind kind) { return !variant.is_universal() && variant.kind == kind; };
  const bool has_vectors = variant.family == kernel_family::rows || variant.family == kernel_family::tiles;
  const bool finds_ranges = variant.family == kernel_family::ranges;
  const bool in_floats = variant.in_floats && !variant.has_scales();
  const bool in_integers = !variant.in_floats && !variant.has_scales();
  return std::array<optional_function, 13>{{{"run_elements", !has_vectors && !variant.has_source_list()},
                                            {"run_narrow", variant.is_narrow() && !finds_ranges},
                                            {"run_ranges", finds_ranges},
                                            {"run_lanes", variant.lanes > 1},
                                            {"convert_carrier", !variant.has_scales()},
                                            {"scale_exactly", variant.has_scales()},
                                            {"scale_in_floats", variant.has_scales()},
                                            {"run_pictures", variant.resamples()},
                                            {"run_rows", variant.family == kernel_family::rows},
                                            {"run_tiles", variant.family == kernel_family::tiles},
                                            {"convert_in_floats", in_floats && !has_kind(conversion_kind::move)},
                                            {"convert_in_integers", in_integers && !has_kind(conversion_kind::cast)},
                                            {"recode", in_integers}}};
}

}  // namespace haft::detail::gpu
