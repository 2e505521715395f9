// gguf FILE [FOLDER]
//
// Dequantizes the Q8_0, Q4_0 and MXFP4 tensors of a GGUF file, straight from its mapping, and prints their first
// values. With a folder, it writes the floats of the nth tensor there as n.f32.
//
// A block of these formats is a scale and then 32 values. Views pick the two out of the bytes, so nothing is repacked.
// The same views work on a GPU, after one `haft::clone` of the bytes.
#include "gguf_file.hpp"

#include <haft/copy/block_scales.hpp>
#include <haft/haft.hpp>

#include <cstdio>
#include <fstream>

namespace {

using haft::dynamic;

/// A tensor's bytes in the file, with a row for each block.
template <std::int64_t BlockBytes>
auto blocks_of(example::file_bytes bytes, std::int64_t count) {
  return haft::borrow(bytes, haft::dense<dynamic, BlockBytes>{count}).value();
}

/// An f16 scale, and 32 signed bytes.
void dequantize_q8_0(const haft::handle auto& blocks, const haft::handle auto& reals) {
  const auto scales = haft::reinterpret<haft::f16>(haft::slice<1, 0, 2>(blocks)).value();
  const auto values = haft::reinterpret<std::int8_t>(haft::slice<1, 2, 32>(blocks)).value();
  haft::dequantize_blocks(values, reals, {1, 32}, scales).value();
}

/// A scale, and 16 bytes whose low halves are the first 16 values and whose high halves are the rest.
template <class Scale, class Value>
void dequantize_halves(const haft::handle auto& blocks, const haft::handle auto& reals, int zero_point) {
  const std::int64_t count = blocks.extent(0);
  const auto scales = haft::reinterpret<Scale>(haft::slice<1, 0, sizeof(Scale)>(blocks)).value();
  const auto stored = haft::reinterpret<Value>(haft::slice<1, sizeof(Scale), 16>(blocks)).value();
  const auto values = haft::permute<0, 2, 1>(haft::reshape<3>(stored, {count, 16, 2}).value());
  haft::dequantize_blocks(values, haft::reshape<3>(reals, {count, 2, 16}).value(), {1, 2, 16},
                          haft::unsqueeze<2>(scales), zero_point)
      .value();
}

/// Gives nothing for another format.
std::vector<float> dequantized(const example::gguf_file& file, const example::gguf_tensor& tensor) {
  constexpr std::uint32_t q4_0 = 2, q8_0 = 8, mxfp4 = 39;
  if (tensor.type != q4_0 && tensor.type != q8_0 && tensor.type != mxfp4) return {};
  const auto most = static_cast<std::int64_t>(2 * file.data().size());
  std::int64_t count = 1;
  for (const std::int64_t extent : tensor.extents) {
    if (extent <= 0 || extent > most / count) throw std::runtime_error(tensor.name + " does not fit the file");
    count *= extent;
  }
  if (tensor.extents.back() % 32 != 0 || tensor.offset > file.data().size()) {
    throw std::runtime_error(tensor.name + " is no whole number of blocks in the file");
  }
  const example::file_bytes bytes = file.data().subspan(static_cast<std::size_t>(tensor.offset));
  const std::int64_t blocks = count / 32;
  std::vector<float> memory(static_cast<std::size_t>(count));
  const auto reals = haft::borrow(memory, haft::dense<dynamic, 32>{blocks}).value();
  if (tensor.type == q8_0) dequantize_q8_0(blocks_of<34>(bytes, blocks), reals);
  if (tensor.type == q4_0) dequantize_halves<haft::f16, haft::u4>(blocks_of<18>(bytes, blocks), reals, 8);
  if (tensor.type == mxfp4) dequantize_halves<haft::f8_e8m0, haft::f4_e2m1>(blocks_of<17>(bytes, blocks), reals, 0);
  return memory;
}

void write_floats(const std::string& path, const std::vector<float>& values) {
  std::ofstream out(path, std::ios::binary);
  out.write(reinterpret_cast<const char*>(values.data()), std::ssize(values) * 4);
  if (!out.flush()) throw std::runtime_error("cannot write " + path);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 2 && count != 3) throw std::runtime_error("usage: gguf FILE [FOLDER]");
  const example::gguf_file file(arguments[1]);
  for (std::size_t nth = 0; nth < file.tensors.size(); ++nth) {
    const example::gguf_tensor& tensor = file.tensors[nth];
    const std::vector<float> values = dequantized(file, tensor);
    if (values.empty()) {
      std::printf("%s: skipped, as it has type %u\n", tensor.name.c_str(), tensor.type);
      continue;
    }
    std::printf("%s: %zu values, %g %g %g %g ...\n", tensor.name.c_str(), values.size(), values[0], values[1],
                values[2], values[3]);
    if (count == 3) write_floats(std::string(arguments[2]) + "/" + std::to_string(nth) + ".f32", values);
  }
  return 0;
} catch (const std::exception& failure) {
  static_cast<void>(std::fprintf(stderr, "%s\n", failure.what()));
  return 1;
}
