// Dequantizes weights in blocks, and quantizes them, beside the device's own copy of as many bytes.
#include "../block_formats.hpp"
#include "device.hpp"

namespace kernel_bench {
namespace {

using haft::bench::block_format;
using haft::bench::line_of;
using haft::bench::quantized_matrix;

/// The device's result is compared with the host's.
void measure_blocks(benchmark::State& state, const device& gpu, const block_format& format, haft::dtype type,
                    bool quantizes) {
  constexpr std::int64_t columns = 4096;
  const auto count = static_cast<std::int64_t>(gpu.tensor_bytes / 2);
  const std::int64_t rows = count / columns;
  const haft::tensor_info stored = line_of(haft::dtype::u8, quantized_matrix::bytes_needed(format, count));

  // The host's part is small, and is repeated on the device.
  const std::int64_t period = 128 * columns;
  const haft::any_tensor some = haft::allocate(line_of(type, period)).value();
  haft::copy(haft::bench::random_weights(period), some).value();
  const haft::any_tensor reals = gpu.on->tensor_in(end::destination, line_of(type, count));
  const haft::any_tensor given = haft::clone(reals).value();
  haft::copy(haft::broadcast(some, {count / period, period}).value(),
             haft::reshape(given, {count / period, period}).value())
      .value();
  const quantized_matrix on_host(
      format, haft::allocate(line_of(haft::dtype::u8, quantized_matrix::bytes_needed(format, period))).value(), 128,
      columns);
  on_host.quantize(on_host.shaped(some));
  on_host.dequantize(on_host.shaped(some));
  const auto expected = haft::map(some, haft::access::read).value();
  const std::size_t size = size_of(type);
  const auto accepts = [&](position index, const std::byte* found) {
    return std::memcmp(
               found,
               static_cast<const std::byte*>(expected.data()) + (static_cast<std::size_t>(index[0] % period) * size),
               size) == 0;
  };

  const quantized_matrix matrix(format, haft::clone(gpu.on->tensor_in(end::source, stored)).value(), rows, columns);
  const action quantize = [&, from = matrix.shaped(given)] { matrix.quantize(from); };
  const action dequantize = [&, into = matrix.shaped(reals)] { matrix.dequantize(into); };
  const expectation right{type, {{count}, {1}, 0, count}, accepts};
  quantize();
  if (!gpu.verify(state, dequantize, right)) return;
  const std::size_t bytes = stored.logical_bytes().value() + (static_cast<std::size_t>(count) * size);
  const timing took = gpu.compare(
      state, quantizes ? quantize : dequantize, [&] { gpu.on->copy_bytes(bytes / 128 * 64); },
      gpu.on->is_gpu() ? 20 : 1);
  state.counters["GB/s"] = static_cast<double>(bytes) / took.own * 1e-9;
  state.counters["baseline_GB/s"] = static_cast<double>(bytes) / took.baseline * 1e-9;
  state.counters["share"] = took.baseline / took.own;
}

}  // namespace

void add_block_rows(const api_entry& entry) {
  for (const block_format& format : haft::bench::block_formats()) {
    const auto add = [&](const std::string& work, haft::dtype type, bool quantizes) {
      add_row(entry, "blocks/" + work + "/" + format.name + "/" + std::string(name_of(type)), 7,
              [=](benchmark::State& state, const device& gpu) { measure_blocks(state, gpu, format, type, quantizes); });
    };
    add("dequantize", haft::dtype::f32, false);
    add("dequantize", haft::dtype::f16, false);
    add("dynamic_quantize", haft::dtype::f16, true);
  }
}

}  // namespace kernel_bench
