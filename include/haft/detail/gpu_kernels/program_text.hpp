// The source of one variant: its constants, a language's prelude, and the parts of the kernels that it needs.
#pragma once

#include <haft/detail/gpu_kernels/choice.hpp>
#include <haft/detail/gpu_kernels/narrow_kernel.hpp>
#include <haft/detail/gpu_kernels/narrow_source.hpp>
#include <haft/detail/gpu_kernels/number_source.hpp>
#include <haft/detail/gpu_kernels/preludes.hpp>
#include <haft/detail/gpu_kernels/range_kernel.hpp>
#include <haft/detail/gpu_kernels/resample_kernel.hpp>
#include <haft/detail/gpu_kernels/tile_kernel.hpp>
#include <haft/detail/gpu_kernels/vector_source.hpp>

#include <string>

namespace haft::detail::gpu {

/// The macros that a program starts with. The constructor defines those that are the same for all variants.
class definitions {
 public:
  std::string text;

  explicit definitions(const kernel_limits& limits) {
    names({"BOOLEAN", "SIGNED", "UNSIGNED", "FLOATING"});
    names({"MOVE", "CAST", "AFFINE", "QUANTIZE", "DEQUANTIZE"});
    names({"NO_LISTS", "SHORT_LISTS", "LONG_LISTS"});
    names({"STRIDED", "PATTERN", "ALIGNED", "SHIFTED", "REVERSED", "WRAPPING", "ALTERNATE"});
    for (const auto& [name, type] : {std::pair{"I8", dtype::i8},
                                     {"I16", dtype::i16},
                                     {"I32", dtype::i32},
                                     {"F16", dtype::f16},
                                     {"BF16", dtype::bf16},
                                     {"F32", dtype::f32},
                                     {"F64", dtype::f64}}) {
      number(name, type_code(facts_of(type)));
    }
    flag("IEEE_FLOATS", limits.floats == float_quality::ieee);
    flag("DOUBLES", limits.doubles);
    flag("WIDE_INTEGERS", limits.wide_integers);
    flag("EXACT_HALVES", limits.exact_halves);
    flag("BLOCKS_FIT", limits.blocks_fit);
    flag("OPTIMISES", limits.optimises);
    define("ARGUMENT_TYPES", join(loop_argument::text, copy_arguments::text, tile_loop::text, tile_shape::text,
                                  picture_record::text, resample_shape::text, narrow_shape::text));
  }

  void define(std::string_view name, std::string_view as) { text += join("#define ", name, " ", as, "\n"); }
  void flag(std::string_view name, bool is_set) { define(name, is_set ? "1" : "0"); }
  void number(std::string_view name, auto value) { define(name, join(static_cast<uint>(value), "u")); }
  void arguments(std::string_view own) { define("ARGUMENTS", join("copy_arguments job; ", own)); }

 private:
  void names(std::initializer_list<std::string_view> of_an_enum) {
    for (const std::string_view& name : of_an_enum) number(name, &name - of_an_enum.begin());
  }
};

inline std::string source_of(const kernel_variant& variant, const kernel_limits& limits, std::string_view prelude) {
  const bool is_universal = variant.is_universal();
  const bool is_tiled = variant.family == kernel_family::tiles;
  definitions head(limits);
  const auto constant_or_argument = [&](std::string_view name, auto value, std::string_view argument) {
    is_universal ? head.define(name, argument) : head.number(name, value);
  };
  constant_or_argument("SOURCE_TYPE", variant.source_type, "job.source_type");
  constant_or_argument("DESTINATION_TYPE", variant.destination_type, "job.destination_type");
  constant_or_argument("KIND", variant.kind, "job.kind");
  constant_or_argument("READS", variant.reads, "job.reads");
  head.number("LISTS", variant.lists);
  head.number("LANES", variant.lanes);
  head.number("ROUNDS", variant.rounds);
  head.number("LARGEST_GROUP", limits.group_size);
  head.number("LOCAL_WORDS", variant.local_bytes / 4);
  head.flag("UNIVERSAL", is_universal);
  head.flag("IN_FLOATS", variant.in_floats);
  head.flag("MAY_USE_FLOATS", variant.in_floats && !variant.has_scales());
  head.flag("MAY_USE_INTEGERS", !variant.in_floats);
  head.flag("HAS_TABLE", variant.has_table());
  head.flag("CHANNEL_VARIES", variant.channel_varies);
  head.flag("RESAMPLES", variant.resamples());
  head.flag("HAS_SOURCE_LIST", variant.has_source_list());
  head.arguments(variant.resamples()   ? "resample_shape shape;"
                 : variant.is_narrow() ? "narrow_shape narrow;"
                 : is_tiled            ? "tile_shape tile;"
                                       : "");
  std::string more_sources;
  for (std::size_t slot = 1; slot < variant.sources; ++slot) more_sources += join("DO(", slot, ")");
  head.define("EACH_MORE_SOURCE(DO)", more_sources);
  head.define("SOURCES", join(std::size_t{variant.sources}));
  constant_or_argument("SAMPLE_BYTES", variant.sample_bytes, "shape.sample_bytes");
  constant_or_argument("IS_WIDE", variant.is_wide, "shape.is_wide");
  constant_or_argument("CHANNELS", variant.channels, "shape.channels");
  head.number("HAS_RECORDS", variant.has_records);
  head.number("PACKS", variant.packs);
  constant_or_argument("SOURCE_BITS", variant.source_bits, "narrow.source_bits");
  constant_or_argument("DESTINATION_BITS", variant.destination_bits, "narrow.destination_bits");
  constant_or_argument("SCALE_TYPE", variant.scale_type, "narrow.scale_type");
  head.flag("HAS_ZERO_POINTS", variant.has_zero_points);

  const bool converts = is_universal || variant.is_narrow() || variant.kind != conversion_kind::move;
  const std::string text =
      join(head.text, prelude, place_source, converts ? number_source : "", converts ? convert_source : move_source);
  if (variant.resamples()) return join(text, resample_source);
  if (variant.is_narrow()) {
    return join(text, narrow_source, variant.family == kernel_family::ranges ? range_source : narrow_kernel_source);
  }
  if (is_universal || variant.family == kernel_family::elements) return join(text, element_source);
  return join(text, vector_source, is_tiled ? tile_source : row_source);
}

}  // namespace haft::detail::gpu
