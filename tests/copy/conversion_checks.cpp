// Conversions, bit for bit against their definitions and between guard pages.
#include <array>
#include <bit>
#include <optional>
#include <string>
#include <utility>

#include "engine_checks.hpp"
#include "expected.hpp"
#include "guarded_copy.hpp"

namespace haft::test {
namespace {

using u8 = std::uint8_t;
using i8 = std::int8_t;
using u16 = std::uint16_t;
using i16 = std::int16_t;
using i32 = std::int32_t;

/// The lists that a random conversion borrows.
struct conversion_lists {
  std::vector<float> scales;
  std::vector<float> biases;
  std::vector<std::int32_t> zero_points;
  std::optional<std::int64_t> axis;

  conversion_lists(const int64s& extents, bool is_signed, dice& random) {
    if (!extents.empty() && !random.one_in(4)) axis = static_cast<std::int64_t>(random.below(extents.size()));
    for (std::int64_t left = axis ? extents[static_cast<std::size_t>(*axis)] : 1; left > 0; --left) {
      scales.push_back(static_cast<float>(random.between(1, 8)) / (random.one_in(2) ? 4.F : 7.F));
      biases.push_back(static_cast<float>(random.between(-300, 300)) / 6);
      zero_points.push_back(static_cast<std::int32_t>(random.between(0, 255) - (is_signed ? 128 : 0)));
    }
  }

  template <class T>
  channel_values<T> draw(const std::vector<T>& list, dice& random) const {
    return axis && !random.one_in(4) ? channel_values<T>{list} : channel_values<T>{list[0]};
  }

  template <class Conversion>
  Conversion make(dice& random) const {
    if constexpr (std::same_as<Conversion, detail::cast>) {
      return {};
    } else if constexpr (std::same_as<Conversion, affine>) {
      return {.axis = axis, .scale = draw(scales, random), .bias = draw(biases, random)};
    } else {
      return {.axis = axis, .scale = draw(scales, random), .zero_point = draw(zero_points, random)};
    }
  }
};

/// A conversion without its types, so that the loop over layouts is compiled once.
struct conversion_case {
  std::size_t source_size;
  std::size_t destination_size;
  bool has_signed_zero_points;
  void (*make_source)(std::byte*, long double);
  /// Checks one copy with a conversion drawn from the lists.
  std::string (*check)(copy_case, const conversion_lists&, dice&);
};

std::string check_random_conversions(const conversion_case& types, int rounds) {
  dice random{5};
  constexpr std::size_t count = 1021;
  std::vector<std::byte> values(count * types.source_size);
  for (std::size_t k = 0; k < count; ++k) types.make_source(&values[k * types.source_size], awkward_value(random));
  const auto fill = [&](std::span<std::byte> bytes) {
    for (std::size_t at = 0; at < bytes.size(); at += types.source_size) {
      std::memcpy(&bytes[at], &values[random.below(count) * types.source_size], types.source_size);
    }
  };
  for (int round = 0; round < rounds; ++round) {
    const std::int64_t elements = random.between(1, random.one_in(30) ? 200'000 : 12'000);
    const layout_pair layouts = round == 0 ? layout_pair{{8000}, {1}, {1}} : random_layouts(random, elements);
    const conversion_lists lists{layouts.extents, types.has_signed_zero_points, random};
    std::string fault = types.check({layouts, types.source_size, types.destination_size, fill, {}}, lists, random);
    if (!fault.empty()) return fault;
  }
  return {};
}

/// Random layouts, values and parameters, at each level that this processor has and at the emulated one.
template <class S, class D, class Conversion = detail::cast, int Rounds = 12>
std::string check_conversion() {
  const auto make_source = [](std::byte* to, long double value) { engine::store(to, expected_cast<S>(value)); };
  const auto check = [](copy_case wanted, const conversion_lists& lists, dice& random) {
    const auto conversion = lists.make<Conversion>(random);
    wanted.expect = [&](const std::byte* from, std::byte* to, const int64s& index) {
      const std::size_t channel = channel_of(conversion, index);
      *reinterpret_cast<D*>(to) = expected_element<S, D>(*reinterpret_cast<const S*>(from), conversion, channel);
    };
    std::vector<engine::copy_job> jobs;
    const element_conversion erased = detail::erase_conversion<S, D>(conversion);
    const auto add = [&](const detail::host_kernels& kernels) {
      jobs.push_back(engine::make_job(wanted.layouts.from(), wanted.layouts.to(), erased, kernels,
                                      random.one_in(2) ? 0 : PTRDIFF_MAX));
    };
    for (const engine::vector_level level : levels_here()) add(engine::host_kernels_at<S, D, Conversion>(level));
    if constexpr (Rounds > 12) {
      add({{jobs.back().traits.kernels, engine::make_conversion_kernels<wide_emulation, S, D, Conversion>()},
           engine::walk_converting});
    }
    return check_jobs(wanted, jobs, random);
  };
  constexpr bool is_signed = std::is_signed_v<std::conditional_t<std::integral<S>, S, D>>;
  return check_random_conversions({sizeof(S), sizeof(D), is_signed, make_source, check}, Rounds);
}

/// The x87 unit rounds a number to its type only when it stores it.
template <class T>
long double as_stored(T value) {
  if constexpr (std::floating_point<T>) {
    const volatile T stored = value;
    return stored;
  } else {
    return static_cast<long double>(value);
  }
}

template <class S, class D>
bool casts_right(long double value) {
  const S given = expected_cast<S>(value);
  const long double got = as_stored(detail::element_cast<D>(given));
  const long double wanted = as_stored(expected_cast<D>(static_cast<long double>(given)));
  return std::isnan(wanted) ? std::isnan(got) : got == wanted && std::signbit(got) == std::signbit(wanted);
}

template <class... Types>
std::string check_all_casts() {
  std::vector<bool (*)(long double)> pairs;
  const auto add_from = [&]<class S>(S /*any*/) { (pairs.push_back(casts_right<S, Types>), ...); };
  (add_from(Types{}), ...);
  dice random{6};
  for (int round = 0; round < 3000; ++round) {
    const long double value = awkward_value(random);
    for (std::size_t k = 0; k < pairs.size(); ++k) {
      if (!pairs[k](value))
        return detail::join("type ", k / sizeof...(Types), " to type ", k % sizeof...(Types), " at ",
                            std::to_string(value));
    }
  }
  return {};
}

/// All 65536 patterns, infinities, NaNs and subnormals among them, to float and back at each level.
template <class Half>
std::string check_every_half() {
  const layout_pair layouts{{65536}, {1}, {1}};
  std::vector<Half> halves(65536);
  for (std::size_t k = 0; k < halves.size(); ++k) halves[k] = Half::from_bits(static_cast<u16>(k));
  std::vector<float> floats(halves.size());
  std::vector<Half> returned(halves.size());
  for (const engine::vector_level level : levels_here()) {
    const auto run = [&]<class S, class D>(const std::vector<S>& source, std::vector<D>& destination) {
      constexpr element_conversion conversion = detail::cast_between(dtype_of<S>, dtype_of<D>);
      const auto job = engine::make_job(layouts.from(), layouts.to(), conversion,
                                        engine::host_kernels_at<S, D, detail::cast>(level));
      engine::run_spread(job, std::as_bytes(std::span{source}).data(),
                         std::as_writable_bytes(std::span{destination}).data(), {});
    };
    run(halves, floats);
    run(floats, returned);
    for (std::size_t k = 0; k < halves.size(); ++k) {
      const float wanted = halves[k];
      const bool right = std::isnan(wanted)
                             ? std::isnan(floats[k]) && std::isnan(float{returned[k]})
                             : std::bit_cast<i32>(floats[k]) == std::bit_cast<i32>(wanted) && returned[k].bits == k;
      if (!right) return detail::join("pattern ", k, " at level ", static_cast<int>(level));
    }
  }
  return {};
}

/// Floats on both sides of each point where a quantized value changes, and those that no product can round. They are
/// few among ordinary values, since one that is doubtful sends its neighbours the slow way too.
template <bool Listed>
std::string check_near_halves() {
  using D = i8;
  dice random{9};
  for (const float scale : {1.7F, 0.1F, 3.F, -0.0123F, 1 / 255.F, 0x1.fffffep0F, 2e38F / 256, 3e38F, 1e-39F, 0.F}) {
    std::vector<float> values;
    const auto add = [&](float value) {
      values.insert(values.end(), 64, 0.F);
      values[values.size() - 1 - random.below(64)] = value;
    };
    for (int whole = -260; whole < 260; ++whole) {
      const auto half = std::bit_cast<i32>((static_cast<float>(whole) + 0.5F) * scale);
      for (const i32 ulps : {-2, -1, 0, 1, 2}) add(std::bit_cast<float>((half & INT32_MAX) > 2 ? half + ulps : half));
    }
    for (const float steps : {3e6F, 1e7F, 1.3e7F, 3e9F, 1e30F, INFINITY, NAN}) add(steps * scale), add(-steps * scale);
    const std::vector<float> scales(values.size(), scale);
    const quantize given{.axis = 0, .scale = Listed ? channel_values<float>{scales} : scale, .zero_point = -128};
    const layout_pair layouts{{std::ssize(values)}, {1}, {1}};
    const copy_case wanted{layouts, sizeof(float), 1,
                           [&](std::span<std::byte> bytes) { std::memcpy(bytes.data(), values.data(), bytes.size()); },
                           [&](const std::byte* from, std::byte* to, const int64s& /*index*/) {
                             engine::store(to,
                                           expected_element<float, D>(*reinterpret_cast<const float*>(from), given, 0));
                           }};
    const element_conversion erased = detail::erase_conversion<float, D>(given);
    std::vector<engine::copy_job> jobs;
    for (const engine::vector_level level : levels_here()) {
      jobs.push_back(
          engine::make_job(layouts.from(), layouts.to(), erased, engine::host_kernels_at<float, D, quantize>(level)));
    }
    if (const std::string fault = check_jobs(wanted, jobs, random); !fault.empty())
      return "scale " + std::to_string(scale) + ": " + fault;
  }
  return {};
}

}  // namespace

std::vector<engine_check> conversion_checks() {
  using detail::cast;
  return {{"every pair of types casts by the rules",
           check_all_casts<bool, char, u8, i16, u16, i32, std::uint32_t, std::int64_t, std::uint64_t, f16, bf16, float,
                           double, long double>},
          {"every f16 survives a float", check_every_half<f16>},
          {"every bf16 survives a float", check_every_half<bf16>},
          {"u8 to f32, affine", check_conversion<u8, float, affine, 400>},
          {"u8 to f16, affine", check_conversion<u8, f16, affine>},
          {"f32 to u8, affine", check_conversion<float, u8, affine>},
          {"u8 to i8, affine", check_conversion<u8, i8, affine>},
          {"f64 to i16, affine", check_conversion<double, i16, affine, 30>},
          {"i32 to f64, affine", check_conversion<i32, double, affine>},
          {"f32 to i8, quantized", check_conversion<float, i8, quantize, 150>},
          {"f32 to i8, quantized near halves", check_near_halves<false>},
          {"the same with a scale for each element", check_near_halves<true>},
          {"f16 to u16, quantized", check_conversion<f16, u16, quantize>},
          {"f32 to i32, quantized", check_conversion<float, i32, quantize>},
          {"i8 to f16, dequantized", check_conversion<i8, f16, dequantize, 30>},
          {"i16 to f32, dequantized", check_conversion<i16, float, dequantize>},
          {"f32 to f16", check_conversion<float, f16>},
          {"f32 to bf16", check_conversion<float, bf16, cast, 30>},
          {"f32 to i32", check_conversion<float, i32, cast, 30>},
          {"f32 to bool", check_conversion<float, bool>},
          {"f64 to f32", check_conversion<double, float>},
          {"i32 to u16", check_conversion<i32, u16>},
          {"u16 to i8", check_conversion<u16, i8>},
          {"bool to bf16", check_conversion<bool, bf16>},
          {"i64 to i32", check_conversion<std::int64_t, i32>}};
}

}  // namespace haft::test
