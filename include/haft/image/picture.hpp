// A picture: views of its components, and what their values mean.
#pragma once

#include <haft/detail/image/picture_facts.hpp>
#include <haft/view/view.hpp>

#include <array>
#include <concepts>

namespace haft {

namespace detail::imaging {
struct pictures;
}

namespace image {

/// It is as cheap to copy as its views, and keeps their memory as they do. `Storage` is `passthrough` or `sub_view`.
template <class Sample, class Storage = passthrough, class Device = host>
class picture {
  static_assert(std::same_as<Sample, std::uint8_t> || std::same_as<Sample, std::uint16_t>,
                "haft: a picture's samples are std::uint8_t or std::uint16_t; convert others with haft::copy");

 public:
  using component_view = tensor<const Sample, strided_nd<2>, Storage, Device>;

  std::int64_t width() const noexcept { return components_[0].extent(1); }
  std::int64_t height() const noexcept { return components_[0].extent(0); }
  color_model model() const noexcept { return model_; }
  const color_space& color() const noexcept { return color_; }
  /// Y, U and V, or R, G and B, each as [rows, columns]. A grey picture has the same view three times.
  const std::array<component_view, 3>& components() const noexcept { return components_; }

 private:
  friend detail::imaging::pictures;

  picture(std::array<component_view, 3> views, color_model of, const color_space& in) noexcept
      : components_(std::move(views)), model_(of), color_(in) {}

  std::array<component_view, 3> components_;
  color_model model_;
  color_space color_;
};

}  // namespace image

namespace detail::imaging {

template <class T>
inline constexpr bool is_picture = false;
template <class Sample, class Storage, class Device>
inline constexpr bool is_picture<image::picture<Sample, Storage, Device>> = true;

template <handle Tensor>
using picture_of =
    image::picture<typename Tensor::value_type, typename Tensor::storage_type::view, typename Tensor::device_type>;

struct pictures {
  template <class Sample, class Storage, class Device>
  static picture_facts facts(const image::picture<Sample, Storage, Device>& of) noexcept {
    picture_facts made{of.model_, of.color_, sizeof(Sample)};
    for (std::size_t k = 0; k < 3; ++k) {
      const auto& one = of.components_[k];
      made.components[k] = {one.extent(0), one.extent(1), one.stride(0), one.stride(1)};
    }
    return made;
  }

  template <class Picture>
  static result<Picture> make(std::array<typename Picture::component_view, 3> components, image::color_model model,
                              const image::color_space& color) {
    Picture made(std::move(components), model, color);
    HAFT_TRY(check_facts(facts(made)));
    return made;
  }

  /// `order` has the channels that hold the picture's three components.
  template <handle Pixels>
  static result<picture_of<Pixels>> packed(const Pixels& pixels, const char* name, std::int64_t channels,
                                           const std::array<std::int64_t, 3>& order, const image::color_space& color) {
    static_assert(Pixels::rank() == 3,
                  "haft: pixels are [rows, columns, channels]; for planes, reorder<chw, hwc> them");
    if (pixels.extent(2) != channels) {
      return fail(errc::shape_mismatch, name, " pixels are [rows, columns, ", channels, "], got extents ",
                  pixels.extents());
    }
    const auto channel = [&](std::size_t k) {
      return make_view<typename picture_of<Pixels>::component_view>(
          pixels, {{pixels.extent(0), pixels.extent(1)}, {pixels.stride(0), pixels.stride(1)}},
          order[k] * pixels.stride(2));
    };
    return make<picture_of<Pixels>>({channel(0), channel(1), channel(2)},
                                    channels == 1 ? image::color_model::grey : image::color_model::rgb, color);
  }
};

}  // namespace detail::imaging

namespace image {

/// A picture of three [rows, columns] handles with any strides. Along each axis, U and V are as long as Y, or half as
/// long, rounded up. It fails on other extents, and if `color` lacks the matrix or the range.
template <handle Y, handle U, handle V>
result<detail::imaging::picture_of<Y>> yuv(const Y& y, const U& u, const V& v, const color_space& color) {
  using made = detail::imaging::picture_of<Y>;
  static_assert(Y::rank() == 2 && U::rank() == 2 && V::rank() == 2, "haft: Y, U and V are each [rows, columns]");
  static_assert(
      std::same_as<made, detail::imaging::picture_of<U>> && std::same_as<made, detail::imaging::picture_of<V>>,
      "haft: Y, U and V have one sample type and one device, and are all borrowed or none is");
  return detail::imaging::pictures::make<made>({y, u, v}, color_model::yuv, color);
}

/// The same from a `dma_buf::frame`, or anything else that has those three views.
template <class Frame>
  requires requires(const Frame& frame) { frame.y(), frame.u(), frame.v(); }
auto yuv(const Frame& frame, const color_space& color) {
  return image::yuv(frame.y(), frame.u(), frame.v(), color);
}

// These take [rows, columns, channels] with any strides, so planes serve too once their axes are reordered. They fail
// on another number of channels. Alpha is ignored. `depth` is for 16-bit samples that use fewer bits.

template <handle Pixels>
result<detail::imaging::picture_of<Pixels>> rgb(const Pixels& pixels, std::optional<sample_depth> depth = {}) {
  return detail::imaging::pictures::packed(pixels, "RGB", 3, {0, 1, 2}, {.depth = depth});
}

template <handle Pixels>
result<detail::imaging::picture_of<Pixels>> bgr(const Pixels& pixels, std::optional<sample_depth> depth = {}) {
  return detail::imaging::pictures::packed(pixels, "BGR", 3, {2, 1, 0}, {.depth = depth});
}

template <handle Pixels>
result<detail::imaging::picture_of<Pixels>> rgba(const Pixels& pixels, std::optional<sample_depth> depth = {}) {
  return detail::imaging::pictures::packed(pixels, "RGBA", 4, {0, 1, 2}, {.depth = depth});
}

template <handle Pixels>
result<detail::imaging::picture_of<Pixels>> bgra(const Pixels& pixels, std::optional<sample_depth> depth = {}) {
  return detail::imaging::pictures::packed(pixels, "BGRA", 4, {2, 1, 0}, {.depth = depth});
}

/// This one also takes [rows, columns].
template <handle Pixels>
result<detail::imaging::picture_of<Pixels>> grey(const Pixels& pixels, std::optional<sample_depth> depth = {}) {
  if constexpr (Pixels::rank() == 2) {
    return detail::imaging::pictures::make<detail::imaging::picture_of<Pixels>>({pixels, pixels, pixels},
                                                                                color_model::grey, {.depth = depth});
  } else {
    return detail::imaging::pictures::packed(pixels, "grey", 1, {0, 0, 0}, {.depth = depth});
  }
}

}  // namespace image
}  // namespace haft
