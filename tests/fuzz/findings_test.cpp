// What the fuzz targets have found, each with its right answer.
#include "support/test.hpp"

#include <haft/haft.hpp>
#include <haft/runtime/tensor_info.hpp>

#include <array>
#include <cstdint>
#include <numeric>
#include <vector>

namespace haft::test::findings {

TEST_CASE("negative padding is refused, even around no elements") {
  const padded_nd<3> layout{{0, 2, 2}, {0, -1, 0}, {0, 0, 0}};
  CHECK(fails(allocation_bytes<std::uint16_t>(layout), errc::invalid_argument, {"[0, -1, 0] before"}));
  CHECK(fails(unbound<std::uint16_t>(layout), errc::invalid_argument, {"negative"}));
  CHECK(fails(tensor_info::of<std::uint16_t>(layout), errc::invalid_argument, {"negative"}));
}

TEST_CASE("sliding windows are copied, whose elements overlap in the source") {
  const std::int64_t window = GENERATE(2, 4, 8);
  const std::int64_t positions = GENERATE(5, 14, 40);
  constexpr std::int64_t rows = 32;
  const std::int64_t pitch = positions + window - 1;
  std::vector<std::uint8_t> signal(static_cast<std::size_t>(rows * pitch));
  std::iota(signal.begin(), signal.end(), std::uint8_t{0});
  std::vector<std::uint8_t> expected;
  for (std::int64_t position = 0; position < positions; ++position) {
    for (std::int64_t row = 0; row < rows; ++row) {
      const auto first = signal.begin() + static_cast<std::ptrdiff_t>(row * pitch + position);
      expected.insert(expected.end(), first, first + static_cast<std::ptrdiff_t>(window));
    }
  }

  std::vector<std::uint8_t> found(expected.size());
  const auto windows = borrow(signal, strided_nd<3>{{positions, rows, window}, {1, pitch, 1}}).value();
  REQUIRE(succeeds(copy(windows, borrow(found, dense_nd<3>{positions, rows, window}).value())));
  CHECK(found == expected);
}

}  // namespace haft::test::findings
