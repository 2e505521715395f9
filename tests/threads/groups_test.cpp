#include "races.hpp"

#include <haft/runtime/runtime.hpp>

#ifdef __linux__
#include <haft/dma_buf/dma_buf.hpp>
#endif

#include <array>
#include <optional>

namespace haft::test::threads::groups {
namespace {

/// One thread releases as soon as it can. The other maps `last` and then `first`, which a release reaches sooner: as
/// long as one tensor is mapped, no release can have succeeded, so the other must have its memory.
template <class Tensor, class Pool>
void release_all_or_nothing(Pool& pool, const Tensor& first, const Tensor& last) {
  findings found;
  quiet_count releases;
  std::atomic<bool> is_acquired = false;
  together(2, [&](int k) {
    for (int turn = 0; !found.any() && releases.get() < 100; ++turn) {
      if (k == 0) {
        if (!is_acquired) is_acquired = found.passed(pool.acquire());
        if (found.passed(pool.release(), {errc::busy})) {
          is_acquired = false;
          releases.add();
        } else {
          found.expect(first.has_memory() && last.has_memory(), "a release that failed took memory away");
          std::this_thread::yield();
        }
      } else {
        if (const auto held = map(last, access::read); found.passed(held, {errc::unbound})) {
          for (int look = 0; look < 8; ++look) found.passed(map(first, access::read));
        }
        if (turn % 4 == 0) std::this_thread::yield();
      }
    }
  });
}

TEST_CASE("a group's release beside mappings succeeds or is busy") {
  race_with_release<host>({}, 200);
#ifdef __linux__
  race_with_release<dma_buf::memory>(dma_buf::heap::memfd(), 50);
#endif
}

TEST_CASE("no thread finds a tensor unbound by a group's release that fails") {
  memory_group group;
  std::vector<row_on<sub_view>> tensors(70);  // more than TSan lets a thread hold locks
  for (auto& one : tensors) one = group.add<std::int32_t>(row{1}, lifetime{0, 1}).value();
  release_all_or_nothing(group, tensors.front(), tensors.back());
}

const tensor_info one_number = tensor_info::make(dtype::i32, {1}).value();

factory_registry two_factories(const factory_options& second = {}) {
  factory_registry registry;
  registry.add(make_factory<host>({}, "first").value()).value();
  registry.add(make_factory<host>({}, "second", second).value()).value();
  return registry;
}

any_tensor pooled_by(const factory& maker) { return maker.group()->add(one_number, lifetime{0, 1}).value(); }

TEST_CASE("a registry's release beside mappings releases all groups or none") {
  const factory_registry registry = two_factories();
  const any_tensor first = pooled_by(registry.factories()[0]);
  for (int more = 0; more < 30; ++more) pooled_by(registry.factories()[0]);
  release_all_or_nothing(registry, first, pooled_by(registry.factories()[1]));
}

TEST_CASE("no thread finds memory from a registry's acquire that fails") {
  struct slow_refusal {
    std::atomic<bool> is_asked = false;
    std::atomic<bool> is_tried = false;

    void* allocate(std::size_t /*bytes*/, std::size_t /*alignment*/) noexcept {
      is_asked = true;
      for (int turn = 0; turn < 50 && !is_tried; ++turn) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      return nullptr;
    }
    void deallocate(void* /*memory*/, std::size_t /*bytes*/, std::size_t /*alignment*/) noexcept {}
  } refusal;
  const factory_registry registry = two_factories({.allocator = refusal});
  const any_tensor first = pooled_by(registry.factories()[0]);
  pooled_by(registry.factories()[1]);

  std::optional<decltype(map(first, access::read))> mapped;
  result<void> acquired;
  together(2, [&](int k) {
    if (k == 0) {
      acquired = registry.acquire();
      return;
    }
    while (!refusal.is_asked) std::this_thread::yield();
    mapped.emplace(map(first, access::read));
    refusal.is_tried = true;
  });
  CHECK(fails(acquired, errc::out_of_memory));
  CHECK(fails(*mapped, errc::unbound));
  CHECK(!first.has_memory());
}

TEST_CASE("an arena's callback may reach the tensors of a registry that is being released") {
  const factory_registry registry = two_factories();
  const std::array tensors{pooled_by(registry.factories()[0]), pooled_by(registry.factories()[1])};
  alignas(64) std::array<std::uint8_t, 64> memory{};
  int unbound = 0;
  const auto look = [&] {
    for (const any_tensor& one : tensors) unbound += fails(map(one, access::read), errc::unbound) ? 1 : 0;
  };
  registry.factories()[0].group()->acquire(import_memory(memory, row{64}, {.on_release = look}).value()).value();
  registry.factories()[1].group()->acquire().value();
  CHECK(succeeds(registry.release()));
  CHECK(unbound == 2);
}

TEST_CASE("threads share a plan, and each has a group") {
  const auto declare = [](memory_group<>& group) {
    const auto add = [&](std::int64_t step) { return group.add<std::int32_t>(row{64}, lifetime{step, step + 2}); };
    return std::array{add(0).value(), add(1).value(), add(2).value()};
  };
  memory_group prototype;
  declare(prototype);
  const arena_plan plan = prototype.plan().value();
  findings found;
  together(4, [&](int k) {
    memory_group mine;
    const auto [a, b, c] = declare(mine);
    found.passed(mine.use_plan(plan));
    for (int value = k; value < 200 && found.passed(mine.acquire()); value += 4) {
      found.passed(fill(a, value));
      found.passed(copy(a, b));
      found.passed(copy(b, c));
      found.expect(holds_only(map(c, access::read).value(), value), "a group has another's values");
      found.passed(mine.release());
    }
  });
}

TEST_CASE("tensors that outlive their group are dropped on other threads") {
  for (int round = 0; round < 50; ++round) {
    std::optional<memory_group<>> group(std::in_place);
    std::array<row_on<pooled>, 3> tensors;
    for (auto& one : tensors) one = group->add<std::int32_t>(row{16}, lifetime{0, 1}).value();
    REQUIRE(succeeds(group->acquire()));
    findings found;
    together(4, [&](int k) {
      if (k == 3) {
        group.reset();
      } else {
        found.passed(fill(std::exchange(tensors[static_cast<std::size_t>(k)], {}), k));
      }
    });
  }
}

TEST_CASE("threads share a registry's factories, and each takes a group of its own") {
  const factory_registry registry = two_factories();
  findings found;
  together(4, [&](int k) {
    for (int value = k; value < 200; value += 4) {
      const factory shared = registry.find(value % 3 == 0 ? "first" : "second").value();
      factory_registry mine;
      found.passed(mine.add(shared.with_new_group()));
      const std::array tensors{shared.allocate(one_number).value(), pooled_by(mine.factories()[0])};
      found.passed(mine.acquire());
      for (const any_tensor& one : tensors) {
        const auto typed = one.as<row_on<sub_view>>().value();
        found.passed(fill(typed, value));
        found.expect(holds_only(map(typed, access::read).value(), value), "a tensor has another's values");
      }
      found.passed(mine.release());
    }
  });
}

}  // namespace
}  // namespace haft::test::threads::groups
