// The conformance suite: views, mappings and uses. Included by conformance.hpp.
#pragma once

namespace haft::test {

TEMPLATE_TEST_CASE("a view of a view reads its own box, and filling it changes nothing else", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto whole = tensors.template ramp<std::uint8_t, 2>({4, 5});
    const auto box = slice(whole, {1, 1}, {2, 3}).value();
    CHECK(values_of(box) == bytes{6, 7, 8, 11, 12, 13});
    CHECK(logical_bytes<std::uint8_t>(box.layout()).value() == 6);
    CHECK(values_of(slice(box, {1, 1}, {1, 2}).value()) == bytes{12, 13});
    CHECK(fails(slice(whole, {3, 3}, {2, 3}), errc::out_of_range));

    CHECK(succeeds(fill(box, 99)));
    CHECK(values_of(whole) == bytes{0, 1, 2, 3, 4, 5, 99, 99, 99, 9, 10, 99, 99, 99, 14, 15, 16, 17, 18, 19});
    CHECK(succeeds(fill(slice(whole, {2, 0}, {2, 5}).value(), 77)));
    CHECK(values_of(whole) == bytes{0, 1, 2, 3, 4, 5, 99, 99, 99, 9, 77, 77, 77, 77, 77, 77, 77, 77, 77, 77});
  });
}

TEMPLATE_TEST_CASE("interleaved neighbours keep their values, in any order and when mapped at once", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto whole = tensors.template make<float, 2>({2, 3});
    const auto column = [&](int at) { return slice(whole, {0, at}, {2, 1}).value(); };
    std::array order{0, 1, 2};
    do {
      write_ramp(whole, 50);
      for (const int at : order) fill(column(at), static_cast<float>(at + 1)).value();
      CHECK(values_of(whole) == floats{1, 2, 3, 1, 2, 3});

      write_ramp(whole, 50);
      std::vector<decltype(map(column(0), access::write).value())> open;
      open.reserve(order.size());
      for (const int at : order) open.push_back(map(column(at), access::write).value());
      for (std::size_t i = 0; i < 3; ++i) open[i](0, 0) = open[i](1, 0) = static_cast<float>(order[i] + 1);
      for (auto& mapped : open) mapped.end().value();
      CHECK(values_of(whole) == floats{1, 2, 3, 1, 2, 3});
    } while (std::next_permutation(order.begin(), order.end()));
    CHECK(column(0).memory_info().value().tail_slack == 0);
  });
}

TEMPLATE_TEST_CASE("a mapping outlasts another of the same root, and a writer may join a reader", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto whole = tensors.template ramp<float, 2>({2, 2});
    auto first = map(whole, access::read).value();
    auto second = map(whole, access::read).value();
    CHECK(succeeds(first.end()));
    CHECK(succeeds(first.end()));
    CHECK(second(1, 1) == 3);

    auto writer = map(slice(whole, {0, 0}, {1, 2}).value(), access::read_write).value();
    writer(0, 1) += second(1, 0);
    CHECK(succeeds(writer.end()));
    CHECK(values_of(whole) == floats{0, 3, 2, 3});
    CHECK(second(1, 1) == 3);
    CHECK(succeeds(second.end()));
    CHECK(values_of(whole) == floats{0, 3, 2, 3});
  });
}

TEMPLATE_TEST_CASE("a kernel finds a view by the offset and strides of its use", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& kit, auto tensors) {
    const auto whole = tensors.template ramp<float, 2>({3, 4});
    const auto part = slice(whole, {2, 1}, {2, 2}, {-2, 2}).value();
    auto used = use(part, access::read_write).value();
    CHECK(used.layout() == strided_nd<2>{{2, 2}, {-8, 2}});
    kit.add_one(used);
    CHECK(succeeds(used.end()));
    CHECK(values_of(whole) == floats{0, 2, 2, 4, 4, 5, 6, 7, 8, 10, 10, 12});
  });
}

TEMPLATE_TEST_CASE("the host and a device do not write the same memory at once", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto whole = tensors.template ramp<float, 2>({2, 2});
    constexpr bool is_host = TestType::device::capabilities.addressable;  // where both are the same thing
    const auto refused = [](const auto& outcome) { return is_host ? succeeds(outcome) : fails(outcome, errc::busy); };
    {
      const auto mapped = map(whole, access::read_write).value();
      CHECK(refused(use(whole, access::read)));
    }
    {
      const auto mapped = map(whole, access::read).value();
      CHECK(refused(use(whole, access::write)));
    }
    {
      const auto used = use(whole, access::read_write).value();
      CHECK(refused(map(whole, access::read)));
      CHECK(succeeds(use(whole, access::read)));
    }
    CHECK(values_of(whole) == floats{0, 1, 2, 3});
  });
}

TEMPLATE_TEST_CASE("rank 0 holds one element, and everything succeeds on an empty tensor", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto scalar = tensors.template make<float, 0>({});
    CHECK(succeeds(fill(scalar, 7)));
    CHECK(values_of(clone(scalar).value()) == floats{7});

    const auto empty = tensors.template make<float, 2>({0, 6});
    CHECK(succeeds(fill(empty, 1)));
    CHECK(succeeds(copy(flip<0>(empty), empty)));
    CHECK(map(empty, access::write).value().data() == nullptr);
    CHECK(succeeds(use(empty, access::write).value().end()));
    CHECK(clone(empty).value().extents() == empty.extents());
  });
}

TEMPLATE_TEST_CASE("threads write disjoint views of one root", "", HAFT_KITS) {
  for_each_storage<TestType>([](auto& /*kit*/, auto tensors) {
    const auto whole = tensors.template make<float, 2>({2, 3});
    std::atomic<int> wrong = 0;
    const auto work = [&](int row) {
      const auto mine = slice(whole, {row, 0}, {1, 3}).value();
      for (int round = 0; round < 30; ++round) {
        write_ramp(mine, round);
        const auto value = static_cast<float>((round * 2) + row);
        if (!fill(mine, value) || values_of(mine) != floats(3, value)) ++wrong;
      }
    };
    std::thread other(work, 1);
    work(0);
    other.join();
    CHECK(wrong == 0);
    CHECK(values_of(whole) == floats{58, 58, 58, 59, 59, 59});
  });
}

}  // namespace haft::test
