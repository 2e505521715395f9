// The formats of quantized weights that the host's and the GPUs' benchmarks dequantize, as views over their bytes.
#pragma once

#include <haft/runtime/block_scales.hpp>
#include <haft/runtime/runtime.hpp>

#include <array>
#include <cstdint>
#include <cstring>
#include <random>
#include <string>
#include <vector>

namespace haft::bench {

struct block_format {
  std::string name;
  dtype codes;
  dtype scales;
  std::array<std::int64_t, 2> block;
  bool is_gguf =
      false;  ///< Each block has its scale and then its codes. Otherwise all the scales follow all the codes.
  bool has_zero_points = false;
};

inline std::vector<block_format> block_formats() {
  return {{"Q8_0", dtype::i8, dtype::f16, {1, 32}, true},
          {"Q4_0", dtype::u4, dtype::f16, {1, 32}, true},
          {"MXFP4", dtype::f4_e2m1, dtype::f8_e8m0, {1, 32}, true},
          {"e4m3_128x128", dtype::f8_e4m3, dtype::f32, {128, 128}},
          {"e4m3_1x32", dtype::f8_e4m3, dtype::f8_e8m0, {1, 32}},
          {"i8_1x128", dtype::i8, dtype::f32, {1, 128}},
          {"i4_1x32", dtype::i4, dtype::f16, {1, 32}},
          {"u4_1x128_zero_points", dtype::u4, dtype::f16, {1, 128}, false, true},
          {"i4_32x1", dtype::i4, dtype::f16, {32, 1}}};
}

/// A matrix of one format in a tensor of bytes, on any device.
class quantized_matrix {
 public:
  static std::int64_t bytes_needed(const block_format& format, std::int64_t count) {
    const std::int64_t blocks = count / format.block[0] / format.block[1];
    return bytes_for(format.codes, count) + bytes_for(format.scales, blocks) +
           (format.has_zero_points ? bytes_for(format.codes, blocks) : 0);
  }

  quantized_matrix(const block_format& format, const any_tensor& bytes, std::int64_t rows, std::int64_t columns)
      : block_(format.block.begin(), format.block.end()) {
    const std::int64_t count = rows * columns;
    const std::int64_t blocks = count / block_[0] / block_[1];
    if (!format.is_gguf) {
      std::int64_t next = 0;
      const auto take = [&](dtype type, std::int64_t height, std::int64_t width) {
        const std::int64_t length = bytes_for(type, height * width);
        next += length;
        return reshape(reinterpret(slice(bytes, 0, next - length, length).value(), type).value(), {height, width})
            .value();
      };
      codes_ = take(format.codes, rows, columns);
      scales_ = take(format.scales, rows / block_[0], columns / block_[1]);
      if (format.has_zero_points) zero_points_ = take(format.codes, rows / block_[0], columns / block_[1]);
      return;
    }
    const any_tensor each = reshape(bytes, {blocks, bytes.size() / blocks}).value();
    const std::int64_t scale_bytes = bytes_for(format.scales, 1);
    scales_ = reinterpret(slice(each, 1, 0, scale_bytes).value(), format.scales).value();
    codes_ = reinterpret(slice(each, 1, scale_bytes, bytes_for(format.codes, 32)).value(), format.codes).value();
    if (format.codes == dtype::u4) zero_points_ = 8;
    if (size_in_bits(format.codes) == 8) return;
    codes_ = permute(reshape(codes_, {blocks, 16, 2}).value(), {0, 2, 1}).value();
    scales_ = unsqueeze(scales_, 2).value();
    block_ = {1, 2, 16};
  }

  /// The view of a dense tensor of real numbers that the calls below take.
  any_tensor shaped(const any_tensor& reals) const { return reshape(reals, codes_.extents()).value(); }

  void dequantize(const any_tensor& into) const {
    dequantize_blocks(codes_, into, block_, scales_, zero_points_).value();
  }
  void quantize(const any_tensor& from) const {
    dynamic_quantize_blocks(from, codes_, block_, scales_, zero_points_).value();
  }

 private:
  std::vector<std::int64_t> block_;
  any_tensor codes_;
  any_tensor scales_;
  detail::any_zero_points zero_points_ = 0;
};

inline tensor_info line_of(dtype type, std::int64_t count) { return tensor_info::make(type, {count}).value(); }

/// On the host, and normally distributed as weights are. They repeat after a prime number of them.
inline any_tensor random_weights(std::int64_t count) {
  std::minstd_rand random;
  std::normal_distribution<float> normal(0, 0.02F);
  std::vector<float> all(static_cast<std::size_t>(count));
  for (std::size_t k = 0; k < all.size(); ++k) all[k] = k < 100'003 ? normal(random) : all[k - 100'003];
  return adopt(std::move(all), dense_nd<1>{count}).value();
}

}  // namespace haft::bench
