// Checks of the lives of owned and imported roots.
#pragma once

#include <haft/testing/checks/maker.hpp>
#include <haft/testing/checks/probe.hpp>

#include <atomic>
#include <memory>

namespace haft::detail::suite {

struct on_owned {
  static constexpr std::string_view storage = "owned";
  static constexpr device_capabilities needs{.allocates = true};
};

struct on_imported {
  static constexpr std::string_view storage = "imported";
  static constexpr device_capabilities needs{.imports = true};
};

/// Two elements of a root of rank 1, from `first` on.
template <handle Root>
auto pair_at(const Root& root, std::int64_t first) {
  return *slice(view_of<float, 1, sub_view, typename Root::device_type>(root), {first}, {2});
}

struct empty_owned_root : on_owned {
  static constexpr std::string_view name = "an owned root can start empty, and its views follow each allocation";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    HAFT_NEED(root, unallocated<float, typename Kit::device>(kit.context, dense_nd<1>{4}));
    const auto tail = suite::pair_at(root, 2);
    expect.that(tail.root() == root.root(), "a view names its root");
    for (int round = 0; round < 2; ++round) {
      expect.refusal(map(tail, access::read), errc::unbound, {"allocate()"});
      expect.refusal(use(tail, access::read), errc::unbound);
      expect.success(root.allocate());
      expect.success(suite::write_ramp(root));
      expect.refusal(root.allocate(), errc::invalid_state);
      {
        HAFT_NEED(mapped, map(tail, access::read));
        expect.refusal(root.free(), errc::busy);
      }
      {
        HAFT_NEED(used, use(tail, access::read));
        expect.refusal(root.free(), errc::busy);
      }
      expect.values(tail, {2, 3});
      HAFT_NEED(info, tail.memory_info());
      expect.equal(info.sharing, sharing::none);
      expect.success(root.free());
      expect.that(!tail.has_memory(), "a view of a freed root has no memory");
    }
  }
};

struct allocation_options : on_owned {
  static constexpr std::string_view name = "an allocation has the alignment, slack and padding that were asked for";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    using device = typename Kit::device;
    const dense_nd<1> layout{100};
    HAFT_NEED(root, allocate<std::uint8_t, device>(kit.context, layout, {.alignment = 128, .tail_slack = 16}));
    HAFT_NEED(info, root.memory_info());
    expect.at_least(info.alignment, 128);
    expect.equal(info.tail_slack, 16);
    expect.at_least(info.capacity, 100);
    HAFT_NEED(of_part, slice(root, {4}, {8})->memory_info());
    expect.equal(of_part.alignment, 4);
    expect.refusal(allocate<std::uint8_t, device>(kit.context, layout, {.alignment = 48}), errc::invalid_argument,
                   {"48"});

    HAFT_NEED(bordered, allocate<float, device>(kit.context, padded_nd<2>{{2, 2}, {1, 1}, {1, 1}}));
    expect.success(suite::write_ramp(bordered));
    expect.values(bordered, {0, 1, 2, 3});
    HAFT_NEED(of_bordered, bordered.memory_info());
    expect.equal(of_bordered.alignment, 4);  // 5 elements in
    expect.at_least(of_bordered.capacity, 64);
  }
};

struct resized_root : on_owned {
  static constexpr std::string_view name = "a root is resized within its capacity, and keeps its bytes";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    HAFT_NEED(root, allocate<float, typename Kit::device>(kit.context, dense_nd<2>{4, 16}, {.capacity = 640}));
    expect.success(root.resize(dense_nd<2>{10, 16}));
    expect.success(suite::write_ramp(root));
    expect.success(root.resize(dense_nd<2>{2, 3}));
    expect.values(root, ramp<float>(6));
    expect.refusal(root.resize(dense_nd<2>{11, 16}), errc::too_small, {"704", "640"});
    expect.equal(root.extent(0), 2);
    expect.success(root.resize(dense_nd<2>{10, 16}));
    expect.values(root, ramp<float>(160));
  }
};

/// Calls `offer` with foreign memory for 6 floats: `same`, or new memory if an earlier offer may have taken that over.
template <class Kit, class Memory, class Offer>
std::invoke_result_t<Offer, const Memory&> offer_again(Kit& kit, const Memory& same, Offer offer) {
  if (!suite::import_adopts(kit)) return offer(same);
  const auto fresh = suite::foreign<float>(kit, 6);
  HAFT_TRY(fresh);
  return offer(*fresh);
}

struct imported_root : on_imported {
  static constexpr std::string_view name = "an imported root is the caller's memory, and its views follow each binding";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    HAFT_NEED(a, suite::foreign<float>(kit, 4));
    HAFT_NEED(b, suite::foreign<float>(kit, 6));
    HAFT_NEED(root, unbound<float, typename Kit::device>(kit.context, dense_nd<1>{4}));
    const auto tail = suite::pair_at(root, 2);
    expect.refusal(map(tail, access::read), errc::unbound, {"bind()"});

    HAFT_NEED(would_be, root.can_bind(a));
    expect.equal(would_be, sharing::shared);
    expect.that(!root.has_memory(), "can_bind binds nothing");
    expect.success(root.bind(a));
    expect.success(suite::write_ramp(root, 1));
    expect.values(tail, {3, 4});
    expect.success(root.bind(b, {.origin = 2}));
    expect.success(suite::write_ramp(root, 5));
    expect.values(tail, {7, 8});
    HAFT_NEED(info, tail.memory_info());
    expect.equal(info.sharing, sharing::shared);

    const auto bind = [&](const auto& memory, import_options options) {
      return suite::offer_again(kit, memory,
                                [&](const auto& offered) { return root.bind(offered, std::move(options)); });
    };
    const auto can_bind = [&](import_options options) {
      return suite::offer_again(kit, a,
                                [&](const auto& offered) { return root.can_bind(offered, std::move(options)); });
    };
    expect.refusal(bind(a, {.origin = 100'000}), errc::too_small, {"400016"});
    expect.refusal(can_bind({.origin = 100'000}), errc::too_small, {"400016"});
    expect.refusal(bind(a, {.origin = -1}), errc::too_small);
    expect.refusal(bind(b, {.origin = 1, .alignment = 16}), errc::misaligned, {"16", "4"});
    {
      HAFT_NEED(mapped, map(tail, access::read));
      expect.refusal(bind(a, {}), errc::busy);
      expect.refusal(can_bind({}), errc::busy);
      expect.refusal(root.unbind(), errc::busy);
    }
    expect.values(tail, {7, 8});
    expect.success(root.unbind());
    expect.refusal(map(tail, access::read), errc::unbound);
  }
};

struct rebound_memory : on_imported {
  static constexpr std::string_view name = "foreign memory outlives a binding, and keeps what was written to it";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    if (suite::import_adopts(kit)) return expect.skip("an import adopts its memory");
    HAFT_NEED(a, suite::foreign<float>(kit, 4));
    HAFT_NEED(b, suite::foreign<float>(kit, 4));
    HAFT_NEED(root, import_memory<float, typename Kit::device>(kit.context, a, dense_nd<1>{4}));
    const auto tail = suite::pair_at(root, 2);
    expect.success(suite::write_ramp(root, 1));
    expect.success(root.bind(b));
    expect.success(suite::write_ramp(root, 5));
    expect.success(root.bind(a));
    expect.values(tail, {3, 4});
    expect.success(root.unbind());
    expect.success(root.bind(b));
    expect.values(tail, {7, 8});
  }
};

struct release_once : on_imported {
  static constexpr std::string_view name = "a release callback runs once, after the last view and mapping";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    const auto calls = std::make_shared<std::atomic<int>>(0);
    const auto counting = [&] { return import_options{.on_release = [calls] { ++*calls; }}; };
    HAFT_NEED(memory, suite::foreign<float>(kit, 4));
    const auto import_floats = [&](std::int64_t count) {
      return suite::offer_again(kit, memory, [&](const auto& offered) {
        return import_memory<float, typename Kit::device>(kit.context, offered, dense_nd<1>{count}, counting());
      });
    };

    expect.refusal(import_floats(100'000), errc::too_small);
    HAFT_NEED(root, import_floats(4));
    expect.success(suite::write_ramp(root, 1));
    auto tail = suite::pair_at(root, 2);
    HAFT_NEED(mapped, map(root, access::read));
    root = {};
    expect.values(tail, {3, 4});
    tail = {};
    expect.equal(mapped(0), 1);
    expect.equal(calls->load(), 0);
    expect.success(mapped.end());
    expect.that(eventually([&] { return calls.use_count() == 1; }), "the callback is destroyed within ten seconds");
    expect.equal(calls->load(), 1);

    HAFT_NEED(empty, import_floats(0));
    expect.equal(calls->load(), 1);
    expect.success(empty.bind(memory, counting()));
    expect.equal(calls->load(), 2);
  }
};

}  // namespace haft::detail::suite
