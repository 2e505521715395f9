// A picture without its types and its memory, and the checks that each one has passed.
#pragma once

#include <haft/core/result.hpp>
#include <haft/image/color_space.hpp>

#include <array>
#include <cstddef>
#include <cstdint>

namespace haft::detail::imaging {

/// The most pixels along an axis. Positions then fit in 64 bits with 32 of them for the fraction.
inline constexpr std::int64_t largest_extent = std::int64_t{1} << 20;

/// The first component has one size, and the other two another.
constexpr std::size_t size_class(std::size_t component) noexcept { return component == 0 ? 0 : 1; }

/// Strides count samples.
struct component_facts {
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t row_stride = 0;
  std::int64_t column_stride = 0;

  friend bool operator==(const component_facts&, const component_facts&) = default;
};

/// The components are Y, U and V, or R, G and B, or the same one three times. The last two have one size.
struct picture_facts {
  image::color_model model = image::color_model::grey;
  image::color_space color{};
  std::size_t sample_bytes = 1;
  std::array<component_facts, 3> components{};

  std::int64_t width() const noexcept { return components[0].columns; }
  std::int64_t height() const noexcept { return components[0].rows; }
  /// How many pixels share a sample of the last two components.
  std::int64_t chroma_columns() const noexcept { return components[1].columns == width() ? 1 : 2; }
  std::int64_t chroma_rows() const noexcept { return components[1].rows == height() ? 1 : 2; }

  image::sample_depth depth() const noexcept {
    if (sample_bytes == 1) return color.depth.value_or(image::sample_depth{8, 0});
    return color.depth.value_or(model == image::color_model::yuv ? image::sample_depth{10, 6} : image::sample_depth{});
  }
};

template <class Enum>
result<void> check_enumerator(const char* name, Enum given, Enum first, Enum last) {
  if (given >= first && given <= last) return {};
  return fail(errc::invalid_argument, "there is no ", name, " with the value ", static_cast<int>(given));
}

inline result<void> check_size(const char* name, std::int64_t width, std::int64_t height) {
  if (width <= 0 || height <= 0) return fail(errc::invalid_argument, name, " is empty: it is ", width, "x", height);
  if (width <= largest_extent && height <= largest_extent) return {};
  return fail(errc::overflow, name, " is ", width, "x", height, ", and the limit is ", largest_extent, " each way");
}

inline result<void> check_yuv(const picture_facts& of) {
  if (!of.color.matrix || !of.color.range) {
    return fail(errc::invalid_argument, "a YUV picture needs its ", of.color.matrix ? "range" : "matrix",
                ", as in {.matrix = color_matrix::bt709, .range = color_range::limited}");
  }
  HAFT_TRY(check_enumerator("color_matrix", *of.color.matrix, image::color_matrix::bt601, image::color_matrix::bt2020));
  HAFT_TRY(check_enumerator("color_range", *of.color.range, image::color_range::limited, image::color_range::full));
  HAFT_TRY(
      check_enumerator("chroma_siting", of.color.siting, image::chroma_siting::center, image::chroma_siting::top_left));
  const auto& [y, u, v] = of.components;
  const auto fits = [](std::int64_t chroma, std::int64_t luma) { return chroma == luma || chroma == (luma + 1) / 2; };
  if (u.rows == v.rows && u.columns == v.columns && fits(u.rows, y.rows) && fits(u.columns, y.columns)) return {};
  return fail(errc::shape_mismatch, "the planes do not match: Y is ", y.columns, "x", y.rows, ", U is ", u.columns, "x",
              u.rows, " and V is ", v.columns, "x", v.rows,
              "; along each axis U and V are as long as Y, or half as long, rounded up");
}

inline result<void> check_facts(const picture_facts& of) {
  HAFT_TRY(check_size("the picture", of.width(), of.height()));
  const auto [bits, shift] = of.depth();
  const int room = 8 * static_cast<int>(of.sample_bytes);
  if (bits < 8 || bits > room || shift < 0 || shift > room - bits) {
    return fail(errc::invalid_argument, "a sample of ", room, " bits cannot hold ", bits, " bits shifted by ", shift,
                "; the depth is 8 bits or more");
  }
  return of.model == image::color_model::yuv ? check_yuv(of) : result<void>{};
}

}  // namespace haft::detail::imaging
