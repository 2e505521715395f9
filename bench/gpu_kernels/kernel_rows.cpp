// Layout changes, conversions and fills of batches of images.
//
// `share` is a row's bandwidth over that of the API's own buffer copy, counting the bytes of the elements that are read
// and written. On a GPU, the smaller tensor of each row has 256 MiB or more.
#include "device.hpp"

#include <haft/detail/host_copy/convert_element.hpp>

#include <algorithm>
#include <cstring>
#include <string_view>

namespace kernel_bench {
namespace {

using u8 = std::uint8_t;
using image_size = std::array<std::int64_t, 3>;  // c, h and w
constexpr std::string_view axes = "nchw";

/// How one tensor is laid out.
struct side {
  std::string_view order;  ///< Of the axes, the outermost first. A capital runs backwards; a missing one is broadcast.
  std::array<std::int64_t, 4> margins{};  ///< How much larger the tensor is that this one is cut from, at its middle.

  place of(const std::vector<std::int64_t>& extents) const {
    place made{extents, std::vector<std::int64_t>(4)};
    for (std::size_t i = order.size(); i-- > 0;) {
      const bool is_flipped = order[i] < 'a';
      const std::size_t axis = axes.find(static_cast<char>(order[i] | ' '));
      made.strides[axis] = is_flipped ? -made.size : made.size;
      made.origin += made.size * (margins[axis] / 2 + (is_flipped ? extents[axis] - 1 : 0));
      made.size *= extents[axis] + margins[axis];
    }
    return made;
  }
};

/// Puts as many images in a batch as it takes to reach the size.
std::vector<std::int64_t> batch_of(const device& gpu, const image_size& image, std::size_t element_bytes) {
  const std::int64_t bytes = image[0] * image[1] * image[2] * static_cast<std::int64_t>(element_bytes);
  return {(static_cast<std::int64_t>(gpu.tensor_bytes) + bytes - 1) / bytes, image[0], image[1], image[2]};
}

template <class T>
bool holds(const std::byte* found, T value) {
  return std::memcmp(std::bit_cast<std::array<std::byte, sizeof(T)>>(value).data(), found, sizeof(T)) == 0;
}

template <class S, class D, class Conversion>
D converted(S value, const Conversion& conversion, [[maybe_unused]] std::size_t channel) {
  if constexpr (std::same_as<Conversion, haft::detail::cast>) {
    return haft::detail::element_cast<D>(value);
  } else if constexpr (std::same_as<Conversion, haft::affine>) {
    return haft::detail::convert_element<D, Conversion>(value, conversion.scale[channel], conversion.bias[channel]);
  } else {
    return haft::detail::convert_element<D, Conversion>(value, conversion.scale[channel],
                                                        conversion.zero_point[channel]);
  }
}

struct rows {
  const api_entry& entry;

  void add(const std::string& name, const image_size& image,
           std::function<void(benchmark::State&, const device&)> run) const {
    add_row(entry, haft::detail::join(name, "/", image[0], "x", image[1], "x", image[2]), 5, std::move(run));
  }

  /// Lists run along c.
  template <class S, class D = S, class Conversion = haft::detail::cast>
  void copy(const std::string& name, const image_size& image, side source, side destination,
            Conversion conversion = {}) const {
    const std::string types = haft::detail::join(name_of(haft::dtype_of<S>), std::same_as<S, D> ? "" : "_",
                                                 std::same_as<S, D> ? "" : name_of(haft::dtype_of<D>));
    add(haft::detail::join(name, "/", types, "/", source.order, "_", destination.order), image,
        [=](benchmark::State& state, const device& gpu) {
          const place from = source.of(batch_of(gpu, image, std::min(sizeof(S), sizeof(D))));
          const place to = destination.of(from.extents);
          const haft::any_tensor in = gpu.tensor_in(end::source, haft::dtype_of<S>, from);
          const haft::any_tensor out = gpu.tensor_in(end::destination, haft::dtype_of<D>, to);
          const auto work = [&] {
            if constexpr (std::same_as<Conversion, haft::detail::cast>) {
              haft::copy(in, out).value();
            } else {
              haft::copy(in, out, conversion).value();
            }
          };
          const auto accepts = [&](position index, const std::byte* found) {
            return holds(found, converted<S, D>(source_element<S>(from.at(index)), conversion,
                                                static_cast<std::size_t>(index[1])));
          };
          const std::size_t read = std::min(from.count(), static_cast<std::size_t>(from.size));
          gpu.measure(state, work, {haft::dtype_of<D>, to, accepts}, read * sizeof(S) + to.count() * sizeof(D));
        });
  }

  template <class T>
  void fill(const image_size& image, side destination) const {
    add(haft::detail::join("fill/", name_of(haft::dtype_of<T>), "/", destination.order), image,
        [=](benchmark::State& state, const device& gpu) {
          const place to = destination.of(batch_of(gpu, image, sizeof(T)));
          const haft::any_tensor out = gpu.tensor_in(end::destination, haft::dtype_of<T>, to);
          const auto accepts = [](position /*index*/, const std::byte* found) { return holds(found, T{77}); };
          gpu.measure(
              state, [&] { haft::fill(out, 77).value(); }, {haft::dtype_of<T>, to, accepts}, to.count() * sizeof(T));
        });
  }
};

}  // namespace

void add_kernel_rows(const api_entry& entry) {
  const rows all{entry};
  using haft::f16;
  constexpr side planes{"nchw"};
  constexpr side pixels{"nhwc"};
  constexpr side transposed{"ncwh"};
  constexpr image_size frame{3, 1080, 1920};
  static constexpr std::array scales{0.0171F, 0.0175F, 0.0174F};
  static constexpr std::array biases{-2.12F, -2.04F, -1.80F};
  static const std::vector<float> many_scales = [] {
    std::vector<float> made(256);
    for (std::size_t i = 0; i < made.size(); ++i) made[i] = 1 + static_cast<float>(i) / 100;
    return made;
  }();
  const haft::affine normalise{.axis = 1, .scale = scales, .bias = biases};
  const haft::quantize per_axis{.axis = 1, .scale = many_scales};

  all.copy<float>("layout", {1, 8192, 8192}, planes, transposed);
  all.copy<float>("layout", {1, 1000, 3000}, planes, transposed);
  for (const auto& image : {frame,
                            {4, 512, 512},
                            {16, 128, 128},
                            {24, 56, 56},
                            {64, 112, 112},
                            {100, 75, 80},
                            {130, 75, 80},
                            {197, 24, 32},
                            {255, 52, 52},
                            {256, 14, 14},
                            {2048, 7, 7}}) {
    all.copy<float>("layout", image, planes, pixels);
    all.copy<float>("layout", image, pixels, planes);
  }

  all.copy<u8, float>("normalise", frame, pixels, planes, normalise);
  all.copy<u8, float>("normalise", {3, 224, 224}, {"nhwc", {0, 0, 33, 35}}, planes, normalise);
  all.copy<u8, float>("normalise", frame, {"nhwC", {0, 1, 0, 0}}, planes, normalise);
  all.copy<u8, float>("normalise", frame, pixels, pixels, normalise);
  all.copy<u8, f16>("normalise", frame, pixels, planes, normalise);

  all.copy<float>("awkward", {1, 4099, 4097}, planes, transposed);
  all.copy<float>("awkward", {3, 299, 299}, pixels, planes);
  all.copy<float>("awkward", {37, 61, 53}, planes, pixels);
  all.copy<float>("awkward", {3, 1001, 1003}, {"nchw", {0, 0, 6, 6}}, planes);
  all.copy<f16>("awkward", {1, 8192, 8192}, planes, transposed);
  all.copy<f16>("awkward", {1, 4099, 4097}, planes, transposed);
  all.copy<f16>("awkward", {64, 112, 112}, planes, pixels);
  all.copy<f16>("awkward", frame, pixels, planes);
  all.copy<u8>("awkward", {1, 8192, 8192}, planes, transposed);
  all.copy<u8>("awkward", {1, 4099, 4097}, planes, transposed);
  all.copy<u8>("awkward", {64, 112, 112}, pixels, planes);
  all.copy<u8>("awkward", frame, pixels, planes);
  all.copy<u8>("awkward", frame, planes, pixels);
  all.copy<u8>("awkward", {3, 1001, 1003}, {"nhwc", {0, 0, 6, 6}}, pixels);
  all.copy<u8>("awkward", {3, 224, 224}, {"nchw", {0, 0, 33, 35}}, planes);

  all.copy<float, f16>("convert", frame, planes, planes);
  all.copy<f16, float>("convert", frame, planes, planes);
  all.copy<u8, float>("convert", frame, planes, planes);
  all.copy<double, float>("convert", frame, planes, planes);
  all.copy<std::int32_t, float>("convert", frame, planes, planes);
  all.copy<float, std::int32_t>("convert", frame, planes, planes);
  all.copy<std::int64_t, std::int32_t>("convert", frame, planes, planes);
  all.copy<std::int64_t, float>("convert", frame, planes, planes);
  all.copy<float>("scale", frame, planes, planes, normalise);
  all.copy<double>("scale", frame, planes, planes, normalise);
  all.copy<float, u8>("convert", frame, planes, pixels, haft::affine{.scale = 0.9F, .bias = 3.F});
  all.copy<float, std::int8_t>("quantize", {256, 56, 56}, planes, planes, per_axis);
  all.copy<float, std::int8_t>("quantize", {256, 56, 56}, pixels, pixels, per_axis);
  all.copy<float, std::int8_t>("quantize", {256, 56, 56}, planes, pixels, per_axis);
  all.copy<std::int8_t, float>("dequantize", {256, 56, 56}, pixels, pixels,
                               haft::dequantize{.axis = 1, .scale = many_scales});

  all.copy<u8>("flip", frame, {"nhwC"}, pixels);
  all.copy<u8>("flip", frame, {"nchW"}, planes);
  all.copy<u8>("rotate", frame, {"nHwc"}, {"nwhc"});
  all.copy<double>("wide", {1, 4096, 4096}, planes, transposed);
  all.copy<double>("wide", frame, planes, pixels);
  all.copy<float>("blocks_of_4", {16, 3136, 4}, {"nhcw"}, planes);
  all.copy<float, f16>("blocks_of_4", {16, 3136, 4}, {"nhcw"}, planes);
  all.copy<f16>("blocks_of_4", {16, 3136, 4}, transposed, planes);
  all.copy<f16>("heads", {32, 2048, 64}, {"nhcw"}, planes);
  all.copy<u8>("broadcast", frame, {"nhw"}, pixels);
  all.copy<u8>("drop_alpha", frame, {"nhwc", {0, 1, 0, 0}}, pixels);
  all.copy<u8>("keep_alpha", frame, pixels, {"nhwc", {0, 1, 0, 0}});

  all.fill<float>({3, 1001, 1003}, {"nchw", {0, 0, 6, 6}});
  all.fill<u8>({3, 1001, 1003}, {"nhwc", {0, 0, 6, 6}});
  all.fill<float>(frame, {"nhwc", {0, 1, 0, 0}});
}

}  // namespace kernel_bench
