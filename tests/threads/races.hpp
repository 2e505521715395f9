// What threads may do to one root or one group, on any device.
#pragma once

#include "together.hpp"

#include <haft/memory/group.hpp>

namespace haft::test::threads {

/// Four threads each write and read back a quarter of one root, by mappings, fills and copies.
template <class Device>
void write_disjoint_views(const typename Device::context& context, int rounds) {
  constexpr int quarter = 48;
  const auto root = allocate<std::int32_t, Device>(context, row{4 * quarter}).value();
  findings found;
  together(4, [&](int k) {
    const auto mine = slice(root, {k * quarter}, {quarter}).value();
    const auto on_host = allocate<std::int32_t>(row{quarter}).value();
    for (int round = 1; round <= rounds; ++round) {
      const int value = (k * rounds) + round;
      if (round % 3 == 0) {
        found.passed(fill(mine, value));
      } else if (round % 3 == 1) {
        found.passed(fill(on_host, value).and_then([&] { return copy(on_host, mine); }));
      } else if (const auto mapped = map(mine, access::read_write); found.passed(mapped)) {
        set_all(*mapped, value);
      }
      if (round % 2 == 0) {
        found.passed(copy(mine, on_host));
        found.expect(holds_only(map(on_host, access::read).value(), value), "a copy missed the thread's own write");
      } else if (const auto mapped = map(mine, access::read); found.passed(mapped)) {
        found.expect(holds_only(*mapped, value), "a mapping missed the thread's own write");
      }
    }
  });
  for (int k = 0; k < 4; ++k) {
    CHECK(holds_only(map(slice(root, {k * quarter}, {quarter}).value(), access::read).value(), (k + 1) * rounds));
  }
}

/// One thread calls `take_away` and `give_back` in turn, while each of the others writes its own view through mappings
/// and uses it. It goes on until each side has both won and lost `times` times.
template <class Device, class TakeAway, class GiveBack>
void race_for_memory(const std::vector<row_on<sub_view, Device>>& views, int times, TakeAway take_away,
                     GiveBack give_back) {
  findings found;
  quiet_count taken;
  quiet_count busy;
  quiet_count mapped;
  quiet_count unbound;
  const auto goes_on = [&] {
    return !found.any() && std::min({taken.get(), busy.get(), mapped.get(), unbound.get()}) < times;
  };
  const auto change = [&] {
    if (!found.passed(take_away(), {errc::busy})) {
      busy.add();
      return;
    }
    taken.add();
    std::this_thread::yield();
    found.passed(give_back());
  };
  const auto write = [&](const row_on<sub_view, Device>& mine) {
    found.passed(use(mine, access::read), {errc::unbound, errc::busy});
    const auto open = map(mine, access::read_write);
    if (!found.passed(open, {errc::unbound, errc::busy})) {
      if (open.error().code() == errc::unbound) unbound.add();
      return;
    }
    const int value = mapped.add();
    set_all(*open, value);
    if (value % 2 == 0) std::this_thread::yield();
    found.expect(holds_only(*open, value), "the memory changed under a mapping");
    for (const auto& other : views) found.expect(other.has_memory(), "memory went while a mapping was open");
  };
  together(static_cast<int>(views.size()) + 1, [&](int k) {
    for (; goes_on(); std::this_thread::yield()) {
      if (k == 0) {
        change();
      } else {
        write(views[static_cast<std::size_t>(k - 1)]);
      }
    }
  });
}

template <class Storage, class Device>
std::vector<row_on<sub_view, Device>> halves(const row_on<Storage, Device>& of) {
  const auto rows = reshape<2>(of, {2, of.size() / 2}).value();
  return {index<0>(rows, 0).value(), index<0>(rows, 1).value()};
}

template <class Device>
void race_with_free(const typename Device::context& context, int times) {
  auto root = allocate<std::int32_t, Device>(context, row{64}).value();
  race_for_memory<Device>(halves(root), times, [&] { return root.free(); }, [&] { return root.allocate(); });
}

template <class Device>
void race_with_release(const typename Device::context& context, int times) {
  memory_group<Device> group(context);
  const auto first = group.template add<std::int32_t>(row{32}, lifetime{0, 1}).value();
  const auto second = group.template add<std::int32_t>(row{32}, lifetime{0, 1}).value();
  REQUIRE(succeeds(group.acquire()));
  race_for_memory<Device>({first, second}, times, [&] { return group.release(); }, [&] { return group.acquire(); });
}

}  // namespace haft::test::threads
