// Moves strided bytes between the host and a buffer, in as few commands as their pitches allow.
#pragma once

#include <haft/device/device.hpp>
#include <haft/opencl/event.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace haft::detail::cl {

enum class direction { upload, download };

/// Equally spaced repeats of something, in bytes on each side.
struct repeat {
  std::int64_t count = 1;
  std::int64_t on_host = 0;
  std::int64_t on_device = 0;

  /// Whether a rectangle of rows of `bytes` can have these as its pitches. NVIDIA's driver keeps a pitch in 32 bits.
  bool can_pitch(std::int64_t host_bytes, std::int64_t device_bytes) const noexcept {
    return on_host >= host_bytes && on_device >= device_bytes && std::max(on_host, on_device) <= INT32_MAX;
  }
};

/// Where a transfer's commands go.
struct bus {
  cl_command_queue queue;
  direction way;
  cl_mem buffer;
  std::size_t buffer_bytes;
  /// Gets the event of each command in turn, so that after a failure it tells whether any was queued. Null makes the
  /// commands block.
  opencl::event* last;
  bool needs_rectangles = false;  ///< Even for one run of bytes.
  /// If it is set, a small upload goes as rectangles of several rows, which NVIDIA's driver reads only in its turn. A
  /// single byte makes no such rectangle, so it passes through this buffer together with a neighbour.
  cl_mem two_bytes = nullptr;

  /// Calls one of the functions that read or write a buffer, with the arguments that are particular to it.
  template <class Function, class... Arguments>
  result<void> send(std::string_view what, Function function, Arguments... arguments) const {
    if (last == nullptr) return check(function(queue, buffer, CL_TRUE, arguments..., 0U, nullptr, nullptr), what);
    return enqueue(what, function, queue, buffer, cl_bool{CL_FALSE}, arguments...)
        .transform([this](opencl::event queued) { *last = std::move(queued); });
  }
};

/// What one command moves.
struct rectangle {
  std::int64_t width = 0;
  repeat rows{};
  repeat slices{};

  std::int64_t bytes() const noexcept { return width * rows.count * slices.count; }

  /// The first byte is at `address`, and at `offset` in the buffer.
  result<void> enqueue(const bus& on, std::byte* address, std::int64_t offset) const {
    // NVIDIA's driver wants the buffer to have room for the padding after the last row and slice, so those go apart.
    rectangle rest = *this;
    for (repeat* const outer : {&rest.slices, &rest.rows}) {
      if (outer->count == 1) continue;
      if (std::cmp_less_equal(outer->count * outer->on_device, on.buffer_bytes)) break;
      const repeat all = *outer;
      --outer->count;
      HAFT_TRY(rest.send(on, address, offset));
      address += outer->count * all.on_host;
      offset += outer->count * all.on_device;
      *outer = {};
    }
    return rest.send(on, address, offset);
  }

 private:
  result<void> send(const bus& on, std::byte* address, std::int64_t offset) const {
    constexpr std::int64_t small_run = 65536;
    if (on.two_bytes == nullptr || rows.count > 1 || width > small_run) return send_whole(on, address, offset);
    const auto rows_of = [](std::int64_t count, std::int64_t bytes) { return rectangle{bytes, {count, bytes, bytes}}; };
    if (width > 1) {
      const std::int64_t even = width % 2 == 0 ? width : width - 3;
      if (even != 0) HAFT_TRY(rows_of(2, even / 2).send_whole(on, address, offset));
      return even == width ? result<void>{} : rows_of(3, 1).send_whole(on, address + even, offset + even);
    }
    const std::size_t place = reinterpret_cast<std::uintptr_t>(address) % 2;  // an aligned pair lies within one page
    HAFT_TRY(rows_of(2, 1).send_whole({on.queue, on.way, on.two_bytes, 2, on.last}, address - place, 0));
    return check(clEnqueueCopyBuffer(on.queue, on.two_bytes, on.buffer, place, static_cast<std::size_t>(offset), 1, 0,
                                     nullptr, nullptr),
                 "clEnqueueCopyBuffer");
  }

  result<void> send_whole(const bus& on, std::byte* address, std::int64_t offset) const {
    const auto size = [](std::int64_t value) { return static_cast<std::size_t>(value); };
    const bool uploads = on.way == direction::upload;
    if (rows.count == 1 && !on.needs_rectangles) {
      return uploads ? on.send("clEnqueueWriteBuffer", clEnqueueWriteBuffer, size(offset), size(width), address)
                     : on.send("clEnqueueReadBuffer", clEnqueueReadBuffer, size(offset), size(width), address);
    }
    const std::array<std::size_t, 3> origin{size(offset), 0, 0};
    const std::array<std::size_t, 3> host_origin{};
    const std::array region{size(width), size(rows.count), size(slices.count)};
    const repeat pitched = rows.count == 1 ? repeat{} : rows;
    const auto call = [&](std::string_view what, auto function) {
      return on.send(what, function, origin.data(), host_origin.data(), region.data(), size(pitched.on_device),
                     size(slices.on_device), size(pitched.on_host), size(slices.on_host), address);
    };
    return uploads ? call("clEnqueueWriteBufferRect", clEnqueueWriteBufferRect)
                   : call("clEnqueueReadBufferRect", clEnqueueReadBufferRect);
  }
};

/// The commands that move each element between two layouts of equal extents, and no other byte.
class rectangles {
 public:
  rectangles(geometry on_host, geometry on_device, std::size_t element_bytes) noexcept {
    const auto size = static_cast<std::int64_t>(element_bytes);
    for (std::size_t axis = 0; axis < on_host.rank(); ++axis) {
      if (on_host.extents[axis] == 1) continue;
      add({on_host.extents[axis], on_host.strides[axis] * size, on_device.strides[axis] * size});
    }
    merge();
    shape_.width =
        size * take([&](const repeat& loop) { return loop.on_host == size && loop.on_device == size; }).count;
    shape_.rows = take([&](const repeat& loop) { return loop.can_pitch(shape_.width, shape_.width); });
    const repeat rows = shape_.rows;
    shape_.slices = take([&](const repeat& loop) {
      return rows.count > 1 && loop.can_pitch(rows.count * rows.on_host, rows.count * rows.on_device) &&
             loop.on_host % rows.on_host == 0 && loop.on_device % rows.on_device == 0;
    });
  }

  bool is_one_run() const noexcept { return rank_ == 0 && shape_.rows.count == 1; }

  /// Whether rows and commands are so long, or so few, that their number costs less than a pass to pack them. The
  /// device follows the rows of pinned memory itself, and the driver stages those of any other.
  bool is_efficient(bool is_pinned) const noexcept {
    constexpr std::int64_t few_rows = 8;
    constexpr std::int64_t long_command = std::int64_t{256} * 1024;
    const std::int64_t long_row = is_pinned ? 256 : 1024;
    if (rank_ == 0 && shape_.rows.count * shape_.slices.count <= few_rows) return true;
    return shape_.width >= long_row && (rank_ == 0 || shape_.bytes() >= long_command);
  }

  /// `address` and `offset` are those of the element at (0, ..., 0).
  result<void> enqueue(const bus& on, std::byte* address, std::int64_t offset) const {
    std::int64_t commands = 1;
    for (std::size_t k = 0; k < rank_; ++k) commands *= loops_[k].count;
    for (std::int64_t nth = 0; nth < commands; ++nth) {
      repeat at = first_;
      std::int64_t rest = nth;
      for (std::size_t k = 0; k < rank_; rest /= loops_[k++].count) {
        at.on_host += rest % loops_[k].count * loops_[k].on_host;
        at.on_device += rest % loops_[k].count * loops_[k].on_device;
      }
      HAFT_TRY(shape_.enqueue(on, address + at.on_host, offset + at.on_device));
    }
    return {};
  }

 private:
  /// Loops run upwards on the host, and stay sorted by their step there.
  void add(repeat loop) noexcept {
    if (loop.on_host < 0) {
      first_.on_host += (loop.count - 1) * loop.on_host;
      first_.on_device += (loop.count - 1) * loop.on_device;
      loop = {loop.count, -loop.on_host, -loop.on_device};
    }
    std::size_t place = rank_++;
    for (; place > 0 && loops_[place - 1].on_host > loop.on_host; --place) loops_[place] = loops_[place - 1];
    loops_[place] = loop;
  }

  void remove(std::size_t place) noexcept {
    for (--rank_; place < rank_; ++place) loops_[place] = loops_[place + 1];
  }

  void merge() noexcept {
    for (std::size_t k = rank_; k-- > 1;) {
      repeat& inner = loops_[k - 1];
      const repeat outer = loops_[k];
      if (outer.on_host != inner.count * inner.on_host || outer.on_device != inner.count * inner.on_device) continue;
      inner.count *= outer.count;
      remove(k);
    }
  }

  /// Removes and gives the longest loop that is fit, if any.
  template <class Fit>
  repeat take(Fit is_fit) noexcept {
    repeat best;
    std::size_t place = rank_;
    for (std::size_t k = 0; k < rank_; ++k) {
      if (loops_[k].count > best.count && is_fit(loops_[k])) best = loops_[place = k];
    }
    if (place != rank_) remove(place);
    return best;
  }

  rectangle shape_;
  repeat first_;
  std::array<repeat, max_rank> loops_{};
  std::size_t rank_ = 0;
};

}  // namespace haft::detail::cl
