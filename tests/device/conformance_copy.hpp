// The conformance suite: copies. Included by conformance.hpp.
#pragma once

namespace haft::test {

TEMPLATE_TEST_CASE("a copy goes to and from the host, and leaves row padding alone", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto memory = tensors.template make<std::uint8_t, 2>({2, 8});
    const bytes source = ramp<std::uint8_t>(16);
    CHECK(succeeds(copy(borrow(source, dense_nd<2>{2, 8}).value(), memory)));

    const auto pixels = reshape<3>(slice(memory, {0, 0}, {2, 6}).value(), {2, 2, 3}).value();
    bytes packed(12);
    CHECK(succeeds(copy(pixels, borrow(packed, dense_nd<3>{2, 2, 3}).value())));
    CHECK(packed == bytes{0, 1, 2, 3, 4, 5, 8, 9, 10, 11, 12, 13});

    packed.assign(12, 50);
    CHECK(succeeds(copy(borrow(packed, dense_nd<3>{2, 2, 3}).value(), pixels)));
    bytes back(16);
    CHECK(succeeds(copy(memory, borrow(back, dense_nd<2>{2, 8}).value())));
    CHECK(back == bytes{50, 50, 50, 50, 50, 50, 6, 7, 50, 50, 50, 50, 50, 50, 14, 15});
  });
}

TEMPLATE_TEST_CASE("all 24 permutations of a copy match an index loop", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto source = tensors.template ramp<float, 4>({2, 3, 4, 5});
    const auto room = tensors.template make<float, 1>({120});
    constexpr std::array<std::int64_t, 4> weights{60, 20, 5, 1};
    std::array<std::int64_t, 4> order{0, 1, 2, 3};
    do {
      const auto turned = permute(source, order).value();
      copy(turned, reshape<4>(room, turned.extents()).value()).value();
      floats expected;
      for_each_index(turned.extents(), [&](const auto& at) {
        std::int64_t value = 0;
        for (std::size_t axis = 0; axis < 4; ++axis) value += at[axis] * weights[static_cast<std::size_t>(order[axis])];
        expected.push_back(static_cast<float>(value));
      });
      CHECK(values_of(room) == expected);
    } while (std::next_permutation(order.begin(), order.end()));
  });
}

TEMPLATE_TEST_CASE("a copy onto its own source acts as if through a temporary", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto line = tensors.template ramp<float, 1>({5});
    const auto part = [&](int origin, int extent) { return slice(line, {origin}, {extent}).value(); };
    CHECK(succeeds(copy(part(0, 4), part(1, 4))));
    CHECK(values_of(line) == floats{0, 0, 1, 2, 3});
    CHECK(succeeds(copy(flip<0>(line), line)));
    CHECK(values_of(line) == floats{3, 2, 1, 0, 0});
    CHECK(succeeds(copy(part(0, 2), part(3, 2))));
    CHECK(values_of(line) == floats{3, 2, 1, 3, 2});
    CHECK(succeeds(copy(line, line)));
    CHECK(values_of(line) == floats{3, 2, 1, 3, 2});
    {
      const auto mapped = map(line, access::read).value();
      CHECK(succeeds(copy(flip<0>(mapped.view()), line)));
    }
    CHECK(values_of(line) == floats{2, 3, 1, 2, 3});
  });
}

TEMPLATE_TEST_CASE("a copy that is refused changes nothing", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto wide = tensors.template ramp<float, 2>({2, 3});
    const auto tall = tensors.template ramp<float, 2>({3, 2});
    CHECK(fails(copy(wide, tall), errc::shape_mismatch, {"[2, 3]", "[3, 2]"}));
    const auto repeated = broadcast<2>(slice(tall, {0, 0}, {1, 2}).value(), {3, 2}).value();
    CHECK(fails(copy(tall, repeated), errc::invalid_argument));
    CHECK(fails(fill(repeated, 1), errc::invalid_argument));
    CHECK(fails(copy(unallocated<float>(dense_nd<2>{3, 2}).value(), tall), errc::unbound));
    CHECK(values_of(tall) == ramp<float>(6));

    CHECK(succeeds(copy(repeated, tall)));
    CHECK(values_of(tall) == floats{0, 1, 0, 1, 0, 1});
  });
}

TEMPLATE_TEST_CASE("one copy reorders, converts and scales, and a clone is independent", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto interleaved = tensors.template ramp<std::uint8_t, 3>({2, 2, 3});
    const auto planar = tensors.template make<float, 3>({3, 2, 2});
    const std::array scale{1.F, 10.F, 100.F};
    CHECK(succeeds(copy(reorder<hwc, chw>(interleaved), planar, affine{.axis = 0, .scale = scale})));
    CHECK(values_of(planar) == floats{0, 3, 6, 9, 10, 40, 70, 100, 200, 500, 800, 1100});

    const auto cloned = clone(reorder<hwc, chw>(interleaved)).value();
    CHECK(succeeds(fill(interleaved, 0)));
    CHECK(values_of(cloned) == bytes{0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11});
    CHECK(cloned.is_dense());
  });
}

TEMPLATE_TEST_CASE("random chains of views read and write what an index loop says", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto root = reshape(tensors.template make<float, 1>({720}), dense<4, 6, 5, 6>{}).value();
    check_view_chains(root, TestType::device::capabilities.addressable ? 1000 : 60);
  });
}

}  // namespace haft::test
