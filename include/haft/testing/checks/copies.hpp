// Checks of plain copies and clones.
#pragma once

#include <haft/testing/checks/maker.hpp>
#include <haft/testing/checks/probe.hpp>

#include <algorithm>
#include <array>
#include <vector>

namespace haft::detail::suite {

struct padded_rows {
  static constexpr std::string_view name = "a copy goes to and from the host, and leaves row padding alone";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(memory, suite::make<std::uint8_t, 2>(tensors, {2, 8}));
    octets all = ramp<std::uint8_t>(16);
    expect.success(copy(on_host<2>(all, {2, 8}), memory));

    const auto pixels = *reshape<3>(*slice(memory, {0, 0}, {2, 6}), {2, 2, 3});
    octets packed(12);
    expect.success(copy(pixels, on_host<3>(packed, {2, 2, 3})));
    expect.same(packed, {0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13});

    packed.assign(12, 50);
    expect.success(copy(on_host<3>(packed, {2, 2, 3}), pixels));
    octets back(16);
    expect.success(copy(memory, on_host<2>(back, {2, 8})));
    expect.same(back, {50, 50, 50, 50, 50, 50, 6, 7, 50, 50, 50, 50, 50, 50, 14, 15});
  }
};

struct all_permutations {
  static constexpr std::string_view name = "all 24 permutations of a copy match an index loop";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(source, suite::make_ramp<float, 4>(tensors, {2, 3, 4, 5}));
    HAFT_NEED(room, suite::make<float, 1>(tensors, {120}));
    std::array<std::int64_t, 4> order{0, 1, 2, 3};
    do {
      expect.during(join("order ", order));
      const auto turned = *permute(source, order);
      expect.success(copy(turned, *reshape<4>(room, turned.extents())));
      expect.values(room, turned_ramp(turned.extents(), order));
    } while (expect.is_clean() && std::next_permutation(order.begin(), order.end()));
  }

  static floats turned_ramp(const std::array<std::int64_t, 4>& extents, const std::array<std::int64_t, 4>& order) {
    constexpr std::array<std::int64_t, 4> weights{60, 20, 5, 1};
    floats values;
    for_each_index(extents, [&](const auto& at) {
      std::int64_t value = 0;
      for (std::size_t axis = 0; axis < 4; ++axis) value += at[axis] * weights[static_cast<std::size_t>(order[axis])];
      values.push_back(static_cast<float>(value));
    });
    return values;
  }
};

struct overlapping_copy {
  static constexpr std::string_view name = "a copy onto its own source acts as if through a temporary";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(line, suite::make_ramp<float, 1>(tensors, {5}));
    const auto part = [&](int origin, int extent) { return *slice(line, {origin}, {extent}); };
    expect.success(copy(part(0, 4), part(1, 4)));
    expect.values(line, {0, 0, 1, 2, 3});
    expect.success(copy(flip<0>(line), line));
    expect.values(line, {3, 2, 1, 0, 0});
    expect.success(copy(part(0, 2), part(3, 2)));
    expect.values(line, {3, 2, 1, 3, 2});
    expect.success(copy(line, line));
    expect.values(line, {3, 2, 1, 3, 2});
    {
      HAFT_NEED(mapped, map(line, access::read_write));
      expect.success(copy(flip<0>(mapped.view()), line));
    }
    expect.values(line, {2, 3, 1, 2, 3});
  }
};

struct refused_copy {
  static constexpr std::string_view name = "a copy that is refused changes nothing";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(wide, suite::make_ramp<float, 2>(tensors, {2, 3}));
    HAFT_NEED(tall, suite::make_ramp<float, 2>(tensors, {3, 2}));
    expect.refusal(copy(wide, tall), errc::shape_mismatch, {"[2, 3]", "[3, 2]"});
    const auto repeated = *broadcast<2>(*slice(tall, {0, 0}, {1, 2}), {3, 2});
    expect.refusal(copy(tall, repeated), errc::invalid_argument);
    expect.refusal(fill(repeated, 1.F), errc::invalid_argument);
    expect.refusal(copy(*unallocated<float>(dense_nd<2>{3, 2}), tall), errc::unbound);
    expect.values(tall, ramp<float>(6));

    expect.success(copy(repeated, tall));
    expect.values(tall, {0, 1, 0, 1, 0, 1});
  }
};

struct reordering_copy {
  static constexpr std::string_view name = "one copy reorders, converts and scales";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(interleaved, suite::make_ramp<std::uint8_t, 3>(tensors, {2, 2, 3}));
    HAFT_NEED(planar, suite::make<float, 3>(tensors, {3, 2, 2}));
    const std::array scale{1.F, 10.F, 100.F};
    expect.success(copy(reorder<hwc, chw>(interleaved), planar, affine{.axis = 0, .scale = scale}));
    expect.values(planar, {0, 3, 6, 9, 10, 40, 70, 100, 200, 500, 800, 1100});
  }
};

struct independent_clone {
  static constexpr std::string_view name = "a clone is dense and independent";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(interleaved, suite::make_ramp<std::uint8_t, 3>(tensors, {2, 2, 3}));
    HAFT_NEED(cloned, suite::clone_somewhere(reorder<hwc, chw>(interleaved)));
    expect.success(fill(interleaved, 0));
    expect.values(cloned, {0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11});
    expect.that(cloned.is_dense(), "the clone is dense");
  }
};

}  // namespace haft::detail::suite
