// Which pairs of element types have a kernel of their own in <haft/runtime/kernels.hpp>, and the way of the others.
//
// A vector kernel for every pair would take most of a minute to compile. So a rare conversion goes through float,
// double or std::int32_t, in steps that give the same bits as one kernel would.
#pragma once

#include <haft/copy/conversion.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::engine {

struct conversion_step {
  dtype source;
  dtype destination;
  conversion_kind kind;
};

/// Integers of up to 16 bits, bool and haft's own floats. A float holds each of their values.
constexpr bool is_short(dtype type) noexcept { return size_of(type) <= 2; }
constexpr bool is_tiny_float(dtype type) noexcept { return is_real(type) && size_of(type) == 1; }

/// The types that no vector kernel reads or writes.
constexpr bool is_scalar_only(dtype type) noexcept {
  return type == dtype::u32 || type == dtype::i64 || type == dtype::u64 || type == dtype::long_double;
}

/// The type that a cast goes to first. It is `to` if one kernel does all.
constexpr dtype first_stop(dtype from, dtype to) noexcept {
  if (is_tiny_float(from)) return dtype::f32;
  // A double is as good as a 32-bit integer.
  if (is_tiny_float(to) && size_of(from) == 4 && !is_real(from)) return dtype::f64;
  if (from == dtype::f32 || is_scalar_only(from) || is_scalar_only(to)) return to;
  // A double is rounded once. A short integer then only saturates.
  if (from == dtype::f64) return is_short(to) && facts_of(to).is_integer() ? dtype::i32 : to;
  // A float rounds only integers that saturate a short one anyway.
  if (from == dtype::i32 && is_real(to)) return to;
  return dtype::f32;
}

/// The type that an affine conversion computes in.
constexpr dtype working_type(dtype from, dtype to) noexcept {
  return size_of(from) > 4 || size_of(to) > 4 ? dtype::f64 : dtype::f32;
}

/// Whether one kernel does the step. Those are the ones that others go through, and those of images and of quantized
/// models.
constexpr bool has_own_kernel(const conversion_step& step) noexcept {
  const auto [from, to, kind] = step;
  switch (kind) {
    case conversion_kind::move:
      return false;
    case conversion_kind::cast:
      return from != to && first_stop(from, to) == to;
    case conversion_kind::affine:
      if (from == dtype::u8) return to == dtype::f32 || to == dtype::f16 || to == dtype::i8;
      if (to == dtype::u8) return from == dtype::f32 || from == dtype::i8;
      return from == to && (to == dtype::f32 || to == dtype::f64);
    case conversion_kind::quantize:
      return from == dtype::f32 && is_quantizable(to);
    case conversion_kind::dequantize:
      return is_quantizable(from) && to == dtype::f32;
  }
  return false;
}

/// Steps that each have a kernel. At most one is not a cast, and that one takes the conversion's arguments.
struct conversion_route {
  std::array<conversion_step, 5> steps{};  // the longest is an affine from std::int64_t to a short integer
  std::uint8_t count = 0;

  constexpr void add(const conversion_step& step) noexcept { steps[count++] = step; }

  constexpr void add_casts(dtype from, dtype to) noexcept {
    while (from != to) {
      const dtype next = first_stop(from, to);
      add({from, next, conversion_kind::cast});
      from = next;
    }
  }
};

/// The step of a conversion that does its arithmetic. Casts lead to it and from it.
constexpr conversion_step arithmetic_step(const conversion_step& whole) noexcept {
  const auto [from, to, kind] = whole;
  if (kind == conversion_kind::quantize) return {dtype::f32, to, kind};
  if (kind == conversion_kind::dequantize) return {from, dtype::f32, kind};
  const dtype working = working_type(from, to);
  for (const conversion_step step : {whole, {from, working, kind}, {working, to, kind}}) {
    if (has_own_kernel(step)) return step;
  }
  return {working, working, kind};
}

constexpr conversion_route route_of(const conversion_step& whole) noexcept {
  conversion_route route;
  if (whole.kind == conversion_kind::cast) {
    route.add_casts(whole.source, whole.destination);
    return route;
  }
  const conversion_step arithmetic = arithmetic_step(whole);
  route.add_casts(whole.source, arithmetic.source);
  route.add(arithmetic);
  route.add_casts(arithmetic.destination, whole.destination);
  return route;
}

}  // namespace haft::detail::engine
