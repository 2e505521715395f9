// The operators as OpenCL kernels. `use` gives them a cl_mem, an offset and strides. Nothing here waits.
#pragma once

#include "common/kernel.hpp"
#include "layers.hpp"

#include <haft/opencl/opencl.hpp>

#include <array>
#include <string_view>

namespace example {

inline constexpr std::string_view kernel_source = R"(
// A tensor's place in its buffer is an offset and three strides.
long at(long4 place, long y, long x, long channel) {
  return place.s0 + y * place.s1 + x * place.s2 + channel * place.s3;
}

kernel void convolve(global const float* in, long4 in_place, long rows, long columns,
                     global const float* filters, long first_weight, long depth,
                     long size, long stride, int depthwise, int relu6, global float* out, long4 out_place) {
  const long channel = get_global_id(0), x = get_global_id(1), y = get_global_id(2);
  const long first = depthwise ? channel : 0;
  float sum = 0;
  for (long i = 0; i < size; ++i) {
    for (long j = 0; j < size; ++j) {
      const long row = y * stride + i - size / 2, column = x * stride + j - size / 2;
      if (row < 0 || row >= rows || column < 0 || column >= columns) continue;
      global const float* weights = filters + first_weight + ((channel * size + i) * size + j) * depth;
      for (long k = 0; k < depth; ++k) sum = fma(in[at(in_place, row, column, first + k)], weights[k], sum);
    }
  }
  out[at(out_place, y, x, channel)] = relu6 ? clamp(sum, 0.0f, 6.0f) : sum;
}

kernel void add_to(global const float* in, long4 in_place, global float* sum, long4 sum_place) {
  const long channel = get_global_id(0), x = get_global_id(1), y = get_global_id(2);
  sum[at(sum_place, y, x, channel)] += in[at(in_place, y, x, channel)];
})";

template <>
class kernels<haft::opencl::buffer> {
 public:
  using features = feature_map<haft::opencl::buffer>;

  explicit kernels(const haft::opencl::context& gpu)
      : gpu_(gpu),
        convolve_(kernel::build(gpu, kernel_source, "convolve").value()),
        add_(kernel::build(gpu, kernel_source, "add_to").value()) {}

  void convolve(const features& input, const filter_bank<haft::opencl::buffer>& weights, const convolution& how,
                const features& output) const {
    const auto in = haft::use(input, haft::access::read).value();
    const auto filters = haft::use(weights, haft::access::read).value();
    const auto out = haft::use(output, haft::access::write).value();
    convolve_
        .run(gpu_.queue(), grid(output), in.native(), place(in), in.extent(0), in.extent(1), filters.native(),
             filters.offset(), filters.extent(3), how.size, how.stride, cl_int{how.depthwise}, cl_int{how.relu6},
             out.native(), place(out))
        .value();
  }

  void add_to(const features& addend, const features& sum) const {
    const auto in = haft::use(addend, haft::access::read).value();
    const auto out = haft::use(sum, haft::access::read_write).value();
    add_.run(gpu_.queue(), grid(sum), in.native(), place(in), out.native(), place(out)).value();
  }

 private:
  static std::array<std::int64_t, 3> grid(const features& of) { return {of.extent(2), of.extent(1), of.extent(0)}; }

  static std::array<std::int64_t, 4> place(const auto& used) {
    return {used.offset(), used.stride(0), used.stride(1), used.stride(2)};
  }

  haft::opencl::context gpu_;
  kernel convolve_;
  kernel add_;
};

}  // namespace example
