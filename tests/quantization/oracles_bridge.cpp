// Casts and block scales behind a C interface, for oracles_test.py. Tensors are dense, and types go by their names.
#include <haft/haft.hpp>
#include <haft/runtime/block_scales.hpp>
#include <haft/runtime/runtime.hpp>

#include <string_view>

namespace {

haft::dtype type_named(std::string_view name) {
  for (const auto& row : haft::detail::dtype_table) {
    if (row.name == name) return row.type;
  }
  return haft::dtype::boolean;
}

template <class T>
bool cast_as(std::string_view name, std::span<std::uint8_t> bytes, std::span<float> floats, bool narrows) {
  if (name != name_of(haft::dtype_of<T>)) return false;
  const auto narrow = haft::reinterpret<T>(haft::borrow(bytes, haft::dense_nd<1>{bytes.size()}).value()).value();
  const auto own = haft::slice<0>(narrow, 0, floats.size()).value();
  const auto wide = haft::borrow(floats, haft::dense_nd<1>{floats.size()}).value();
  return (narrows ? haft::copy(wide, own) : haft::copy(own, wide)).has_value();
}

}  // namespace

/// An array as Python describes it.
struct array {
  const char* type;
  std::byte* data;
  const std::int64_t* extents;
  std::size_t rank;

  haft::any_tensor tensor() const {
    const auto info = haft::tensor_info::make(type_named(type), std::span(extents, rank)).value();
    return haft::borrow(std::span(data, info.span_bytes().value()), info).value();
  }
};

extern "C" bool cast(const char* type, std::uint8_t* bytes, float* floats, std::size_t count, bool narrows) {
  const std::span narrow(bytes,
                         static_cast<std::size_t>(bytes_for(type_named(type), static_cast<std::int64_t>(count))));
  const auto among = [&]<class... Types>(Types... /*each*/) {
    return (cast_as<Types>(type, narrow, {floats, count}, narrows) || ...);
  };
  return among(haft::f8_e4m3{}, haft::f8_e5m2{}, haft::f8_e8m0{}, haft::f4_e2m1{}, haft::i4{}, haft::u4{});
}

/// `arrays` are the source, the destination, the scales and perhaps the zero points.
extern "C" bool in_blocks(const char* call, const array* arrays, std::size_t count, const std::int64_t* block) {
  const haft::axis_list extents = std::span(block, arrays[0].rank);
  const auto zero_points = count == 4 ? haft::detail::any_zero_points(arrays[3].tensor()) : 0;
  const haft::any_tensor from = arrays[0].tensor(), to = arrays[1].tensor(), scales = arrays[2].tensor();
  const std::string_view name = call;
  return (name == "dequantize" ? dequantize_blocks(from, to, extents, scales, zero_points)
          : name == "quantize" ? quantize_blocks(from, to, extents, scales, zero_points)
                               : dynamic_quantize_blocks(from, to, extents, scales, zero_points))
      .has_value();
}
