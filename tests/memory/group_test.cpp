// What is particular to groups. The conformance suite runs them on every device.
#include "support/allocation_count.hpp"
#include "support/test.hpp"
#include "support/values.hpp"

#include <haft/haft.hpp>
#include <haft/memory/group.hpp>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <thread>
#include <vector>

#if defined(__SANITIZE_ADDRESS__)
#include <sanitizer/asan_interface.h>
#endif

namespace group_test {
namespace {

using namespace haft;
using test::fails;
using test::succeeds;
using test::values_of;
using kilobyte = tensor<float, dense<256>, pooled>;

/// Three tensors in a row, of which the first and the last can share memory.
struct chain {
  memory_group<> group;
  kilobyte a = group.add<float>(dense<256>{}, lifetime{0, 2}).value();
  kilobyte b = group.add<float>(dense<256>{}, lifetime{1, 3}).value();
  kilobyte c = group.add<float>(dense<256>{}, lifetime{2, 4}).value();

  explicit chain(const group_options& options = {}) : group(options) {}

  bool first_survives_a_run() {
    group.acquire().value();
    test::write_ramp(a, 0);
    test::write_ramp(b, 1000);
    test::write_ramp(c, 2000);
    return values_of(a) == test::ramp<float>(256);
  }
};

std::uintptr_t address_of(const handle auto& tensor) {
  return reinterpret_cast<std::uintptr_t>(test::address_in(map(tensor, access::read).value()));
}

struct limited_resource {
  int left = 0;
  int held = 0;

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    if (left == 0) return nullptr;
    --left;
    ++held;
    return allocator{}.allocate(bytes, alignment);
  }
  void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
    --held;
    allocator{}.deallocate(memory, bytes, alignment);
  }
};

}  // namespace

TEST_CASE("tensors whose lifetimes do not meet share memory, the same way each time") {
  chain one;
  CHECK(one.group.plan().value().arena_bytes == 2048);
  CHECK(one.group.plan().value() == chain().group.plan().value());
  CHECK_FALSE(one.first_survives_a_run());
  CHECK(address_of(one.a) == address_of(one.c));
}

TEST_CASE("a use of a view, or a pin, keeps the root's values") {
  chain one;
  SECTION("a view at a step") { CHECK(succeeds(one.group.used_at(slice<0, 10, 5>(one.a), 3))); }
  SECTION("a view over steps") { CHECK(succeeds(one.group.used_during(flip<0>(one.a), {2, 3}))); }
  SECTION("a pin") { CHECK(succeeds(one.group.pin(one.a))); }
  CHECK(one.group.plan().value().arena_bytes == 3072);
  CHECK(one.first_survives_a_run());
}

TEST_CASE("lifetimes can be marked in program order") {
  memory_group group;
  std::vector<kilobyte> t(4);
  for (kilobyte& one : t) one = group.add<float>(dense<256>{}).value();
  group.start(t[0]).value();
  group.start(t[1]).value();
  group.end(t[0]).value();
  group.start(t[2]).value();
  group.end(t[1]).value();

  SECTION("and one that is not ended lasts to the end") {
    group.start(t[3]).value();
    const arena_plan plan = group.plan().value();
    CHECK(plan.arena_bytes == 2048);
    CHECK(plan.offsets[2] != plan.offsets[3]);
  }
  SECTION("and a later use of a view extends one") {
    group.used_now(slice<0, 0, 1>(t[0])).value();
    group.start(t[3]).value();
    CHECK(group.plan().value().arena_bytes == 3072);
  }
  SECTION("but each only once, and in order") {
    CHECK(fails(group.end(t[0]), errc::invalid_state, {"tensor 0", "ended already"}));
    CHECK(fails(group.start(t[2]), errc::invalid_state, {"tensor 2", "started already"}));
    CHECK(fails(group.end(t[3]), errc::invalid_state, {"tensor 3", "never started"}));
    CHECK(fails(group.used_at(t[3], 7), errc::invalid_state, {"not both"}));
    CHECK(fails(group.plan(), errc::invalid_state, {"tensor 3 has no lifetime"}));
    group.start(t[3]).value();
    CHECK(group.plan().value().arena_bytes == 2048);
  }
}

TEST_CASE("a declaration that is wrong or late is refused, and changes nothing") {
  chain one;
  CHECK(fails(one.group.add<float>(dense<1>{}, lifetime{2, 2}), errc::invalid_argument, {"[2, 2)", "tensor 3"}));
  CHECK(fails(one.group.add<float>(dense<1>{}, lifetime{0, 1}, {.alignment = 48}), errc::invalid_argument, {"48"}));
  CHECK(fails(one.group.add<float>(dense_nd<2>{INT64_MAX, 2}, lifetime{0, 1}), errc::overflow));
  CHECK(fails(one.group.used_at(one.a, INT64_MAX), errc::invalid_argument));
  CHECK(fails(one.group.start(one.a), errc::invalid_state, {"not both"}));
  CHECK(fails(one.group.pin(chain().a), errc::invalid_argument, {"not of this"}));
  CHECK(fails(one.group.pin(kilobyte{}), errc::invalid_argument));
  CHECK(fails(one.group.plan({.capacity = 2047}), errc::does_not_fit, {"2047"}));
  CHECK(one.group.requests().value().size() == 3);

  CHECK(succeeds(one.group.acquire()));
  CHECK(fails(one.group.acquire(), errc::invalid_state, {"acquired already"}));
  CHECK(fails(one.group.add<float>(dense<1>{}, lifetime{0, 1}), errc::invalid_state, {"acquired already"}));
  CHECK(fails(one.group.pin(one.a), errc::invalid_state));
  CHECK(fails(one.group.plan({.capacity = 2047}), errc::invalid_state, {"2048"}));
  CHECK(fails(chain({.alignment = 64}).group.use_plan({}), errc::invalid_argument));
}

TEST_CASE("a pooled tensor has its alignment, slack and capacity") {
  memory_group group({.alignment = 1});
  const auto odd = group.add<std::uint8_t>(dense<301>{}, lifetime{0, 1}).value();
  const auto wide = group.add<double>(dense<1>{}, lifetime{0, 1}).value();
  const auto root = group.add<std::uint8_t>(dense<100>{}, lifetime{0, 1}, {.alignment = 256, .tail_slack = 16}).value();
  auto growing = group.add<float>(dense_nd<1>{0}, lifetime{0, 1}, {.capacity = 40}).value();
  const auto none = group.add<float>(dense<0>{}, lifetime{0, 1}).value();
  CHECK(fails(growing.resize(dense_nd<1>{11}), errc::too_small, {"44", "40"}));
  CHECK(group.plan().value().lower_bound == 301 + 8 + 116 + 40);
  group.acquire().value();

  CHECK(address_of(root) % 256 == 0);
  CHECK(address_of(wide) % 8 == 0);
  CHECK(root.memory_info().value().tail_slack == 16);
  CHECK(none.has_memory());
  CHECK(succeeds(growing.resize(dense_nd<1>{10})));
  test::write_ramp(growing);
  test::write_ramp(wide, 5);
  std::memset(test::address_in(map(odd, access::write).value()), 7, 301);
  std::memset(test::address_in(map(root, access::write).value()), 9, 116);
  CHECK(values_of(odd) == std::vector<std::uint8_t>(301, 7));
  CHECK(values_of(growing) == test::ramp<float>(10));
  CHECK(values_of(wide) == std::vector<double>{5});
}

TEST_CASE("a pooled root that has lost its padded type has the same room, acquired or not") {
  memory_group group;
  tensor<float, strided_nd<1>, pooled> root = group.add<float>(padded_nd<1>{{16}, {8}, {8}}, lifetime{0, 1}).value();
  if (GENERATE(false, true)) group.acquire().value();
  CHECK(fails(root.resize(dense_nd<1>{25}), errc::too_small, {"132", "128"}));
  CHECK(succeeds(root.resize(dense_nd<1>{24})));
  if (!group.is_acquired()) group.acquire().value();
  test::write_ramp(root);
  CHECK(values_of(root) == test::ramp<float>(24));
}

TEST_CASE("a group takes one allocation, and its tensors keep that if it goes first") {
  limited_resource resource;
  chain one({.allocator = resource});
  CHECK(fails(one.group.acquire(), errc::out_of_memory, {"2048"}));
  CHECK(succeeds(one.group.pin(one.a)));
  resource.left = 1;
  CHECK(one.first_survives_a_run());
  auto kept = view(one.a);
  one = chain();
  CHECK(values_of(kept) == test::ramp<float>(256));
  CHECK(resource.held == 1);
  kept = {};
  CHECK(resource.held == 0);
}

TEST_CASE("the debugging mode gives each tensor its own allocation, or none of them") {
  limited_resource resource{.left = 2};
  chain one({.separate = true, .allocator = resource});
  CHECK(fails(one.group.acquire(), errc::out_of_memory));
  CHECK(resource.held == 0);
  CHECK_FALSE(one.a.has_memory());

  resource.left = 3;
  CHECK(one.first_survives_a_run());
  CHECK(resource.held == 3);
#if defined(__SANITIZE_ADDRESS__)
  CHECK(__asan_address_is_poisoned(test::address_in(map(one.b, access::read).value()) + 256) == 1);
#endif
  CHECK(succeeds(one.group.release()));
  CHECK(resource.held == 0);
}

TEST_CASE("an arena may be the caller's plain memory") {
  alignas(64) std::array<float, 512> memory{};
  chain one;
  CHECK(fails(one.group.acquire(borrow(memory, strided_nd<1>{{512}, {-1}}, 511).value()), errc::invalid_argument,
              {"dense"}));
  CHECK(succeeds(one.group.acquire(borrow(memory, dense<512>{}).value())));
  map(one.b, access::write).value()(3) = 42;
  CHECK(memory[(one.group.plan().value().offsets[1] / 4) + 3] == 42);
}

TEST_CASE("the caller's arena stays in place until release, even where the group has no use for it") {
  auto arena = allocate<std::uint8_t>(dense<2048>{}).value();
  chain debugged({.separate = true});
  memory_group empty;
  for (memory_group<>* group : {&debugged.group, &empty}) {
    group->acquire(arena).value();
    CHECK(fails(arena.free(), errc::busy));
    group->release().value();
  }
  CHECK(succeeds(arena.free()));
}

TEST_CASE("a release that is refused takes no memory from another thread, even for a moment") {
  memory_group group;
  std::vector<kilobyte> t(1000);
  for (kilobyte& one : t) one = group.add<float>(dense<256>{}, lifetime{0, 1}).value();
  group.acquire().value();
  const auto in_the_way = map(t.back(), access::read).value();

  std::atomic<int> tries = 0;
  std::atomic<bool> done = false;
  std::thread releasing([&] {
    for (; !done; ++tries) static_cast<void>(group.release());
  });
  int lost = 0;
  for (int round = 0; round < 100'000 || tries < 100; ++round) lost += t.front().has_memory() ? 0 : 1;
  done = true;
  releasing.join();
  CHECK(lost == 0);
}

TEST_CASE("a group that was moved from holds no memory") {
  chain one;
  one.group.acquire().value();
  memory_group other = std::move(one.group);
  CHECK_FALSE(one.group.is_acquired());  // NOLINT(bugprone-use-after-move): that state is what is tested
  CHECK(other.is_acquired());
  CHECK(succeeds(other.release()));
  CHECK_FALSE(one.a.has_memory());
}

TEST_CASE("a tensor or a view tells its root's place in the plan") {
  chain one;
  CHECK(one.group.index_of(one.c).value() == 2);
  one.group.acquire().value();
  CHECK(one.group.index_of(slice<0, 10, 5>(one.b)).value() == 1);
  CHECK(fails(one.group.index_of(chain().a), errc::invalid_argument, {"not of this"}));
}

TEST_CASE("after acquiring, running allocates nothing") {
  chain one;
  one.group.acquire().value();
  CHECK(test::allocations_in([&] {
          fill(one.a, 1).value();
          copy(flip<0>(one.a), one.b).value();
          use(slice(one.b, {3}, {9}).value(), access::read).value().end().value();
          map(one.c, access::write).value()(0) = map(one.b, access::read).value()(0);
        }) == 0);
}

TEST_CASE("one plan serves two threads, which never see each other's values") {
  const arena_plan plan = chain().group.plan().value();
  std::atomic<int> wrong = 0;
  const auto run = [&](float value) {
    chain mine;
    mine.group.use_plan(plan).value();
    mine.group.acquire().value();
    for (int round = 0; round < 10'000; ++round) {
      fill(mine.a, value).value();
      copy(mine.a, mine.b).value();
      const auto mapped = map(mine.b, access::read).value();
      if (std::count(mapped.data(), mapped.data() + 256, value) != 256) ++wrong;
    }
  };
  std::thread other(run, 2.F);
  run(1.F);
  other.join();
  CHECK(wrong == 0);

  chain pinned;
  pinned.group.pin(pinned.a).value();
  CHECK(fails(pinned.group.use_plan(plan), errc::invalid_argument));
}

}  // namespace group_test
