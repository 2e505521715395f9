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
                    constant("PACKS", variant.packs)};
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
  return std::array<optional_function, 7>{
      {{"run_elements", !has_vectors && !variant.resamples()},
       {"run_pictures", variant.resamples()},
       {"run_rows", variant.family == kernel_family::rows},
       {"run_tiles", variant.family == kernel_family::tiles},
       {"convert_in_floats", variant.in_floats && !has_kind(conversion_kind::move)},
       {"convert_in_integers", !variant.in_floats && !has_kind(conversion_kind::cast)},
       {"recode", !variant.in_floats}}};
}

}  // namespace haft::detail::gpu
