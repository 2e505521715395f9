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

}  // namespace haft::test::findings
