// Checks of copies that stride and convert, which a device may do with hooks and kernels of its own.
#pragma once

#include <haft/testing/checks/maker.hpp>
#include <haft/testing/checks/probe.hpp>

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace haft::detail::suite {

/// A view of 4 by 4 elements in a root of 8 by 12.
struct window {
  std::string_view name;
  std::array<std::int64_t, 2> origin;
  std::array<std::int64_t, 2> steps;
  bool transposed = false;

  template <handle Root>
  Root in(const Root& root) const {
    const Root part = *slice(root, origin, {4, 4}, steps);
    return transposed ? permute<1, 0>(part) : part;
  }

  /// Where its element (y, x) is in the root.
  std::size_t at(std::int64_t y, std::int64_t x) const {
    if (transposed) std::swap(y, x);
    return static_cast<std::size_t>(((origin[0] + (y * steps[0])) * 12) + origin[1] + (x * steps[1]));
  }
};

/// Each is a source once and a destination once. The box starts and ends in the middle of a word.
inline constexpr std::array windows{
    window{"a box", {1, 3}, {1, 1}}, window{"a box", {3, 6}, {1, 1}}, window{"every other element", {0, 1}, {2, 3}},
    window{"a flipped box", {6, 9}, {-1, -1}}, window{"a transposed box", {2, 10}, {1, -2}, true}};

/// What a conversion makes of the value in column `x`.
using formula = float (*)(float value, std::size_t x);

/// The two roots of a copy between windows, and what the destination's must hold afterwards.
template <class S, class D>
struct window_copy {
  std::vector<S> source = ramp<S>(96);
  std::vector<D> destination = ramp<D>(96);
  std::vector<D> expected = destination;

  window_copy(const window& from, const window& to, formula convert) {
    if constexpr (std::same_as<S, float>) {
      for (float& value : source) value = (value * 4.25F) - 80;  // with ties, and beyond both ends of a byte
    }
    for (std::int64_t y = 0; y < 4; ++y) {
      for (std::int64_t x = 0; x < 4; ++x) {
        expected[to.at(y, x)] = static_cast<D>(convert(source[from.at(y, x)], static_cast<std::size_t>(x)));
      }
    }
  }
};

/// Copies between windows within the device, to it and from it, and compares whole roots.
template <class S, class D, class Conversion>
void check_windows(probe& expect, const auto& tensors, std::string_view what, const Conversion& conversion,
                   formula convert) {
  HAFT_NEED(source, suite::make<S, 2>(tensors, {8, 12}));
  HAFT_NEED(destination, suite::make<D, 2>(tensors, {8, 12}));
  for (std::size_t i = 0; i < windows.size() && expect.is_clean(); ++i) {
    const window& from = windows[i];
    const window& to = windows[(i + 1) % windows.size()];
    expect.during(join(what, " from ", from.name, " to ", to.name));
    window_copy<S, D> model(from, to, convert);
    const auto host_source = on_host<2>(model.source, {8, 12});
    expect.success(copy(host_source, source));

    expect.success(suite::write_ramp(destination));
    expect.success(copy(from.in(source), to.in(destination), conversion));
    expect.values(destination, model.expected);

    expect.success(suite::write_ramp(destination));
    expect.success(copy(from.in(host_source), to.in(destination), conversion));
    expect.values(destination, model.expected);

    expect.success(copy(from.in(source), to.in(on_host<2>(model.destination, {8, 12})), conversion));
    expect.same(model.destination, model.expected);
    expect.values(source, model.source);
  }
}

// Scales are powers of two, so every expected value is exact.
inline constexpr std::array column_scales{0.5F, 1.F, 2.F, 4.F};
inline constexpr std::array column_biases{-3.F, 0.25F, 100.F, 0.F};
inline constexpr std::array<std::int32_t, 4> column_zero_points{7, 128, 0, 200};

inline float unchanged(float value, std::size_t /*x*/) { return value; }
inline float scaled(float value, std::size_t x) { return (value * column_scales[x]) + column_biases[x]; }
inline float dequantized(float value, std::size_t x) {
  return (value - static_cast<float>(column_zero_points[x])) * column_scales[x];
}
inline float quantized_byte(float value, std::size_t x) {
  return std::clamp(std::round(value / column_scales[x]) + static_cast<float>(column_zero_points[x]), 0.F, 255.F);
}
inline float nearest_byte(float value, std::size_t /*x*/) { return std::clamp(std::nearbyint(value), 0.F, 255.F); }

struct strided_moves {
  static constexpr std::string_view name = "strided and flipped copies leave their neighbours alone";

  static void run(probe& expect, const auto& tensors) {
    check_windows<std::uint8_t, std::uint8_t>(expect, tensors, "bytes", cast{}, unchanged);
    check_windows<float, float>(expect, tensors, "floats", cast{}, unchanged);
  }
};

struct widening_copies {
  static constexpr std::string_view name = "widening copies scale and dequantize, and leave their neighbours alone";

  static void run(probe& expect, const auto& tensors) {
    check_windows<std::uint8_t, float>(expect, tensors, "affine by column",
                                       affine{.axis = 1, .scale = column_scales, .bias = column_biases}, scaled);
    check_windows<std::uint8_t, float>(expect, tensors, "dequantize by column",
                                       dequantize{.axis = 1, .scale = column_scales, .zero_point = column_zero_points},
                                       dequantized);
    check_windows<std::uint8_t, float>(expect, tensors, "dequantize", dequantize{.scale = 0.5F, .zero_point = 7},
                                       [](float value, std::size_t /*x*/) { return dequantized(value, 0); });
  }
};

struct narrowing_copies {
  static constexpr std::string_view name =
      "narrowing copies round, saturate and quantize, and leave their neighbours alone";

  static void run(probe& expect, const auto& tensors) {
    check_windows<float, std::uint8_t>(expect, tensors, "a cast", cast{}, nearest_byte);
    check_windows<float, std::uint8_t>(expect, tensors, "quantize by column",
                                       quantize{.axis = 1, .scale = column_scales, .zero_point = column_zero_points},
                                       quantized_byte);
    check_windows<float, std::uint8_t>(expect, tensors, "quantize", quantize{.scale = 0.5F, .zero_point = 7},
                                       [](float value, std::size_t /*x*/) { return quantized_byte(value, 0); });
  }
};

struct signed_scales {
  static constexpr std::string_view name = "a scale may be zero or negative";
  static constexpr std::array<float, 4> scales{0.5F, 0, -0.25F, -2};

  static void run(probe& expect, const auto& tensors) {
    check_windows<std::uint8_t, float>(expect, tensors, "dequantize",
                                       dequantize{.axis = 1, .scale = scales, .zero_point = 7},
                                       [](float value, std::size_t x) { return (value - 7) * scales[x]; });
    check_windows<float, std::uint8_t>(expect, tensors, "quantize",
                                       quantize{.axis = 1, .scale = scales, .zero_point = 99},
                                       [](float value, std::size_t x) {
                                         if (scales[x] == 0) return value > 0 ? 255.F : 0.F;
                                         return std::clamp(std::round(value / scales[x]) + 99, 0.F, 255.F);
                                       });
  }
};

struct channel_blocks {
  static constexpr std::string_view name = "channels are packed into blocks and unpacked again";

  static void run(probe& expect, const auto& tensors) {
    // 3 channels of 2 elements, in blocks of 2. The root has a third lane, which is a neighbour.
    HAFT_NEED(plain, suite::make_ramp<float, 2>(tensors, {3, 2}));
    HAFT_NEED(root, suite::make_ramp<std::uint8_t, 3>(tensors, {2, 2, 3}));
    const auto blocked = *slice(root, {0, 0, 0}, {2, 2, 2});
    const std::array scales{1.F, 0.5F, 0.25F};
    const quantize packing{.axis = 0, .scale = scales, .zero_point = 100};
    const dequantize unpacking{.axis = 0, .scale = scales, .zero_point = 100};

    expect.success(pack_channels<0>(plain, blocked, packing));
    expect.values(root, {100, 104, 2, 101, 106, 5, 116, 100, 8, 120, 100, 11});
    floats outside(6);
    expect.success(unpack_channels<0>(blocked, on_host<2>(outside, {3, 2}), unpacking));
    expect.same(outside, ramp<float>(6));

    outside = {10, 11, 12, 13, 14, 15};
    expect.success(pack_channels<0>(on_host<2>(outside, {3, 2}), blocked, packing, std::uint8_t{77}));
    expect.values(root, {110, 124, 2, 111, 126, 5, 156, 77, 8, 160, 77, 11});
    expect.success(unpack_channels<0>(blocked, flip<1>(plain), unpacking));
    expect.values(plain, {11, 10, 13, 12, 15, 14});
  }
};

struct planned_copy {
  static constexpr std::string_view name = "a planned copy keeps its lists, and runs to, from and within the device";

  static void run(probe& expect, const auto& tensors) {
    const window& from = windows[3];
    const window& to = windows[2];
    window_copy<std::uint8_t, float> model(from, to, scaled);
    const auto host_source = from.in(on_host<2>(model.source, {8, 12}));
    const auto host_destination = to.in(on_host<2>(model.destination, {8, 12}));
    auto scales = column_scales;
    HAFT_NEED(plan,
              plan_copy(host_source, host_destination, affine{.axis = 1, .scale = scales, .bias = column_biases}));
    scales = {};

    HAFT_NEED(source, suite::make_ramp<std::uint8_t, 2>(tensors, {8, 12}));
    HAFT_NEED(destination, suite::make_ramp<float, 2>(tensors, {8, 12}));
    expect.refusal(plan.run(to.in(source), to.in(destination)), errc::shape_mismatch);
    expect.success(plan.run(from.in(source), to.in(destination)));
    expect.values(destination, model.expected);
    expect.success(suite::write_ramp(destination));
    expect.success(plan.run(host_source, to.in(destination)));
    expect.values(destination, model.expected);
    expect.success(plan.run(from.in(source), host_destination));
    expect.same(model.destination, model.expected);
  }
};

}  // namespace haft::detail::suite
