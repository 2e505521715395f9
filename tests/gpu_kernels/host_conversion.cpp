#include "host_conversion.hpp"

#include <haft/detail/host_copy/convert_element.hpp>

#include <cstring>

namespace haft::test {
namespace {

template <class S, class D, class Conversion>
void convert(const element_conversion& given, std::size_t channel, const std::byte* from, std::byte* to) {
  S value;
  D converted;
  std::memcpy(&value, from, sizeof value);
  if constexpr (std::same_as<Conversion, detail::cast>) {
    converted = detail::element_cast<D>(value);
  } else if constexpr (std::same_as<Conversion, affine>) {
    converted = detail::convert_element<D, affine>(value, given.scale[channel], given.bias[channel]);
  } else {
    converted = detail::convert_element<D, Conversion>(value, given.scale[channel], given.zero_point[channel]);
  }
  std::memcpy(to, &converted, sizeof converted);
}

void move(const element_conversion& given, std::size_t /*channel*/, const std::byte* from, std::byte* to) {
  std::memcpy(to, from, size_of(given.source));
}

template <class S, class D>
element_function function_for(conversion_kind kind) {
  if constexpr (detail::real<S> && detail::quantized<D>) {
    if (kind == conversion_kind::quantize) return convert<S, D, quantize>;
  }
  if constexpr (detail::quantized<S> && detail::real<D>) {
    if (kind == conversion_kind::dequantize) return convert<S, D, dequantize>;
  }
  if (kind == conversion_kind::affine) return convert<S, D, affine>;
  return kind == conversion_kind::cast && !std::same_as<S, D> ? convert<S, D, detail::cast> : nullptr;
}

template <class... Types>
struct among {
  template <class S>
  static element_function from(const element_conversion& given) {
    element_function found = nullptr;
    ((found = dtype_of<Types> == given.destination ? function_for<S, Types>(given.kind) : found), ...);
    return found;
  }

  static element_function find(const element_conversion& given) {
    element_function found = nullptr;
    ((found = dtype_of<Types> == given.source ? from<Types>(given) : found), ...);
    return found;
  }
};

}  // namespace

element_function host_function(const element_conversion& conversion) {
  if (conversion.kind == conversion_kind::move) return move;
  return among<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
               std::uint64_t, f16, bf16, float, double, f8_e4m3, f8_e5m2, f8_e8m0>::find(conversion);
}

}  // namespace haft::test
