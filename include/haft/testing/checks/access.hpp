// Checks of views, mappings and uses.
#pragma once

#include <haft/testing/checks/maker.hpp>
#include <haft/testing/checks/probe.hpp>

#include <algorithm>
#include <array>
#include <vector>

namespace haft::detail::suite {

struct nested_views {
  static constexpr std::string_view name = "a view of a view reads its own box, and filling it changes nothing else";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(whole, suite::make_ramp<std::uint8_t, 2>(tensors, {4, 5}));
    const auto box = *slice(whole, {1, 1}, {2, 3});
    expect.values(box, {6, 7, 8, 11, 12, 13});
    expect.equal(*logical_bytes<std::uint8_t>(box.layout()), 6);
    expect.values(*slice(box, {1, 1}, {1, 2}), {12, 13});
    expect.refusal(slice(whole, {3, 3}, {2, 3}), errc::out_of_range);

    expect.success(fill(box, 99));
    expect.values(whole, {0, 1, 2, 3, 4, 5, 99, 99, 99, 9, 10, 99, 99, 99, 14, 15, 16, 17, 18, 19});
    expect.success(fill(*slice(whole, {2, 0}, {2, 5}), 77));
    expect.values(whole, {0, 1, 2, 3, 4, 5, 99, 99, 99, 9, 77, 77, 77, 77, 77, 77, 77, 77, 77, 77});
  }
};

struct interleaved_neighbours {
  static constexpr std::string_view name =
      "interleaved neighbours keep their values, in any order and when mapped at once";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(whole, suite::make<float, 2>(tensors, {2, 3}));
    const auto column = [&](std::int64_t at) { return *slice(whole, {0, at}, {2, 1}); };
    HAFT_NEED(info, column(0).memory_info());
    expect.equal(info.tail_slack, 0);
    std::array<std::int64_t, 3> order{0, 1, 2};
    do {
      expect.during(join("order ", order));
      expect.success(suite::write_ramp(whole, 50));
      for (const std::int64_t at : order) expect.success(fill(column(at), static_cast<float>(at + 1)));
      expect.values(whole, {1, 2, 3, 1, 2, 3});

      expect.success(suite::write_ramp(whole, 50));
      HAFT_NEED(first, map(column(order[0]), access::write));
      HAFT_NEED(second, map(column(order[1]), access::write));
      HAFT_NEED(third, map(column(order[2]), access::write));
      first(0, 0) = first(1, 0) = static_cast<float>(order[0] + 1);
      second(0, 0) = second(1, 0) = static_cast<float>(order[1] + 1);
      third(0, 0) = third(1, 0) = static_cast<float>(order[2] + 1);
      for (auto* mapped : {&first, &second, &third}) expect.success(mapped->end());
      expect.values(whole, {1, 2, 3, 1, 2, 3});
    } while (expect.is_clean() && std::next_permutation(order.begin(), order.end()));
  }
};

struct nested_mappings {
  static constexpr std::string_view name =
      "a mapping outlasts another of the same root, and a writer may join a reader";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(whole, suite::make_ramp<float, 2>(tensors, {2, 2}));
    HAFT_NEED(first, map(whole, access::read));
    HAFT_NEED(second, map(whole, access::read));
    expect.success(first.end());
    expect.success(first.end());
    expect.equal(second(1, 1), 3);

    HAFT_NEED(bottom, map(*slice(whole, {1, 0}, {1, 2}), access::read));
    expect.success(second.end());
    HAFT_NEED(writer, map(*slice(whole, {0, 0}, {1, 2}), access::read_write));
    writer(0, 1) += bottom(0, 0);
    expect.success(writer.end());
    expect.values(whole, {0, 3, 2, 3});
    expect.equal(bottom(0, 1), 3);

    // The reader sees a write to its own elements, or that write is refused.
    const result<void> written = fill(whole, 7);
    if (!written) expect.refusal(written, errc::busy);
    expect.equal(bottom(0, 1), written ? 7 : 3);
    expect.success(bottom.end());
    expect.values(whole, written ? floats{7, 7, 7, 7} : floats{0, 3, 2, 3});
  }
};

struct kernel_addressing {
  static constexpr std::string_view name = "a kernel finds a view by the offset and strides of its use";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(whole, suite::make_ramp<float, 2>(tensors, {3, 4}));
    HAFT_NEED(used, use(*slice(whole, {2, 1}, {2, 2}, {-2, 2}), access::read_write));
    expect.same_axes(used.layout().extents(), std::array<std::int64_t, 2>{2, 2});
    expect.same_axes(used.layout().strides(), std::array<std::int64_t, 2>{-8, 2});
    expect.success(suite::add_one(tensors.kit, used));
    expect.success(used.end());
    expect.values(whole, {0, 2, 2, 4, 4, 5, 6, 7, 8, 10, 10, 12});
  }
};

struct exclusive_writers {
  static constexpr std::string_view name = "the host and a device do not write the same memory at once";

  template <class Maker>
  static void run(probe& expect, const Maker& tensors) {
    HAFT_NEED(whole, suite::make_ramp<float, 2>(tensors, {2, 2}));
    const auto excluded = [&](const auto& outcome, const std::source_location& at) {
      constexpr bool is_host = Maker::device::capabilities.addressable;  // where both are the same thing
      return is_host ? expect.success(outcome, at) : expect.refusal(outcome, errc::busy, {}, at);
    };
    {
      HAFT_NEED(mapped, map(whole, access::read_write));
      excluded(use(whole, access::read), std::source_location::current());
    }
    {
      HAFT_NEED(mapped, map(whole, access::read));
      excluded(use(whole, access::write), std::source_location::current());
    }
    {
      HAFT_NEED(used, use(whole, access::read_write));
      excluded(map(whole, access::read), std::source_location::current());
      expect.success(use(whole, access::read));
    }
    expect.values(whole, {0, 1, 2, 3});
  }
};

struct scalar_and_empty {
  static constexpr std::string_view name = "rank 0 holds one element, and everything succeeds on an empty tensor";

  static void run(probe& expect, const auto& tensors) {
    HAFT_NEED(scalar, suite::make<float, 0>(tensors, {}));
    expect.success(fill(scalar, 7.F));
    HAFT_NEED(cloned_scalar, suite::clone_somewhere(scalar));
    expect.values(cloned_scalar, {7});

    HAFT_NEED(empty, suite::make<float, 2>(tensors, {0, 6}));
    expect.success(fill(empty, 1.F));
    expect.success(copy(flip<0>(empty), empty));
    HAFT_NEED(mapped, map(empty, access::write));
    expect.that(mapped.data() == nullptr, "an empty mapping has no address");
    HAFT_NEED(used, use(empty, access::write));
    expect.success(used.end());
    HAFT_NEED(cloned, suite::clone_somewhere(empty));
    expect.same_axes(cloned.extents(), empty.extents());
  }
};

struct disjoint_threads {
  static constexpr std::string_view name = "threads write disjoint views of one root";

  static void run(probe& expect, const auto& tensors) {
    if (suite::is_single_threaded(tensors.kit)) return expect.skip("the device is bound to one thread");
    HAFT_NEED(whole, suite::make<float, 2>(tensors, {2, 3}));
    const auto work = [&](probe& with, int row) {
      const auto mine = *slice(whole, {row, 0}, {1, 3});
      for (int round = 0; round < 30 && with.is_clean(); ++round) {
        const auto value = static_cast<float>((round * 2) + row);
        with.success(suite::write_ramp(mine, round));
        with.success(fill(mine, value));
        with.values(mine, floats(3, value));
      }
    };
    expect.in_two_threads(work);
    expect.values(whole, {58, 58, 58, 59, 59, 59});
  }
};

}  // namespace haft::detail::suite
