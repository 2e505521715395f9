// A check of 4-bit elements. A device sees only their bytes, of which some are shared with a neighbour.
#pragma once

#include <haft/testing/checks/maker.hpp>
#include <haft/testing/checks/probe.hpp>

#include <cstdint>
#include <vector>

namespace haft::detail::suite {

struct narrow_elements {
  static constexpr std::string_view name = "4-bit elements leave the other half of a byte alone";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(bytes, suite::make<std::uint8_t, 2>(tensors, {2, 4}));
    std::vector<std::uint8_t> before(8, 0xa5);
    expect.success(copy(on_host<2>(before, {2, 4}), bytes));
    HAFT_NEED(halves, reinterpret<i4>(bytes));
    HAFT_NEED(odd_rows, slice(halves, {0, 2}, {2, 5}));

    std::vector<std::int8_t> values{1, -2, 7, -8, 3, 100, -100, 0, 1, 2};
    expect.success(copy(on_host<2>(values, {2, 5}), odd_rows));
    expect.values(bytes, {0xa5, 0xe1, 0x87, 0xa3, 0xa5, 0x87, 0x10, 0xa2});
    {
      HAFT_NEED(mapped, map(*slice(odd_rows, {1, 2}, {1, 3}), access::write));
      for (int x = 0; x < 3; ++x) mapped(0, x) = i4{x + 4};
    }
    expect.values(bytes, {0xa5, 0xe1, 0x87, 0xa3, 0xa5, 0x87, 0x54, 0xa6});
    expect.success(copy(odd_rows, on_host<2>(values, {2, 5})));
    expect.same(values, {1, -2, 7, -8, 3, 7, -8, 4, 5, 6});
  }
};

}  // namespace haft::detail::suite
