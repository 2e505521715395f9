// Every conversion gives the host's bits.
#include "rig.hpp"

#include <bit>
#include <cmath>
#include <limits>

namespace haft::test::conversion_test {
namespace {

constexpr std::array all_types{dtype::boolean, dtype::i8,      dtype::u8,      dtype::i16,    dtype::u16,  dtype::i32,
                               dtype::u32,     dtype::i64,     dtype::u64,     dtype::f16,    dtype::bf16, dtype::f32,
                               dtype::f64,     dtype::f8_e4m3, dtype::f8_e5m2, dtype::f8_e8m0};

template <class T>
void append(raw_bytes& to, T value, std::size_t size = sizeof(T)) {
  const auto all = std::bit_cast<std::array<std::byte, sizeof(T)>>(value);
  to.insert(to.end(), all.begin(), all.begin() + static_cast<std::ptrdiff_t>(size));
}

/// Around each power of two: the ties of every narrower format, and their neighbours.
template <class Real>
void append_hard_reals(raw_bytes& values, int thinning) {
  constexpr Real infinity = std::numeric_limits<Real>::infinity();
  const auto add = [&](Real value) {
    for (const Real near : {std::nextafter(value, -infinity), value, std::nextafter(value, infinity)}) {
      append(values, near);
      append(values, -near);
    }
  };
  for (const int exponent :
       {-150, -149, -134, -133, -127, -126, -25, -24, -15, -14, -1, 0, 7, 8, 15, 16, 23, 24, 31, 32, 52, 63, 64, 127}) {
    const Real power = std::ldexp(Real{1}, exponent);
    add(power);
    if (exponent % thinning != 0) continue;
    for (const int last : {1, 3, 4, 8, 11, 24}) {
      for (const int halves : {1, 3, -1}) add(power + static_cast<Real>(halves) * std::ldexp(power, -last));
    }
    add(power - Real{0.5});
  }
  for (const Real value : {Real{0}, Real{2.5}, Real{464}, Real{61440}, Real{65520}, infinity}) add(value);
}

/// The edges of every type's range and rounding, and then random bits. A device may choose the NaN that arithmetic
/// gives, so `finite` leaves out what would make one.
raw_bytes hard_values(dtype type, bool finite, int thinning) {
  const std::size_t size = size_of(type);
  std::mt19937_64 random(3);
  raw_bytes values;
  if (type == dtype::boolean) return {std::byte{0}, std::byte{1}};
  for (unsigned bits = 0; size == 1 && is_floating(type) && bits < 256; ++bits) append(values, bits, 1);
  if (type == dtype::f32) append_hard_reals<float>(values, thinning);
  if (type == dtype::f64) append_hard_reals<double>(values, thinning);
  for (std::size_t bit = 0; bit < 8 * size; bit += static_cast<std::size_t>(thinning)) {
    const std::uint64_t power = std::uint64_t{1} << bit;
    for (const std::uint64_t tie : {power, power + (power >> 8), power + (power >> 11), power + (power >> 24)}) {
      for (const std::uint64_t near : {tie - 1, tie, tie + 1, 0 - tie, ~tie}) append(values, near, size);
    }
  }
  for (const std::uint64_t nan : {0x7c00ULL, 0x7c01ULL, 0xff81ULL, 0x7f800001ULL, 0xfff0000000000001ULL})
    append(values, nan, size);
  for (int i = 0; i < 512 / thinning; ++i) append(values, random(), size);

  if (!finite || !is_floating(type)) return values;
  const element_conversion widen{type, dtype::f64, type == dtype::f64 ? conversion_kind::move : conversion_kind::cast};
  for (std::size_t i = 0; i < values.size(); i += size) {
    std::array<std::byte, 8> wide{};
    host_function(widen)(widen, 0, &values[i], wide.data());
    if (std::isnan(std::bit_cast<double>(wide))) std::memset(&values[i], 0, size);
  }
  return values;
}

verdict converts(rig& device, const element_conversion& conversion, const raw_bytes& values) {
  const auto count = static_cast<std::int64_t>(values.size() / size_of(conversion.source));
  return device.copies({{count}, {{1}}, {{1}}}, conversion, values);
}

bool is_signed(dtype type) { return detail::facts_of(type).kind == detail::number_class::signed_integer; }

void check_all_pairs(rig& device, int thinning, std::size_t every = 1) {
  std::size_t seen = 0;
  for (const dtype from : all_types) {
    const raw_bytes any = hard_values(from, false, thinning);
    const raw_bytes finite = hard_values(from, true, thinning);
    for (const dtype to : all_types) {
      const std::int32_t zero_point = is_floating(from) && is_floating(to) ? 0
                                      : is_signed(from) || is_signed(to)   ? -7
                                                                           : 100;
      for (const element_conversion& conversion : {
               element_conversion{from, to, conversion_kind::cast},
               element_conversion{from, to, conversion_kind::affine, {}, 0.37F, -1.25F},
               element_conversion{from, to, conversion_kind::affine, {}, -3e-39F, 1e-44F},
               element_conversion{from, to, conversion_kind::affine, {}, 0x1p-30F, is_signed(to) ? 0.F : -0.F},
               element_conversion{from, to, conversion_kind::affine, {}, -0x1p30F},
               element_conversion{from, to, conversion_kind::dequantize, {}, 1e-42F},
               element_conversion{from, to, conversion_kind::dequantize, {}, 0.3F},
               element_conversion{from, to, conversion_kind::quantize, {}, 1.F, 0.F, zero_point},
               element_conversion{from, to, conversion_kind::quantize, {}, 0.3F, 0.F, 0},
               element_conversion{from, to, conversion_kind::dequantize, {}, 0.3F, 0.F, zero_point},
           }) {
        if (host_function(conversion) == nullptr || ++seen % every != 0) continue;
        const bool computes_floats = conversion.kind != conversion_kind::cast && is_floating(to);
        CHECK(
            converts(device, conversion, conversion.kind == conversion_kind::affine || computes_floats ? finite : any));
      }
    }
  }
  CHECK(seen >= 750);
}

/// Values whose quotient lies next to a half, where a division that is off in its last bit shows.
void check_quotients(rig& device, int halves, std::size_t how_many = 10) {
  constexpr std::array scales{0.1F, 1e-42F, 0.007843138F, 3.3F, 1.9999999F, 1e-30F, 1e30F, -0.1F, 0.F, -0.F};
  for (const float scale : std::span{scales}.first(how_many)) {
    const element_conversion conversion{dtype::f32, dtype::i16, conversion_kind::quantize, {}, scale};
    raw_bytes values = hard_values(dtype::f32, false, 7);
    for (int step = -halves; step < halves; ++step) {
      const int half = step % 2 == 0 ? step / 2 : 10 * step;  // every small one, and some up to the type's limit
      const auto tie = std::bit_cast<std::uint32_t>((static_cast<float>(half) + 0.5F) * scale);
      for (const std::uint32_t near : {tie - 2, tie - 1, tie, tie + 1, tie + 2}) append(values, near);
    }
    CHECK(converts(device, conversion, values));
  }
}

TEST_CASE_METHOD(any_api, "one program converts between all types as the host does", "[device]") {
  rig device(gpu, universal(gpu));
  check_all_pairs(device, 1);
  check_quotients(device, 3000);
  raw_bytes all_halves;
  for (unsigned bits = 0; bits < 0x10000; ++bits) append(all_halves, static_cast<std::uint16_t>(bits));
  CHECK(converts(device, {dtype::f16, dtype::f32, conversion_kind::cast}, all_halves));
  CHECK(converts(device, {dtype::f16, dtype::bf16, conversion_kind::cast}, all_halves));
  CHECK(converts(device, {dtype::bf16, dtype::f16, conversion_kind::cast}, all_halves));
}

TEST_CASE_METHOD(any_api, "a device whose floats cannot be trusted gives the host's results", "[device]") {
  kernels::kernel_limits limits = universal(gpu);
  limits.floats = kernels::float_quality::rough;
  limits.doubles = limits.exact_halves = false;
  rig device(gpu, limits);
  check_all_pairs(device, 1);
  check_quotients(device, 3000);
}

TEST_CASE_METHOD(any_api, "programs for one conversion give the host's results", "[device]") {
  rig device(gpu, specialised(gpu));
  for (const element_conversion& conversion :
       {element_conversion{dtype::f32, dtype::u32, conversion_kind::cast},
        element_conversion{dtype::f32, dtype::i16, conversion_kind::quantize, {}, 2.F},
        element_conversion{dtype::i64, dtype::i8, conversion_kind::cast}}) {
    CHECK(converts(device, conversion, hard_values(conversion.source, false, 1)));
    CHECK(device.plan.variant.family == kernels::kernel_family::rows);
  }
}

TEST_CASE_METHOD(any_api, "a wide sample of programs for one conversion give the host's results", "[.sweep]") {
  rig device(gpu, specialised(gpu));
  check_all_pairs(device, 1, 17);
  check_quotients(device, 3000);
}

/// Random bits reach what no list of hard values has in it, such as sums that nearly cancel.
TEST_CASE_METHOD(any_api, "random scales and biases give the host's results", "[device]") {
  rig device(gpu, universal(gpu));
  std::mt19937_64 random(4);
  const auto any_float = [&](std::uint64_t spread) {
    const std::uint64_t exponent = 127 - spread / 2 + random() % spread;
    const std::uint64_t kept_digits = 0xffff'ffffU << random() % 24;
    return std::bit_cast<float>(static_cast<std::uint32_t>((random() & 0x807f'ffffU & kept_digits) | exponent << 23));
  };
  constexpr std::size_t count = 4000;
  for (const std::uint64_t spread : {4U, 60U, 254U}) {
    std::vector<float> scales(count), biases(count);
    for (float& scale : scales) scale = any_float(spread);
    for (float& bias : biases) bias = any_float(spread);
    raw_bytes floats, doubles;
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const double cancelling = -static_cast<double>(biases[i]) / static_cast<double>(scales[i]);
      append(floats, i % 2 == 0 ? any_float(spread) : static_cast<float>(cancelling));
      append(doubles, i % 2 == 0 ? static_cast<double>(any_float(spread)) / 3 : cancelling);
    }
    CHECK(converts(device, {dtype::f32, dtype::f32, conversion_kind::affine, 0, scales, biases}, floats));
    CHECK(converts(device, {dtype::f64, dtype::f64, conversion_kind::affine, 0, scales, biases}, doubles));
    CHECK(converts(device, {dtype::f32, dtype::i32, conversion_kind::quantize, 0, scales}, floats));
    CHECK(converts(device, {dtype::f32, dtype::i16, conversion_kind::quantize, 0, scales}, floats));
  }
}

TEST_CASE_METHOD(any_api, "conversions do nothing that a simulator objects to", "[.simulator]") {
  kernels::kernel_limits limits = universal(gpu);
  limits.floats = kernels::float_quality::nearest;
  limits.doubles = false;
  limits.group_size = 8;
  rig device(gpu, limits);
  check_all_pairs(device, 7, 29);
  check_quotients(device, 10, 2);
}

}  // namespace
}  // namespace haft::test::conversion_test
