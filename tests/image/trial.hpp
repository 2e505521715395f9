// A call of `resample` as plain data, which any device can run and exact arithmetic can check. It needs no test
// framework.
#pragma once

#include <haft/image/image.hpp>

#include <functional>
#include <random>
#include <string>
#include <vector>

namespace haft::test::imaging {

/// All three count samples.
struct component_place {
  std::size_t buffer;
  std::int64_t first;
  strided_nd<2> layout;
};

struct stored_picture {
  std::string format;
  image::color_model model;
  image::color_space color;
  std::vector<std::vector<std::uint16_t>> buffers;  ///< Each is as short as it can be.
  std::array<component_place, 3> components;

  std::int64_t width() const { return components[0].layout.extent(1); }
  std::int64_t height() const { return components[0].layout.extent(0); }
};

/// The element type and the conversion, which all have one list along `axis`.
enum class output_kind { f32_affine, u8_cast, f16_affine, i8_quantize };

struct trial {
  bool has_wide_samples = false;         ///< Only with f32.
  std::vector<stored_picture> pictures;  ///< One, or one for each crop.
  std::vector<image::rectangle> crops;
  image::resample_options options;
  output_kind kind = output_kind::f32_affine;
  std::int64_t axis = 1;
  std::vector<float> scales;
  std::vector<float> biases;
  strided_nd<4> layout;
  std::int64_t origin = 0;
  std::int64_t size = 0;  ///< Of the destination's buffer, in elements.
  std::size_t tasks = 1;

  std::string describe() const;
};

/// What stands in the destination's buffer wherever nothing is written.
inline constexpr float untouched = 77;

stored_picture random_picture(std::mt19937& random, const std::string& format, std::int64_t width, std::int64_t height);
/// Most pictures and destinations are up to `largest` pixels each way.
trial random_trial(std::mt19937& random, std::int64_t largest);
/// One picture, of `sizes` 0 by 1, to dense planes of floats of `sizes` 2 by 3.
trial plain_trial(std::mt19937& random, const std::string& format, const std::array<std::int64_t, 4>& sizes,
                  image::filter with);
std::vector<std::string> formats(bool has_wide_samples);

/// One image as [channels, rows, columns], from 0 to 255, by the definitions and in double.
std::vector<double> exact_image(const stored_picture& of, const image::rectangle& crop,
                                const image::resample_options& options, const std::array<std::int64_t, 3>& extents);

/// Gives the destination's whole buffer.
using runner = std::function<result<std::vector<float>>(const trial&)>;

/// These give what is wrong, or nothing.
std::string check_trial(const trial& given, const runner& run);
std::string check_random_trials(const runner& run, int count, std::int64_t largest, unsigned seed = 1);
std::string check_host_levels();

template <class From, class To>
class on_devices {
 public:
  typename From::context from;
  typename To::context to;
  detail::imaging::resample_kernels on_host = detail::imaging::best_resample_kernels();

  result<std::vector<float>> operator()(const trial& given) const {
    const affine scaled{.axis = given.axis, .scale = given.scales, .bias = given.biases};
    if (given.has_wide_samples) return run<std::uint16_t, float>(given, scaled);
    if (given.kind == output_kind::f32_affine) return run<std::uint8_t, float>(given, scaled);
    if (given.kind == output_kind::f16_affine) return run<std::uint8_t, f16>(given, scaled);
    if (given.kind == output_kind::u8_cast) return run<std::uint8_t, std::uint8_t>(given, detail::cast{});
    return run<std::uint8_t, std::int8_t>(given,
                                          quantize{.axis = given.axis, .scale = given.scales, .zero_point = -100});
  }

 private:
  template <class Sample>
  result<image::picture<Sample, sub_view, From>> upload(const stored_picture& given) const {
    using made = image::picture<Sample, sub_view, From>;
    std::vector<tensor<Sample, dense_nd<1>, owned, From>> buffers;
    for (const auto& wide : given.buffers) {
      const std::vector<Sample> samples(wide.begin(), wide.end());
      HAFT_TRY_ASSIGN(buffers.emplace_back(), (clone<From>(from, *borrow(samples, dense_nd<1>{samples.size()}))));
    }
    std::array<typename made::component_view, 3> views;
    for (std::size_t k = 0; k < 3; ++k) {
      const component_place& place = given.components.at(k);
      views.at(k) = detail::make_view<typename made::component_view>(buffers[place.buffer],
                                                                     detail::axes_of(place.layout), place.first);
    }
    return detail::imaging::pictures::make<made>(views, given.model, given.color);
  }

  template <class Sample, class D, class Conversion>
  result<std::vector<float>> run(const trial& given, const Conversion& conversion) const {
    using picture = image::picture<Sample, sub_view, From>;
    std::vector<picture> pictures;
    for (const stored_picture& stored : given.pictures) {
      HAFT_TRY_ASSIGN(const picture next, upload<Sample>(stored));
      pictures.push_back(next);
    }
    std::vector<D> values(static_cast<std::size_t>(given.size), static_cast<D>(untouched));
    const auto borrowed = *borrow(values, dense_nd<1>{given.size});
    HAFT_TRY_ASSIGN(const auto whole, clone<To>(to, borrowed));
    const auto batch =
        detail::make_view<tensor<D, strided_nd<4>, sub_view, To>>(whole, detail::axes_of(given.layout), given.origin);
    const auto backwards = [](std::size_t count, executor::task task) {
      while (count-- > 0) task(count);
    };
    std::vector<image::transform> placed(given.crops.size());
    HAFT_TRY(detail::imaging::resample<picture>(pictures, given.crops, batch, given.options, conversion,
                                                executor(given.tasks, backwards), placed, on_host));
    HAFT_TRY(copy(whole, borrowed));
    return std::vector<float>(values.begin(), values.end());
  }
};

}  // namespace haft::test::imaging
