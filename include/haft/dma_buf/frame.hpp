// A camera's or decoder's picture, as views of its dma-bufs.
#pragma once

#include <haft/dma_buf/buffer.hpp>
#include <haft/dma_buf/frame_layout.hpp>
#include <haft/dma_buf/memory.hpp>
#include <haft/storage/make.hpp>

#include <memory>
#include <span>

namespace haft {
namespace dma_buf {

struct frame_options {
  bool allow_snapshot = false;  ///< Where the device cannot share a buffer, take a read-only snapshot of it.
  /// Runs once, after the frame, its crops and views, and the work queued on them are done with all its buffers. If the
  /// import fails, it is destroyed without being run.
  release_callback on_release{};
};

}  // namespace dma_buf

namespace detail {

/// Which buffers a frame imports, and how much of each.
struct frame_imports {
  measured_frame measured;
  std::array<std::size_t, max_planes> source{};  // for each plane, the first of the buffers that is the plane's
  std::array<std::int64_t, max_planes> bytes{};  // for each buffer; 0 if it repeats an earlier one
};

inline result<frame_imports> plan_frame_imports(std::span<const dma_buf::buffer> buffers,
                                                const dma_buf::frame_layout& of, std::size_t sample_bytes) {
  const auto measured = measure_samples(of, sample_bytes);
  HAFT_TRY(measured);
  const pixel_facts& facts = *measured->facts;
  if (buffers.size() != 1 && buffers.size() != facts.planes) {
    return fail(errc::invalid_argument, facts.name, " takes one buffer, or one for each plane, of which it has ",
                facts.planes, "; got ", buffers.size());
  }

  frame_imports planned{*measured};
  // Producers often give each plane an fd of its own for one and the same dma-buf.
  const auto identity = [&](std::size_t index) { return dma_bufs::file(buffers[index])->facts.where.space; };
  for (std::size_t plane = 0; plane < facts.planes; ++plane) {
    const plane_bytes& mine = measured->planes[plane];
    std::size_t& source = planned.source[plane];
    while (identity(source) != identity(std::min(plane, buffers.size() - 1))) ++source;
    if (std::cmp_greater(mine.end, buffers[source].size())) {
      return fail(errc::too_small, "the buffer of plane ", plane, " is too short: it needs ", mine.end, " bytes, got ",
                  buffers[source].size());
    }
    for (std::size_t earlier = 0; earlier < plane; ++earlier) {
      if (planned.source[earlier] == source) HAFT_TRY(check_apart(*measured, earlier, plane));
    }
    planned.bytes[source] = std::max(planned.bytes[source], mine.end);
  }
  return planned;
}

/// A part that reaches the edge of a frame of odd size shares its last chroma samples with no other pixel.
inline result<void> check_whole_chroma(const pixel_facts& facts, std::int64_t width, std::int64_t height,
                                       const dma_buf::rectangle& part) {
  if (!facts.is_whole_chroma(part.left, part.top)) {
    return fail(errc::misaligned, "the origin (", part.left, ", ", part.top, ") splits a chroma sample, which in ",
                facts.name, " covers ", facts.chroma_columns, "x", facts.chroma_rows,
                " pixels; crop the frame's enclosing() rectangle");
  }
  if (facts.is_whole_chroma(part.left + part.width == width ? 0 : part.width,
                            part.top + part.height == height ? 0 : part.height)) {
    return {};
  }
  return size_splits_chroma(facts, part.width, part.height);
}

struct frames;

}  // namespace detail

namespace dma_buf {

/// A YUV picture whose samples are `std::uint8_t`, or `std::uint16_t` for P010, and usually const. It comes from
/// `import_frame` or `allocate_frame`. It is a bundle of views: copies, crops and planes allocate nothing, and each
/// keeps its buffers.
template <class T, class Device = memory>
class frame {
  static_assert(std::same_as<const T, const std::uint8_t> || std::same_as<const T, const std::uint16_t>,
                "haft: a frame's samples are std::uint8_t, or std::uint16_t for P010");

 public:
  using plane_view = tensor<T, strided_nd<3>, sub_view, Device>;
  using component_view = tensor<T, strided_nd<2>, sub_view, Device>;

  /// With `const` added.
  template <class U>
    requires(!std::is_const_v<U> && std::same_as<const U, T>)
  frame(const frame<U, Device>& other) noexcept : facts_(other.facts_), sharing_(other.sharing_) {
    std::copy(other.planes_.begin(), other.planes_.end(), planes_.begin());
  }

  pixel_format format() const noexcept { return facts_->format; }
  std::int64_t width() const noexcept { return planes_[0].extent(1); }
  std::int64_t height() const noexcept { return planes_[0].extent(0); }
  /// `copied` if any of its buffers is a snapshot.
  haft::sharing sharing() const noexcept { return sharing_; }

  /// The planes as they lie in memory, each [rows, columns, channels]. NV12 has [h, w, 1] and [h/2, w/2, 2], with
  /// halves rounded up, and YUYV has [h, w, 2]. I420 and YV12 have [h, w, 1] and twice [h/2, w/2, 1], NV16 has [h, w,
  /// 1] and [h, w/2, 2], and I444 has three times [h, w, 1].
  std::span<const plane_view> planes() const& noexcept { return {planes_.data(), facts_->planes}; }
  void planes() const&& = delete;  // the span would outlive the frame

  /// One component as [rows, columns], wherever the format keeps it. So one kernel serves all formats.
  component_view y() const noexcept { return component(0); }
  component_view u() const noexcept { return component(1); }
  component_view v() const noexcept { return component(2); }

  /// The same part of every plane. Fails if it leaves the frame, or if its origin or size splits a chroma sample. So
  /// along a subsampled axis it starts at an even place, and has an odd size only where it reaches the frame's edge.
  /// For any other rectangle, crop to `enclosing` and give the kernel the difference.
  result<frame> crop(const rectangle& part) const {
    HAFT_TRY(detail::check_inside(width(), height(), part));
    HAFT_TRY(detail::check_whole_chroma(*facts_, width(), height(), part));
    frame cropped = *this;
    const bool empty = part.width == 0 || part.height == 0;
    for (std::size_t index = 0; index < facts_->planes; ++index) {
      const plane_view& whole = planes_[index];
      const auto origin = facts_->extents(index, part.left, part.top);
      const std::int64_t first = empty ? 0 : (origin[0] * whole.stride(0)) + (origin[1] * whole.stride(1));
      cropped.planes_[index] =
          view_at<plane_view>(whole, first, {facts_->extents(index, part.width, part.height), whole.strides()});
    }
    return cropped;
  }

  /// The smallest rectangle around `part` that `crop` takes. Fails if `part` leaves the frame.
  result<rectangle> enclosing(const rectangle& part) const {
    HAFT_TRY(detail::check_inside(width(), height(), part));
    const std::int64_t rows = facts_->chroma_rows;
    const std::int64_t columns = facts_->chroma_columns;
    const std::int64_t left = part.left / columns * columns;
    const std::int64_t top = part.top / rows * rows;
    const std::int64_t right = part.left + part.width;
    const std::int64_t bottom = part.top + part.height;
    return rectangle{left, top, std::min(right + (right % columns), width()) - left,
                     std::min(bottom + (bottom % rows), height()) - top};
  }

 private:
  friend detail::frames;
  template <class, class>
  friend class frame;

  explicit frame(const detail::pixel_facts& facts) noexcept : facts_(&facts) {}

  template <class View, class Parent>
  static View view_at(const Parent& parent, std::int64_t first, const typename View::layout_type& of) noexcept {
    return detail::handles::make<View>(detail::handles::holder(parent).at(first * std::int64_t{sizeof(T)}), of);
  }

  component_view component(std::size_t which) const noexcept {
    const detail::component_place& place = facts_->yuv[which];
    const plane_view& plane = planes_[place.plane];
    const auto size = facts_->extents(which, width(), height());
    return view_at<component_view>(plane, place.first, {{size[0], size[1]}, {plane.stride(0), place.step}});
  }

  const detail::pixel_facts* facts_;
  std::array<plane_view, detail::max_planes> planes_{};
  haft::sharing sharing_ = haft::sharing::shared;
};

}  // namespace dma_buf

namespace detail {

struct frames {
  /// `root` has the samples of the plane's buffer, from its start.
  template <class T, class Device>
  static void place(dma_buf::frame<T, Device>& made, std::size_t plane, const handle auto& root,
                    const dma_buf::frame_layout& of) noexcept {
    using frame = dma_buf::frame<T, Device>;
    constexpr std::int64_t sample = sizeof(T);
    const auto [offset, pitch] = of.planes[plane];
    made.planes_[plane] = frame::template view_at<typename frame::plane_view>(
        root, offset / sample,
        {made.facts_->extents(plane, of.width, of.height), {pitch / sample, made.facts_->channels[plane], 1}});
  }

  template <class T, class Device>
  static dma_buf::frame<T, Device> over(const handle auto& allocated, const pixel_facts& facts,
                                        const dma_buf::frame_layout& of) noexcept {
    dma_buf::frame<T, Device> made(facts);
    made.sharing_ = sharing::none;
    for (std::size_t plane = 0; plane < facts.planes; ++plane) place(made, plane, allocated, of);
    return made;
  }

  template <class T, class Device>
  static result<dma_buf::frame<T, Device>> make(const typename Device::context& context,
                                                std::span<const dma_buf::buffer> buffers,
                                                const dma_buf::frame_layout& of, dma_buf::frame_options options) {
    static_assert(std::same_as<typename Device::source, dma_buf::buffer>,
                  "haft: import a frame on a dma-buf device, such as dma_buf::memory or opencl::imported_dma_buf; "
                  "for another device, copy that to one from allocate_frame");
    constexpr std::int64_t sample = sizeof(T);
    const auto planned = plan_frame_imports(buffers, of, sizeof(T));
    HAFT_TRY(planned);
    const pixel_facts& facts = *planned->measured.facts;
    dma_buf::frame<T, Device> made(facts);

    // Every import holds the guard, which gets the callback only once they have all succeeded.
    const auto released = options.on_release ? std::make_shared<release_guard>() : nullptr;
    for (std::size_t source = 0; source < buffers.size(); ++source) {
      if (planned->bytes[source] == 0) continue;
      const auto root = import_memory<T, Device>(
          context, buffers[source], dense_nd<1>{planned->bytes[source] / sample},
          {.allow_snapshot = options.allow_snapshot, .on_release = released ? [released] {} : release_callback{}});
      HAFT_TRY(root);
      if (root->memory_info()->sharing == sharing::copied) made.sharing_ = sharing::copied;
      for (std::size_t plane = 0; plane < facts.planes; ++plane) {
        if (planned->source[plane] == source) place(made, plane, *root, of);
      }
    }
    if (released) *released = release_guard(std::move(options.on_release));
    return made;
  }
};

}  // namespace detail

namespace dma_buf {

/// Imports a picture from one buffer for each plane. Planes in the same dma-buf share one import, even through
/// different fds. It aliases the buffers or fails, unless the options allow a copy; it also fails on a layout that is
/// invalid, whose planes overlap, or that the buffers are too short for.
template <class T, device Device = memory>
result<frame<T, Device>> import_frame(const typename Device::context& context, std::span<const buffer> buffers,
                                      const frame_layout& of, frame_options options = {}) {
  return detail::frames::make<T, Device>(context, buffers, of, std::move(options));
}

/// From one buffer that has all the planes: `import_frame<const std::uint8_t, opencl::imported_dma_buf>(gpu, buffer,
/// layout)`. It must have `span_bytes(layout)`. `allocation_bytes(layout)` adds the last row's padding, which some
/// drivers want.
template <class T, device Device = memory>
result<frame<T, Device>> import_frame(const typename Device::context& context, const buffer& source,
                                      const frame_layout& of, frame_options options = {}) {
  return detail::frames::make<T, Device>(context, {&source, 1}, of, std::move(options));
}

}  // namespace dma_buf
}  // namespace haft
