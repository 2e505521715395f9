// To and from OpenCV's cv::Mat. It needs the module opencv_core.
#pragma once

#include <haft/core/dtype.hpp>
#include <haft/detail/interop/foreign.hpp>
#include <haft/image/picture.hpp>
#include <haft/interop/host_view.hpp>
#include <haft/storage/make.hpp>

#include <opencv2/core.hpp>

#include <algorithm>
#include <array>
#include <climits>
#include <utility>
#include <vector>

namespace haft {

/// Which axis of a tensor becomes the channels of a `cv::Mat`.
enum class mat_channels {
  by_rank,    ///< The last one at rank 3, which is taken for rows, columns and channels. None at any other rank.
  last_axis,  ///< The last one.
  none,       ///< None: the Mat has one channel.
};

namespace detail {

/// OpenCV's depth for an element type, or -1.
constexpr int mat_depth(dtype type) noexcept {
  constexpr std::array<std::pair<dtype, int>, 8> depths{{{dtype::u8, CV_8U},
                                                         {dtype::i8, CV_8S},
                                                         {dtype::u16, CV_16U},
                                                         {dtype::i16, CV_16S},
                                                         {dtype::i32, CV_32S},
                                                         {dtype::f16, CV_16F},
                                                         {dtype::f32, CV_32F},
                                                         {dtype::f64, CV_64F}}};
  for (const auto& [ours, theirs] : depths) {
    if (ours == type) return theirs;
  }
  return -1;
}

template <class T>
constexpr bool has_mat_depth() noexcept {
  static_assert(mat_depth(dtype_of<T>) >= 0,
                "haft: a cv::Mat holds u8, i8, u16, i16, i32, f16, f32 or f64; copy or reinterpret to one of those");
  return true;
}

/// A Mat that borrows these elements.
inline result<cv::Mat> mat_over(const void* origin, dtype type, geometry of, bool has_channels) {
  const auto refuse = [&](errc code, const auto&... why) {
    return fail(code, "a cv::Mat cannot have extents ", of.extents, " with strides ", of.strides, ": ", why...);
  };
  const std::size_t dims = of.rank() - (has_channels ? 1 : 0);
  const std::int64_t channels = has_channels ? of.extents[dims] : 1;
  if (channels == 0) return cv::Mat(0, 0, mat_depth(type));
  if (channels > CV_CN_MAX) {
    return refuse(errc::invalid_argument, "it has at most ", CV_CN_MAX, " channels; pass mat_channels::none");
  }
  if (channels > 1 && of.strides[dims] != 1 && !of.empty()) {
    return refuse(errc::invalid_argument, "its channels lie side by side; clone the tensor");
  }

  // A Mat has at least two axes, so a list of values is one column.
  const std::size_t mat_dims = std::max<std::size_t>(dims, 2);
  std::array<int, max_rank> sizes{};
  std::array<std::size_t, max_rank> steps{};
  checked least = channels;  // the smallest stride that clears the axes inside
  for (std::size_t axis = mat_dims; axis-- > 0;) {
    const std::int64_t extent = axis < dims ? of.extents[axis] : 1;
    const std::int64_t stride = extent > 1 && !of.empty() ? of.strides[axis] : least.value;
    if (axis == mat_dims - 1 && stride != channels) {
      return refuse(errc::invalid_argument, "the elements of a row lie side by side; clone the tensor");
    }
    if (stride < least.value) {
      return refuse(errc::invalid_argument, "axis ", axis, " needs a stride of ", least.value,
                    " or more; clone the tensor");
    }
    least = checked(stride) * extent;
    if (extent > INT_MAX || !(least * to_index(size_of(type))).is_addressable()) {
      return refuse(errc::overflow, "axis ", axis, " is too long");
    }
    sizes[axis] = static_cast<int>(extent);
    steps[axis] = static_cast<std::size_t>(stride) * size_of(type);
  }
  return cv::Mat(static_cast<int>(mat_dims), sizes.data(), CV_MAKETYPE(mat_depth(type), static_cast<int>(channels)),
                 const_cast<void*>(origin), steps.data());
}

/// Gives a Mat a reference count, and holds a mapping until that falls to 0. OpenCV reports that to the count's
/// allocator, so this is one, though nothing ever allocates from it.
template <class Mapping>
class mat_keeper final : public cv::MatAllocator {
 public:
  static void attach(cv::Mat& mat, Mapping&& kept) {
    cv::UMatData& count = (new mat_keeper(std::move(kept)))->count_;
    count.data = count.origdata = mat.data;
    count.size = static_cast<std::size_t>(mat.dataend - mat.data);
    count.refcount = 1;
    mat.u = &count;
  }

  cv::UMatData* allocate(int /*dims*/, const int* /*sizes*/, int /*type*/, void* /*data*/, std::size_t* /*steps*/,
                         cv::AccessFlag /*flags*/, cv::UMatUsageFlags /*usage*/) const override {
    return nullptr;
  }
  bool allocate(cv::UMatData* /*data*/, cv::AccessFlag /*flags*/, cv::UMatUsageFlags /*usage*/) const override {
    return false;
  }
  void deallocate(cv::UMatData* /*count*/) const override { delete this; }

 private:
  explicit mat_keeper(Mapping&& kept) : kept_(std::move(kept)) {}

  Mapping kept_;
  cv::UMatData count_{this};
};

/// A Mat's axes and then its channels, less as many trailing axes of extent 1 as it takes to have this rank.
template <std::size_t Rank>
result<axes<Rank>> mat_axes(const cv::Mat& mat) {
  const auto dims = static_cast<std::size_t>(mat.dims);
  const auto extent = [&](std::size_t axis) { return axis < dims ? mat.size.p[axis] : mat.channels(); };
  bool fits = Rank <= dims + 1;
  for (std::size_t axis = Rank; axis <= dims; ++axis) fits = fits && extent(axis) == 1;
  if (!fits) {
    std::vector<std::int64_t> lengths(mat.size.p, mat.size.p + dims);
    lengths.push_back(mat.channels());
    return fail(errc::shape_mismatch, "a rank of ", Rank,
                " was asked for, and with its channels the cv::Mat has extents ", lengths);
  }
  axes<Rank> kept;
  for (std::size_t axis = 0; axis != Rank; ++axis) {
    kept.extents[axis] = extent(axis);
    kept.strides[axis] = axis < dims ? to_index(mat.step.p[axis] / mat.elemSize1()) : 1;
  }
  return kept;
}

/// `mode` is that in which a tensor is mapped.
template <handle_or_mapping Source, access_mode Mode>
result<cv::Mat> make_mat(Source&& source, mat_channels channels, [[maybe_unused]] access_tag<Mode> mode) {
  using element_type = element_in<Source>;
  static_assert(has_mat_depth<element_type>());
  const auto all = axes_of(source.layout());
  const std::size_t rank = all.view().rank();
  const bool has_channels =
      channels == mat_channels::by_rank ? rank == 3 : channels == mat_channels::last_axis && rank != 0;
  const auto over = [&](const void* origin) {
    return check_open(origin, all.view()).and_then([&] {
      return mat_over(origin, dtype_of<element_type>, all.view(), has_channels);
    });
  };
  if constexpr (host_passthrough<Source> || (a_mapping<Source> && std::is_lvalue_reference_v<Source>)) {
    return over(source.data());
  } else if constexpr (a_mapping<Source>) {
    static_assert(is_moved_in<Source>());
    result<cv::Mat> mat = over(source.data());
    if (mat && !mat->empty()) mat_keeper<Source>::attach(*mat, std::forward<Source>(source));
    return mat;
  } else {
    static_assert(std::same_as<typename std::remove_cvref_t<Source>::device_type, host>,
                  "haft: this memory is not the host's; hand over a mapping of it, haft::map(tensor, mode).value()");
    auto mapped = map(source, mode);
    HAFT_TRY(mapped);
    return make_mat(std::move(*mapped), channels, mode);
  }
}

}  // namespace detail

/// A Mat over the same elements. That of a passthrough, or of a mapping in a variable, borrows them. That of any other
/// host tensor, or of a mapping that is moved in, keeps them alive and in place until the last Mat over them is gone.
///
/// Fails where a Mat cannot express the strides: those of a row must be dense, and the others must nest in order. With
/// fewer than two axes besides the channels, the Mat is one column. The element types are u8, i8, u16, i16, i32, f16,
/// f32 and f64.
template <detail::handle_or_mapping Source>
result<cv::Mat> to_mat(Source&& source, mat_channels channels = mat_channels::by_rank) {
  static_assert(
      !std::is_const_v<detail::element_in<Source>>,
      "haft: a cv::Mat can write to these const elements; if it will only be read, pass haft::assume_read_only");
  return detail::make_mat(std::forward<Source>(source), channels, access::read_write);
}

/// The same for elements that are const or in read-only memory, which nothing may then write through the Mat.
template <detail::handle_or_mapping Source>
result<cv::Mat> to_mat(Source&& source, assume_read_only_t /*promise*/, mat_channels channels = mat_channels::by_rank) {
  return detail::make_mat(std::forward<Source>(source), channels, access::read);
}

/// An `imported` tensor over a Mat's elements: its axes and then its channels, from which a lower rank drops trailing
/// axes of extent 1. It holds a reference to the Mat's memory; if the Mat only borrows that, so does the tensor. A Mat
/// that was made by default gives an empty tensor of any type.
///
/// Fails if the depth is not `T`'s, or if `Layout` fixes an extent or a stride that the Mat does not have.
template <element T, layout Layout = strided_nd<3>>
result<tensor<T, Layout, imported>> from_mat(const cv::Mat& mat) {
  static_assert(detail::has_mat_depth<T>());
  if (mat.dims == 0) {
    if (detail::axes_of(Layout{}).view().empty()) return import_memory(std::span<T>{}, Layout{});
    return detail::fail(errc::shape_mismatch, "the cv::Mat is empty, and the layout has extents ", Layout{}.extents());
  }
  if (mat.depth() != detail::mat_depth(dtype_of<T>)) {
    return detail::fail(errc::invalid_argument, "elements of ", name_of(dtype_of<T>),
                        " were asked for, and the cv::Mat is ", cv::typeToString(mat.type()));
  }
  const auto all = detail::mat_axes<Layout::rank()>(mat);
  HAFT_TRY(all);
  const auto of = detail::fit_layout<Layout>(all->view());
  HAFT_TRY(of);
  const auto memory = detail::memory_around(mat.data, all->view(), detail::width_of_type<T>);
  HAFT_TRY(memory);
  return detail::import_foreign<T>(*memory, *of, [kept = mat]() mutable { kept.release(); });
}

namespace image {

/// A picture over a Mat of 1, 3 or 4 channels, which by OpenCV's convention are grey, BGR or BGRA. It holds a reference
/// as `haft::from_mat` does. For a Mat in another order, give that one's tensor to `image::rgb`.
template <class Sample = std::uint8_t>
result<picture<Sample, sub_view>> from_mat(const cv::Mat& mat) {
  if (mat.empty()) return detail::fail(errc::invalid_argument, "the cv::Mat is empty; was the file read?");
  if (mat.dims != 2 || mat.channels() == 2 || mat.channels() > 4) {
    return detail::fail(errc::shape_mismatch, "a picture has 2 axes and 1, 3 or 4 channels, and the cv::Mat has ",
                        mat.dims, " and ", mat.channels());
  }
  HAFT_TRY_ASSIGN(const auto pixels, haft::from_mat<const Sample>(mat));
  return mat.channels() == 1 ? grey(pixels) : mat.channels() == 3 ? bgr(pixels) : bgra(pixels);
}

}  // namespace image
}  // namespace haft
