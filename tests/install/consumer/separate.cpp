// Built with HAFT_SEPARATE_COMPILATION, so that each of these calls has to reach the engine in another file.
#include <haft/haft.hpp>

#include <array>
#include <cstdint>

int main() {
  const std::array<std::uint8_t, 6> pixels{1, 2, 3, 4, 5, 6};
  std::array<float, 6> planes{};
  const auto source = haft::permute<1, 0>(haft::borrow(pixels, haft::dense_nd<2>{2, 3}).value());
  const auto destination = haft::borrow(planes, haft::dense_nd<2>{3, 2}).value();
  haft::copy(source, destination, haft::affine{.scale = 2.F}).value();
  if (planes != std::array{2.F, 8.F, 4.F, 10.F, 6.F, 12.F}) return 1;

  const auto kept = haft::clone(source).value();
  haft::fill(haft::index<0>(kept, 1).value(), 9).value();
  haft::plan_copy(kept, destination).value().run(kept, destination).value();
  if (planes != std::array{1.F, 4.F, 9.F, 9.F, 3.F, 6.F}) return 2;

  const auto nibbles = haft::allocate<haft::i4>(destination.layout()).value();
  haft::fill(nibbles, -3).value();
  haft::copy(nibbles, destination).value();
  return planes == std::array{-3.F, -3.F, -3.F, -3.F, -3.F, -3.F} ? 0 : 3;
}
