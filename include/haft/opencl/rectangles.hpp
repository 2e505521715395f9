// Moves strided bytes between the host and a buffer, in as few commands as their pitches allow.
#pragma once

#include <haft/device/device.hpp>
#include <haft/opencl/event.hpp>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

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

/// What one command moves.
struct rectangle {
  std::int64_t width = 0;
  repeat rows{};
  repeat slices{};

  std::int64_t bytes() const noexcept { return width * rows.count * slices.count; }

  /// Does not block. The first byte is at `address` and at `offset` in the buffer.
  result<opencl::event> enqueue(cl_command_queue queue, direction way, std::byte* address, cl_mem buffer,
                                std::int64_t offset) const {
    const auto size = [](std::int64_t value) { return static_cast<std::size_t>(value); };
    constexpr cl_bool blocks = CL_FALSE;
    if (rows.count == 1) {
      return way == direction::upload ? cl::enqueue("clEnqueueWriteBuffer", clEnqueueWriteBuffer, queue, buffer, blocks,
                                                    size(offset), size(width), address)
                                      : cl::enqueue("clEnqueueReadBuffer", clEnqueueReadBuffer, queue, buffer, blocks,
                                                    size(offset), size(width), address);
    }
    const std::array<std::size_t, 3> origin{size(offset), 0, 0};
    const std::array<std::size_t, 3> host_origin{};
    const std::array region{size(width), size(rows.count), size(slices.count)};
    const auto call = [&](std::string_view what, auto function) {
      return cl::enqueue(what, function, queue, buffer, blocks, origin.data(), host_origin.data(), region.data(),
                         size(rows.on_device), size(slices.on_device), size(rows.on_host), size(slices.on_host),
                         address);
    };
    return way == direction::upload ? call("clEnqueueWriteBufferRect", clEnqueueWriteBufferRect)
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

  /// Whether rows and commands are so long that the bus is the limit, and not their number.
  bool is_efficient() const noexcept {
    constexpr std::int64_t long_row = 1024;
    constexpr std::int64_t long_command = std::int64_t{256} * 1024;
    return is_one_run() || (shape_.width >= long_row && (rank_ == 0 || shape_.bytes() >= long_command));
  }

  /// Does not block. `address` and `offset` are those of the element at (0, ..., 0). `last` gets the event of each
  /// command in turn, so that after a failure it tells whether any was queued.
  result<void> enqueue(cl_command_queue queue, direction way, std::byte* address, cl_mem buffer, std::int64_t offset,
                       opencl::event& last) const {
    std::int64_t commands = 1;
    for (std::size_t k = 0; k < rank_; ++k) commands *= loops_[k].count;
    for (std::int64_t nth = 0; nth < commands; ++nth) {
      repeat at = first_;
      std::int64_t rest = nth;
      for (std::size_t k = 0; k < rank_; rest /= loops_[k++].count) {
        at.on_host += rest % loops_[k].count * loops_[k].on_host;
        at.on_device += rest % loops_[k].count * loops_[k].on_device;
      }
      auto queued = shape_.enqueue(queue, way, address + at.on_host, buffer, offset + at.on_device);
      HAFT_TRY(queued);
      last = std::move(*queued);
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
