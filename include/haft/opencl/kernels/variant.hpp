// What tells one program from another, and the text and options that each is built from.
#pragma once

#include <haft/opencl/kernels/arguments.hpp>
#include <haft/opencl/kernels/convert_source.hpp>
#include <haft/opencl/kernels/limits.hpp>
#include <haft/opencl/kernels/universal_kernel.hpp>

#include <string>

namespace haft::detail::cl {

enum class kernel_family : std::uint8_t { universal };
enum class list_kind : std::uint8_t { none, in_arguments, in_buffer };

/// No extent, stride or offset is part of it.
struct kernel_variant {
  kernel_family family = kernel_family::universal;
  dtype source = dtype::u64;
  dtype destination = dtype::u64;
  conversion_kind kind = conversion_kind::move;
  list_kind lists = list_kind::in_arguments;
  bool wide = false;

  friend bool operator==(const kernel_variant&, const kernel_variant&) = default;
};

inline std::string source_of(const kernel_variant& variant, const kernel_limits& limits) {
  std::string text = "enum { NO_LISTS, SHORT_LISTS, LONG_LISTS };\n";
  const auto define = [&](std::string_view name, auto value) {
    text += join("#define ", name, " ", static_cast<int>(value), "\n");
  };
  define("WIDE", variant.wide);
  define("LISTS", variant.lists);
  define("SOURCE_BYTES", 8);
  define("DESTINATION_BYTES", 8);
  define("DOUBLES", limits.doubles);
  define("EXACT_DIVISION", limits.exact_division);
  return join(text, arguments_source, convert_source, universal_source);
}

}  // namespace haft::detail::cl
