// Quantizing and dequantizing with a scale for each block of elements: real = (quantized - zero point) * scale.
//
// Each call takes the extents of a block, one for each axis: {1, 32} is ONNX's `block_size` of 32 on axis 1, and
// {128, 128} has a scale for each tile of a matrix. The last block of an axis may be shorter. The scales are a tensor
// with one element for each block. So are the zero points, unless one integer serves for all.
//
// - Real numbers are float, f16 or bf16, and the arithmetic is done in float.
// - Quantized values are std::int8_t, std::uint8_t, i4, u4, f8_e4m3, f8_e5m2 or f4_e2m1.
// - Scales are float, f16, bf16 or f8_e8m0.
// - Only integers have zero points. Those are of the same type, or for 4 bits also of the 8-bit type of the same sign.
//
// Where all the tensors are in one context of a GPU, a kernel does the work, which may still be queued when the call
// returns. Otherwise the host does it, through mappings and on `threads`. A call fails, changing nothing, on extents
// that do not fit the blocks, where a tensor that it writes shares a byte with another, and as `copy` does.
//
// <haft/haft.hpp> does not include this header, so a file without block scales does not compile their kernels.
#pragma once

#include <haft/copy/copy.hpp>
#include <haft/detail/copy/block_route.hpp>
#include <haft/view/view.hpp>

#include <concepts>
#include <cstdint>
#include <optional>

namespace haft {
namespace detail {

/// Keeps the layouts and the lease that one operand of a job borrows.
template <handle Tensor, access_mode Mode>
class held_operand {
  using value_type = typename Tensor::value_type;
  static_assert(sizeof(typename accessed<typename Tensor::element_type, Mode>::type) != 0);

 public:
  using device_type = typename Tensor::device_type;

  explicit held_operand(const Tensor& of) noexcept
      : tensor_(of), elements_(axes_of(of.layout())), bytes_(device_layout<value_type>(of.layout())) {}

  narrow_operand described() const noexcept { return {{}, dtype_of<value_type>, elements_.view()}; }

  result<void> lease(narrow_operand& into) {
    HAFT_TRY_ASSIGN(leased_, lease_region(tensor_, bytes_.view(), Mode));
    into.bytes = route_end_of(*leased_, Mode);
    return {};
  }

 private:
  const Tensor& tensor_;
  axes<Tensor::rank()> elements_;
  decltype(device_layout<value_type>(std::declval<typename Tensor::layout_type>())) bytes_;
  std::optional<leased_region<device_type>> leased_;
};

template <class... Held>
result<void> lease_and_route(narrow_job job, Held... held) {
  job.operands = {held.described()...};
  job.count = sizeof...(Held);
  HAFT_TRY(check_block_job(job));
  if (job[narrow_job::destination].layout.empty()) return {};
  result<void> leased;
  std::size_t next = 0;
  static_cast<void>(((leased = held.lease(job.operands[next++])) && ...));
  HAFT_TRY(leased);
  return route_blocks(job, narrow_hook_of<typename Held::device_type...>());
}

template <class T>
concept zero_points = handle<T> || std::convertible_to<T, std::int32_t>;

template <narrow_work Work, handle Source, handle Destination, handle Scales, class ZeroPoints>
result<void> run_in_blocks(const Source& source, const Destination& destination, std::span<const std::int64_t> block,
                           const Scales& scales, const ZeroPoints& zero_points, const executor& threads) {
  constexpr dtype from = dtype_of<typename Source::value_type>;
  constexpr dtype to = dtype_of<typename Destination::value_type>;
  constexpr dtype codes = Work == narrow_work::dequantize ? from : to;
  constexpr access_mode mode = Work == narrow_work::dynamic_quantize ? access_mode::write : access_mode::read;
  assert_equal_extents<Source, Destination>();
  static_assert(holds_block_codes(codes) && holds_block_reals(Work == narrow_work::dequantize ? to : from),
                "haft: blocks are quantized from float, f16 or bf16 to a type of 8 or 4 bits, and dequantized back");
  static_assert(holds_block_scales(dtype_of<typename Scales::value_type>),
                "haft: block scales are float, f16, bf16 or f8_e8m0");
  static_assert(Scales::rank() == Source::rank(),
                "haft: the scales need an axis for each of the tensor's; add one with haft::unsqueeze");

  narrow_job job{.work = Work, .block = block};
  job.request.threads = threads;
  if constexpr (handle<ZeroPoints>) {
    static_assert(holds_zero_points(dtype_of<typename ZeroPoints::value_type>, codes),
                  "haft: only integers have zero points, and those are of their own type");
    return lease_and_route(job, held_operand<Source, access_mode::read>(source),
                           held_operand<Destination, access_mode::write>(destination),
                           held_operand<Scales, mode>(scales), held_operand<ZeroPoints, mode>(zero_points));
  } else {
    static_assert(
        requires { std::int32_t{zero_points}; },
        "haft: a zero point is a std::int32_t; round or cast this value to one");
    job.zero_point = zero_points;
    return lease_and_route(job, held_operand<Source, access_mode::read>(source),
                           held_operand<Destination, access_mode::write>(destination),
                           held_operand<Scales, mode>(scales));
  }
}

}  // namespace detail

/// Writes (source - zero point) * scale: `dequantize_blocks(weights, reals, {1, 32}, scales)`.
template <handle Source, handle Destination, handle Scales, detail::zero_points ZeroPoints = std::int32_t>
result<void> dequantize_blocks(const Source& source, const Destination& destination,
                               const detail::per_axis_of<Source>& block, const Scales& scales,
                               const ZeroPoints& zero_points = 0, const executor& threads = {}) {
  return detail::run_in_blocks<detail::narrow_work::dequantize>(source, destination, block, scales, zero_points,
                                                                threads);
}

/// Writes source / scale, rounded to nearest even, plus the zero point, as ONNX's QuantizeLinear does. The result
/// saturates. 0 / 0 counts as zero, and so does a NaN unless the destination's type has one.
template <handle Source, handle Destination, handle Scales, detail::zero_points ZeroPoints = std::int32_t>
result<void> quantize_blocks(const Source& source, const Destination& destination,
                             const detail::per_axis_of<Source>& block, const Scales& scales,
                             const ZeroPoints& zero_points = 0, const executor& threads = {}) {
  return detail::run_in_blocks<detail::narrow_work::quantize>(source, destination, block, scales, zero_points, threads);
}

/// Writes each block's scale, and then does what `quantize_blocks` would with the scales as they are stored.
///
/// A scale takes the largest size in its block to the largest value that the type has on both sides of the zero point.
/// Given a tensor of zero points, it writes those too, and takes the block's range, with zero in it, to the type's
/// whole range. Infinities and NaNs do not count. An `f8_e8m0` scale is the power of two that the Microscaling formats
/// choose.
template <handle Source, handle Destination, handle Scales, detail::zero_points ZeroPoints = std::int32_t>
result<void> dynamic_quantize_blocks(const Source& source, const Destination& destination,
                                     const detail::per_axis_of<Source>& block, const Scales& scales,
                                     const ZeroPoints& zero_points = 0, const executor& threads = {}) {
  return detail::run_in_blocks<detail::narrow_work::dynamic_quantize>(source, destination, block, scales, zero_points,
                                                                      threads);
}

}  // namespace haft
