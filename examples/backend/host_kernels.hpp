// The operators as plain loops. `map` gives them the elements.
#pragma once

#include "layers.hpp"

#include <haft/access/map.hpp>

#include <algorithm>
#include <cmath>

namespace example {

template <>
class kernels<haft::host> {
 public:
  using features = feature_map<haft::host>;

  explicit kernels(haft::host::context /*unused*/) {}

  static void convolve(const features& input, const filter_bank<haft::host>& weights, const convolution& how,
                       const features& output) {
    const auto in = haft::map(input, haft::access::read).value();
    const auto filters = haft::map(weights, haft::access::read).value();
    write_each(output, [&](std::int64_t y, std::int64_t x, std::int64_t channel) {
      const std::int64_t first = how.depthwise ? channel : 0;
      float sum = 0;
      for (std::int64_t i = 0; i < how.size; ++i) {
        for (std::int64_t j = 0; j < how.size; ++j) {
          const std::int64_t row = (y * how.stride) + i - (how.size / 2);
          const std::int64_t column = (x * how.stride) + j - (how.size / 2);
          if (row < 0 || row >= in.extent(0) || column < 0 || column >= in.extent(1)) continue;
          for (std::int64_t k = 0; k < filters.extent(3); ++k) {
            sum = std::fma(in(row, column, first + k), filters(channel, i, j, k), sum);
          }
        }
      }
      return how.relu6 ? std::clamp(sum, 0.F, 6.F) : sum;
    });
  }

  static void add_to(const features& addend, const features& sum) {
    const auto in = haft::map(addend, haft::access::read).value();
    const auto out = haft::map(sum, haft::access::read_write).value();
    for (std::int64_t i = 0; i < sum.size(); ++i) out.data()[i] += in.data()[i];  // both are dense
  }

 private:
  static void write_each(const features& output, const auto& value_at) {
    const auto out = haft::map(output, haft::access::write).value();
    for (std::int64_t y = 0; y < out.extent(0); ++y) {
      for (std::int64_t x = 0; x < out.extent(1); ++x) {
        for (std::int64_t channel = 0; channel < out.extent(2); ++channel) out(y, x, channel) = value_at(y, x, channel);
      }
    }
  }
};

}  // namespace example
