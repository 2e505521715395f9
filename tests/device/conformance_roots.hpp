// The conformance suite: the lives of owned, imported and pooled roots. Included by conformance.hpp.
#pragma once

namespace haft::test {

TEMPLATE_TEST_CASE("an owned root can start empty, and its views follow each allocation", "", HAFT_KITS) {
  TestType kit;
  if (!usable(kit)) return;
  auto root = unallocated<float, typename TestType::device>(kit.context, dense_nd<1>{4}).value();
  const auto tail = slice(root, {2}, {2}).value();
  CHECK(tail.root() == root.root());
  for (int round = 0; round < 2; ++round) {
    CHECK(fails(map(tail, access::read), errc::unbound, {"allocate()"}));
    CHECK(fails(use(tail, access::read), errc::unbound));
    CHECK(succeeds(root.allocate()));
    write_ramp(root);
    CHECK(fails(root.allocate(), errc::invalid_state));
    {
      const auto mapped = map(tail, access::read).value();
      CHECK(fails(root.free(), errc::busy));
    }
    {
      const auto used = use(tail, access::read).value();
      CHECK(fails(root.free(), errc::busy));
    }
    CHECK(values_of(tail) == floats{2, 3});
    CHECK(tail.memory_info().value().sharing == sharing::none);
    CHECK(succeeds(root.free()));
    CHECK_FALSE(tail.has_memory());
  }
}

TEMPLATE_TEST_CASE("an allocation has the alignment, slack and padding that were asked for", "", HAFT_KITS) {
  using device = typename TestType::device;
  TestType kit;
  if (!usable(kit)) return;
  const auto root =
      allocate<std::uint8_t, device>(kit.context, dense_nd<1>{100}, {.alignment = 128, .tail_slack = 16}).value();
  const memory_info info = root.memory_info().value();
  CHECK(info.alignment >= 128);
  CHECK(info.tail_slack == 16);
  CHECK(info.capacity >= 100);
  CHECK(slice(root, {4}, {8}).value().memory_info().value().alignment == 4);
  CHECK(fails(allocate<std::uint8_t, device>(kit.context, dense_nd<1>{100}, {.alignment = 48}), errc::invalid_argument,
              {"48"}));

  const auto bordered = allocate<float, device>(kit.context, padded_nd<2>{{2, 2}, {1, 1}, {1, 1}}).value();
  write_ramp(bordered);
  CHECK(values_of(bordered) == floats{0, 1, 2, 3});
  CHECK(bordered.memory_info().value().alignment == 4);  // 5 elements in
  CHECK(bordered.memory_info().value().capacity >= 64);
}

TEMPLATE_TEST_CASE("a root is resized within its capacity, and keeps its bytes", "", HAFT_KITS) {
  TestType kit;
  if (!usable(kit)) return;
  auto root = allocate<float, typename TestType::device>(kit.context, dense_nd<2>{4, 16}, {.capacity = 640}).value();
  CHECK(succeeds(root.resize(dense_nd<2>{10, 16})));
  write_ramp(root);
  CHECK(succeeds(root.resize(dense_nd<2>{2, 3})));
  CHECK(values_of(root) == ramp<float>(6));
  CHECK(fails(root.resize(dense_nd<2>{11, 16}), errc::too_small, {"704", "640"}));
  CHECK(root.extent(0) == 2);
  CHECK(succeeds(root.resize(dense_nd<2>{10, 16})));
  CHECK(values_of(root) == ramp<float>(160));
}

TEMPLATE_TEST_CASE("an imported root is the caller's memory, and its views follow each binding", "", HAFT_KITS) {
  TestType kit;
  if (!usable(kit)) return;
  const auto a = kit.template foreign<float>(4);
  const auto b = kit.template foreign<float>(6);
  auto root = unbound<float, typename TestType::device>(kit.context, dense_nd<1>{4}).value();
  const auto tail = slice(root, {2}, {2}).value();
  CHECK(fails(map(tail, access::read), errc::unbound, {"bind()"}));

  CHECK(root.can_bind(a).value() == sharing::shared);
  CHECK_FALSE(root.has_memory());
  CHECK(succeeds(root.bind(a)));
  write_ramp(root, 1);
  CHECK(succeeds(root.bind(b, {.origin = 2})));
  write_ramp(root, 5);
  CHECK(values_of(tail) == floats{7, 8});
  CHECK(tail.memory_info().value().sharing == sharing::shared);

  CHECK(fails(root.bind(a, {.origin = 100'000}), errc::too_small, {"400016"}));
  CHECK(fails(root.can_bind(a, {.origin = 100'000}), errc::too_small, {"400016"}));
  CHECK(fails(root.bind(a, {.origin = -1}), errc::too_small));
  CHECK(fails(root.bind(b, {.origin = 1, .alignment = 16}), errc::misaligned, {"16", "4"}));
  {
    const auto mapped = map(tail, access::read).value();
    CHECK(fails(root.bind(a), errc::busy));
    CHECK(fails(root.can_bind(a), errc::busy));
    CHECK(fails(root.unbind(), errc::busy));
  }
  CHECK(values_of(tail) == floats{7, 8});

  CHECK(succeeds(root.bind(a)));
  CHECK(values_of(tail) == floats{3, 4});
  CHECK(succeeds(root.unbind()));
  CHECK(fails(map(tail, access::read), errc::unbound));
}

TEMPLATE_TEST_CASE("a release callback runs once, after the last view and mapping", "", HAFT_KITS) {
  using device = typename TestType::device;
  TestType kit;
  if (!usable(kit)) return;
  const auto calls = std::make_shared<std::atomic<int>>(0);
  const auto counting = [&] { return import_options{.on_release = [calls] { ++*calls; }}; };
  const auto memory = kit.template foreign<float>(4);

  CHECK(fails(import_memory<float, device>(kit.context, memory, dense_nd<1>{100'000}, counting()), errc::too_small));
  auto root = import_memory<float, device>(kit.context, memory, dense_nd<1>{4}, counting()).value();
  write_ramp(root, 1);
  auto tail = slice(root, {2}, {2}).value();
  auto mapped = map(root, access::read).value();
  root = {};
  CHECK(values_of(tail) == floats{3, 4});
  tail = {};
  CHECK(mapped(0) == 1);
  CHECK(*calls == 0);
  CHECK(succeeds(mapped.end()));
  CHECK(eventually([&] { return calls.use_count() == 1; }));
  CHECK(*calls == 1);

  root = import_memory<float, device>(kit.context, memory, dense_nd<1>{0}, counting()).value();
  CHECK(*calls == 1);
  CHECK(succeeds(root.bind(memory, counting())));
  CHECK(*calls == 2);
}

TEMPLATE_TEST_CASE("pooled tensors share an arena, and have memory only while it is acquired", "", HAFT_KITS) {
  TestType kit;
  if (!usable(kit)) return;
  memory_group<typename TestType::device> group(kit.context);
  const dense_nd<1> layout{256};
  const auto a = group.template add<float>(layout, lifetime{0, 2}).value();
  const auto b = group.template add<float>(layout, lifetime{1, 3}).value();
  const auto c = group.template add<float>(layout, lifetime{2, 4}).value();
  const auto tail = slice(c, {254}, {2}).value();
  CHECK(group.plan().value().arena_bytes == 2048);

  for (int round = 0; round < 2; ++round) {
    CHECK(fails(map(tail, access::read), errc::unbound, {"acquire()"}));
    CHECK(succeeds(group.acquire()));
    write_ramp(a, round);
    CHECK(succeeds(copy(flip<0>(a), b)));
    CHECK(succeeds(copy(b, c)));
    {
      const auto mapped = map(tail, access::read).value();
      CHECK(fails(group.release(), errc::busy, {"tensor 2"}));
    }
    CHECK(values_of(tail) == floats{static_cast<float>(round + 1), static_cast<float>(round)});
    CHECK(values_of(a) == values_of(c));
    CHECK(succeeds(group.release()));
  }
}

TEMPLATE_TEST_CASE("pieces that partly overlap can go in any order, with their group or after it", "", HAFT_KITS) {
  TestType kit;
  if (!usable(kit)) return;
  std::mt19937 random(7);
  for (int round = 0; round < 6; ++round) {
    std::vector<tensor<float, dense_nd<2>, pooled, typename TestType::device>> pieces(12);
    memory_group<typename TestType::device> group(kit.context);
    std::int64_t step = 0;
    for (auto& piece : pieces) {
      piece = group.template add<float>(dense_nd<2>{1 + (random() % 6), 256}, lifetime{step, step + 2}).value();
      ++step;
    }
    group.acquire().value();
    for (const auto& piece : pieces) {
      const auto corner = slice(piece, {0, 0}, {1, 2}).value();
      write_ramp(corner, round);
      kit.add_one(use(corner, access::read_write).value());
      CHECK(values_of(corner).front() == static_cast<float>(round + 1));
    }
    if (round % 2 == 0) group.release().value();
    group = memory_group<typename TestType::device>(kit.context);
    std::shuffle(pieces.begin(), pieces.end(), random);
  }
}

TEMPLATE_TEST_CASE("a group runs in the caller's arena, which stays in place until it is released", "", HAFT_KITS) {
  using device = typename TestType::device;
  TestType kit;
  if (!usable(kit)) return;
  memory_group<device> group(kit.context);
  const auto first = group.template add<float>(dense_nd<1>{256}, lifetime{0, 1}).value();
  const auto second = group.template add<float>(dense_nd<1>{256}, lifetime{0, 1}).value();
  const arena_plan plan = group.plan().value();
  auto arena = import_memory<float, device>(kit.context, kit.template foreign<float>(1024), dense_nd<1>{1024}).value();

  CHECK(fails(group.acquire(slice(arena, {0}, {511}).value()), errc::too_small, {"2048", "2044"}));
  CHECK(fails(group.acquire(slice(arena, {1}, {512}).value()), errc::misaligned, {"got 4"}));
  CHECK(succeeds(group.acquire(slice(arena, {512}, {512}).value())));
  write_ramp(first, 0);
  write_ramp(second, 1000);
  CHECK(fails(arena.unbind(), errc::busy));
  CHECK(succeeds(group.release()));
  const floats all = values_of(arena);
  CHECK(all[512 + (plan.offsets[0] / 4) + 5] == 5);
  CHECK(all[512 + (plan.offsets[1] / 4) + 5] == 1005);
  CHECK(succeeds(arena.unbind()));
}

}  // namespace haft::test
