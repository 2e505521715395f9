// The bytes that hold a tensor of 4-bit elements. Devices map, lock and move only whole bytes, so they see this.
#pragma once

#include <haft/layout/layout.hpp>

#include <cstddef>
#include <cstdint>

namespace haft::detail {

/// A layout of bytes, with the tensor's rank and origin, that has the byte of each element.
///
/// The longest odd stride and all shorter ones make one run of bytes. Each longer stride is even, and is halved.
class byte_cover {
 public:
  explicit constexpr byte_cover(geometry of) noexcept : rank_(of.rank()) {
    std::int64_t longest_odd = 0;
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      all_.extents[axis] = of.extents[axis];
      if (!of.empty() && pace(of, axis) % 2 != 0 && pace(of, axis) > longest_odd) longest_odd = pace(of, axis);
    }
    if (of.empty()) return;

    axes<max_rank> run{filled<max_rank>(1), {}};
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      if (pace(of, axis) == 0 || pace(of, axis) > longest_odd) {
        all_.strides[axis] = of.strides[axis] / 2;
        continue;
      }
      run.extents[axis] = of.extents[axis];
      run.strides[axis] = run_strides_[axis] = of.strides[axis];
      all_.extents[axis] = 1;
    }
    // One of the run's axes reaches its bytes before the origin, and another those after.
    const reach halves = run.view().span();
    std::int64_t before = -(halves.begin >> 1);
    std::int64_t after = (halves.end - 1) >> 1;
    for (std::size_t axis = 0; axis < rank_; ++axis) {
      if (run_strides_[axis] == 0) continue;
      std::int64_t& left = run_strides_[axis] < 0 ? before : after;
      all_.extents[axis] = left + 1;
      all_.strides[axis] = run_strides_[axis] < 0 ? -1 : 1;
      left = 0;
    }
    is_exact_ = halves.begin == 0 && halves.end % 2 == 0 && run.view().is_gapless();
  }

  /// It borrows from this object.
  constexpr geometry view() const noexcept { return {{all_.extents.data(), rank_}, {all_.strides.data(), rank_}}; }

  /// Whether both halves of each byte are elements of the tensor.
  constexpr bool is_exact() const noexcept { return is_exact_; }

  /// Whether to move these bytes to the other's moves each element to its own index. The tensors have equal extents.
  constexpr bool pairs_like(const byte_cover& other) const noexcept {
    return is_exact_ && run_strides_ == other.run_strides_;
  }

 private:
  static constexpr std::int64_t pace(geometry of, std::size_t axis) noexcept {
    return of.extents[axis] == 1 ? 0 : of.strides[axis] < 0 ? -of.strides[axis] : of.strides[axis];
  }

  axes<max_rank> all_;
  values<max_rank> run_strides_{};  // in elements, and 0 for an axis that is not part of the run
  std::size_t rank_;
  bool is_exact_ = false;
};

/// The layout that a device is told of, with the `view` of it. Its elements have `sizeof(T)` bytes.
template <class T, layout L>
constexpr auto device_layout(const L& of) noexcept {
  if constexpr (packed<T>) {
    return byte_cover(axes_of(of).view());
  } else {
    return axes_of(of);
  }
}

}  // namespace haft::detail
