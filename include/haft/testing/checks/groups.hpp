// Checks of memory groups and their pooled tensors.
#pragma once

#include <haft/testing/checks/maker.hpp>
#include <haft/testing/checks/probe.hpp>

#include <algorithm>
#include <array>
#include <random>

namespace haft::detail::suite {

struct on_pooled {
  static constexpr std::string_view storage = "pooled";
  static constexpr device_capabilities needs{.allocates = true};
};

struct pooled_arena : on_pooled {
  static constexpr std::string_view name = "pooled tensors share an arena, and have memory only while it is acquired";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    using line = view_of<float, 1, sub_view, typename Kit::device>;
    memory_group<typename Kit::device> group(kit.context);
    const dense_nd<1> layout{256};
    HAFT_NEED(a, group.template add<float>(layout, lifetime{0, 2}));
    HAFT_NEED(b, group.template add<float>(layout, lifetime{1, 3}));
    HAFT_NEED(c, group.template add<float>(layout, lifetime{2, 4}));
    const line tail = *slice(line(c), {254}, {2});
    HAFT_NEED(plan, group.plan());
    expect.equal(plan.arena_bytes, 2048);

    for (int round = 0; round < 2; ++round) {
      expect.refusal(map(tail, access::read), errc::unbound, {"acquire()"});
      expect.success(group.acquire());
      expect.success(suite::write_ramp(a, round));
      expect.success(copy(flip<0>(line(a)), line(b)));
      expect.success(copy(b, c));
      {
        HAFT_NEED(mapped, map(tail, access::read));
        expect.refusal(group.release(), errc::busy, {"tensor 2"});
      }
      expect.values(tail, {static_cast<float>(round + 1), static_cast<float>(round)});
      HAFT_NEED(of_c, suite::values_of(c));
      expect.values(a, of_c);
      expect.success(group.release());
    }
  }
};

struct overlapping_pieces : on_pooled {
  static constexpr std::string_view name =
      "pieces that partly overlap can go in any order, with their group or after it";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    using device = typename Kit::device;
    std::mt19937 random(7);
    for (int round = 0; round < 6 && expect.is_clean(); ++round) {
      std::array<tensor<float, dense_nd<2>, pooled, device>, 12> pieces;
      memory_group<device> group(kit.context);
      std::int64_t step = 0;
      for (auto& piece : pieces) {
        HAFT_NEED(added, group.template add<float>(dense_nd<2>{1 + (random() % 6), 256}, lifetime{step, step + 2}));
        piece = std::move(added);
        ++step;
      }
      if (!expect.success(group.acquire())) return;
      for (const view_of<float, 2, sub_view, device> piece : pieces) {
        const auto corner = *slice(piece, {0, 0}, {1, 2});
        expect.success(suite::write_ramp(corner, round));
        HAFT_NEED(used, use(corner, access::read_write));
        expect.success(suite::add_one(kit, used));
        expect.success(used.end());
        if (!expect.values(corner, {static_cast<float>(round + 1), static_cast<float>(round + 2)})) return;
      }
      if (round % 2 == 0) expect.success(group.release());
      group = memory_group<device>(kit.context);
      std::shuffle(pieces.begin(), pieces.end(), random);
    }
  }
};

struct callers_arena : on_pooled {
  static constexpr std::string_view name =
      "a group runs in the caller's arena, which stays in place until it is released";
  static constexpr device_capabilities needs{.allocates = true, .imports = true};

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    using device = typename Kit::device;
    memory_group<device> group(kit.context);
    HAFT_NEED(first, group.template add<float>(dense_nd<1>{256}, lifetime{0, 1}));
    HAFT_NEED(second, group.template add<float>(dense_nd<1>{256}, lifetime{0, 1}));
    HAFT_NEED(plan, group.plan());
    HAFT_NEED(memory, suite::foreign<float>(kit, 1024));
    HAFT_NEED(arena, import_memory<float, device>(kit.context, memory, dense_nd<1>{1024}));

    expect.success(suite::write_ramp(arena, -2000));
    expect.refusal(group.acquire(*slice(arena, {0}, {511})), errc::too_small, {"2048", "2044"});
    expect.refusal(group.acquire(*slice(arena, {1}, {512})), errc::misaligned, {"got 4"});
    expect.success(group.acquire(*slice(arena, {512}, {512})));
    expect.success(suite::write_ramp(first, 0));
    expect.success(suite::write_ramp(second, 1000));
    expect.refusal(arena.unbind(), errc::busy);
    expect.success(group.release());
    if (!expect.equal(plan.arena_bytes, 2048)) return;
    HAFT_NEED(all, suite::values_of(arena));
    expect.equal(all[512 + (plan.offsets[0] / 4) + 5], 5);
    expect.equal(all[512 + (plan.offsets[1] / 4) + 5], 1005);
    expect.success(arena.unbind());
  }
};

struct nested_pieces : on_pooled {
  static constexpr std::string_view name = "what a kernel writes to a part is in the tensor that it lies inside";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    using device = typename Kit::device;
    using line = view_of<float, 1, sub_view, device>;
    const std::size_t half = std::max<std::size_t>(device::limits(kit.context).piece_alignment, 1024);
    const dense_nd<1> layout{half / sizeof(float)};
    for (const bool separate : {false, true}) {
      memory_group<device> group(kit.context, {.separate = separate});
      HAFT_NEED(both, group.template add<float>(dense_nd<1>{2 * layout.extent(0)}, lifetime{4, 5}));
      HAFT_NEED(left, group.template add<float>(layout, lifetime{0, 5}));
      HAFT_NEED(scratch, group.template add<float>(layout, lifetime{0, 2}));
      HAFT_NEED(right, group.template add<float>(layout, lifetime{2, 4}));
      HAFT_NEED(in_place, group.template add<float>(layout, lifetime{3, 5}));
      expect.success(group.put_inside(left, both));
      expect.success(group.put_inside(right, both, half));
      expect.success(group.put_inside(in_place, right));
      HAFT_NEED(plan, group.plan());
      expect.equal(plan.arena_bytes, 2 * half);
      if (!expect.success(group.acquire())) return;

      expect.success(suite::write_ramp(scratch));
      expect.success(copy(line(scratch), line(left)));
      expect.success(suite::write_ramp(right, static_cast<int>(layout.extent(0)) - 1));
      HAFT_NEED(used, use(*haft::reshape<2>(line(in_place), {1, layout.extent(0)}), access::read_write));
      expect.success(suite::add_one(kit, used));
      expect.success(used.end());
      expect.values(both, ramp<float>(2 * half / sizeof(float)));
    }
  }
};

struct replanned_group : on_pooled {
  static constexpr std::string_view name = "a released group takes new shapes and tensors, in the arena that it kept";

  template <class Kit>
  static void run(probe& expect, Kit& kit) {
    memory_group<typename Kit::device> group(kit.context);
    HAFT_NEED(first, group.template add<float>(dense_nd<1>{256}, lifetime{0, 2}));
    for (const std::int64_t length : {4096, 300, 1, 5000}) {
      expect.success(group.resize(first, dense_nd<1>{length}));
      HAFT_NEED(added, group.template add<float>(dense_nd<1>{length}, lifetime{1, 3}));
      if (!expect.success(group.acquire())) return;
      expect.refusal(group.resize(first, dense_nd<1>{2}), errc::invalid_state, {"release()"});
      expect.success(suite::write_ramp(added));
      expect.success(copy(added, first));
      expect.success(suite::write_ramp(added, 7));
      expect.values(first, ramp<float>(static_cast<std::size_t>(length)));
      expect.success(group.release({.keep_arena = true}));
      expect.success(group.resize(added, dense_nd<1>{0}));
    }
  }
};

}  // namespace haft::detail::suite
