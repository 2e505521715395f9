// The time of an any_tensor's copy as a multiple of the typed copy's, between the same two blocks of memory.
#include "../copy/timing.hpp"

#include <haft/runtime/runtime.hpp>

#include <cstdio>
#include <cstring>
#include <vector>

namespace {

using namespace haft;

/// HWC to CHW if `permutes`. False if the two copies give different bytes.
template <class S, class D, class... Conversion>
bool compare(const char* name, std::int64_t side, bool permutes, const Conversion&... conversion) {
  const std::int64_t n = bench::at_run_time(side);
  const auto pixels = allocate<S>(dense_nd<3>{n, n, 3}).value();
  const auto source = (permutes ? permute(pixels, {2, 0, 1}) : permute(pixels, {0, 1, 2})).value();
  const auto destination = allocate<D>(dense_nd<3>(source.extents())).value();
  const auto in = map(pixels, access::write).value();
  for (std::int64_t i = 0; i < pixels.size(); ++i) in.data()[i] = static_cast<S>(static_cast<float>(i % 127));
  const any_tensor any_source = source;
  const any_tensor any_destination = destination;

  const auto typed = [&] { copy(source, destination, conversion...).value(); };
  const auto erased = [&] { copy(any_source, any_destination, conversion...).value(); };
  std::vector<double> typed_seconds;
  std::vector<double> erased_seconds;
  std::vector<double> ratios;
  for (int round = 0; round < 31; ++round) {
    typed_seconds.push_back(bench::seconds_for(typed));
    erased_seconds.push_back(bench::seconds_for(erased));
    ratios.push_back(erased_seconds.back() / typed_seconds.back());
  }
  std::printf("| %s | %lldx%lldx3 | %.0f | %.0f | %.2f |\n", name, static_cast<long long>(n), static_cast<long long>(n),
              bench::median(typed_seconds) * 1e9, bench::median(erased_seconds) * 1e9, bench::median(ratios));

  const auto out = map(destination, access::read_write).value();
  const auto bytes = std::as_writable_bytes(std::span(out.data(), static_cast<std::size_t>(destination.size())));
  typed();
  const std::vector<std::byte> expected(bytes.begin(), bytes.end());
  std::fill(bytes.begin(), bytes.end(), std::byte{0xEE});
  erased();
  return std::equal(bytes.begin(), bytes.end(), expected.begin());
}

}  // namespace

int main() {
  std::puts("| Copy | Extents | Typed, ns | `any_tensor`, ns | Ratio |\n|---|---|---|---|---|");
  bool same = true;
  for (const std::int64_t side : {2, 32, 1024}) {
    same &= compare<float, float>("f32", side, false);
    same &= compare<float, float>("f32, HWC to CHW", side, true);
    same &= compare<float, f16>("f32 to f16", side, false);
    same &=
        compare<std::uint8_t, float>("u8 to f32, scaled, HWC to CHW", side, true, affine{.scale = 0.5F, .bias = 1.F});
    same &= compare<float, std::int8_t>("f32 quantized to i8", side, false, quantize{.scale = 2.F});
  }
  if (!same) std::fputs("the two copies gave different bytes\n", stderr);
  return same ? 0 : 1;
}
