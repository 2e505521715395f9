// What the network and its kernels agree on.
#pragma once

#include <haft/storage/tensor.hpp>

#include <cstdint>

namespace example {

/// Rows, columns and channels. It is a view, so a kernel neither knows nor cares whether the memory is pooled, or
/// whether these are only some channels of a wider tensor.
template <class Device>
using feature_map = haft::tensor<float, haft::strided_nd<3>, haft::sub_view, Device>;

/// Output channels, rows, columns and input channels: one of those, if the convolution is depthwise.
template <class Device>
using filter_bank = haft::tensor<const float, haft::dense_nd<4>, haft::sub_view, Device>;

/// The input is padded with zeros, by half the filter's size.
struct convolution {
  std::int64_t size = 1;
  std::int64_t stride = 1;
  bool depthwise = false;
  bool relu6 = true;
};

/// A device's `convolve` and `add`. All devices sum in the same order and with an explicit fused multiply-add, which
/// leaves a compiler nothing to contract. So their results are the same, bit for bit.
template <class Device>
class kernels;

}  // namespace example
