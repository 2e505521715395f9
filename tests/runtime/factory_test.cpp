// Groups, factories and the registry.
#include "runtime/support.hpp"

#include <numeric>

namespace runtime_factory_test {
namespace {

using namespace haft;
using namespace haft::test;

TEST_CASE("tensors of a group share memory when their lifetimes allow") {
  const any_group group = memory_group<host>();
  const any_tensor first = group.add(f32_info({256}), lifetime{0, 2}).value();
  const any_tensor second = group.add(tensor_info::make(dtype::u8, {1024}).value(), lifetime{1, 3}).value();
  const any_tensor third = group.add(f32_info({16, 16})).value();
  REQUIRE(succeeds(group.used_during(third, {2, 4})));
  CHECK(group.index_of(index(third, 0, 1).value()).value() == 2);

  SECTION("by themselves") {
    CHECK(group.plan()->arena_bytes == 2048);
    CHECK(fails(map(first, access::read), errc::unbound, {"acquire()"}));
    REQUIRE(succeeds(group.acquire()));
    holding(first, ramp<float>(256));
    CHECK(read(third) == ramp<float>(256));
    REQUIRE(succeeds(group.release()));
    CHECK_FALSE(second.has_memory());
  }
  SECTION("not where a view is used later") {
    REQUIRE(succeeds(group.used_at(slice(first, {0}, {1}).value(), 3)));
    CHECK(group.plan()->arena_bytes == 3072);
  }
  SECTION("not where one is pinned") {
    REQUIRE(succeeds(group.pin(first)));
    CHECK(group.plan()->arena_bytes == 3072);
  }
  SECTION("by the caller's plan") {
    REQUIRE(succeeds(group.use_plan({.arena_bytes = 2048, .alignment = 64, .offsets = {1024, 0, 1024}})));
    REQUIRE(succeeds(group.acquire()));
    CHECK(succeeds(group.can_release()));
    const auto [low, high] = std::pair{map(second, access::read).value(), map(third, access::read).value()};
    CHECK(high.data() == static_cast<const std::byte*>(low.data()) + 1024);
    CHECK(fails(group.can_release(), errc::busy));
  }
  SECTION("in the caller's arena") {
    CHECK(fails(group.acquire(flip(ramp_of({512}), 0).value()), errc::invalid_argument, {"dense", "[-1]"}));
    CHECK(fails(group.acquire(ramp_of({511})), errc::too_small, {"2048", "2044"}));
    const floats constant(512);
    CHECK(fails(group.acquire(borrow(constant, f32_info({512})).value()), errc::read_only));
    CHECK(fails(group.acquire(any_tensor()), errc::unbound));
    const any_tensor arena = ramp_of({2, 256});
    REQUIRE(succeeds(group.acquire(arena)));
    CHECK(read(first).front() * 4 == static_cast<float>(group.plan()->offsets[0]));
    CHECK(fails(arena.free(), errc::busy));
  }
}

TEST_CASE("a lifetime cannot be ended twice, or by a stranger") {
  memory_group<host> typed;
  const any_tensor earlier = typed.add<float>(dense<4>{}).value();
  const any_group group = std::move(typed);
  REQUIRE(succeeds(group.start(earlier)));
  CHECK(fails(group.end(view(earlier)), errc::invalid_argument, {"used_now"}));
  REQUIRE(succeeds(group.end(earlier)));
  CHECK(fails(group.end(earlier), errc::invalid_state, {"ended already"}));

  calls log;
  floats memory(4);
  for (const any_tensor& stranger : {ramp_of({4}), allocate<plain_device<0>>(&log, f32_info({4})).value(),
                                     borrow(memory, f32_info({4})).value(), any_tensor()}) {
    CHECK(fails(group.pin(stranger), errc::invalid_argument, {"not of this memory group"}));
  }
}

TEST_CASE("a typed root starts and ends in the group that has taken over its own") {
  memory_group<host> typed;
  const auto first = typed.add<float>(dense<256>{}).value();
  const auto second = typed.add<float>(dense<256>{}).value();
  const any_group group = std::move(typed);
  REQUIRE(succeeds(group.start(first)));
  CHECK(fails(group.end(view(first)), errc::invalid_argument, {"used_now"}));
  REQUIRE(succeeds(group.end(first)));
  REQUIRE(succeeds(group.start(second)));
  CHECK(group.plan()->arena_bytes == 1024);
}

TEST_CASE("a factory says what its device can do") {
  calls log;
  const factory cpu = make_factory("cpu").value();
  CHECK(cpu.id() == "cpu");
  CHECK(cpu.device_name() == "host");
  CHECK(cpu.import_sources() == memory_source::host);
  CHECK(cpu.export_sources() == memory_source::host);
  CHECK_FALSE(cpu.needs_padding());

  const factory sealed = make_factory<sealed_device>(&log, "sealed", {.sub_tensors = false}).value();
  CHECK_FALSE(sealed.capabilities().maps);
  CHECK(sealed.export_sources() == memory_source::none);
  CHECK(fails(sealed.unbound(f32_info({1})), errc::unsupported, {"imports nothing"}));
  CHECK(fails(sealed.sub_tensor(sealed.allocate(f32_info({2})).value(), {0}, {1}), errc::unsupported));

  CHECK(fails(make_factory(""), errc::invalid_argument));
  CHECK(fails(make_factory("cpu", {.alignment = 48}), errc::invalid_argument, {"48"}));
  CHECK(fails(make_factory("cpu", {.padding = {.left = -1}}), errc::invalid_argument, {"-1"}));
}

struct importing_device : plain_device<0> {
  static constexpr device_capabilities capabilities{.imports = true, .maps = true};
};

TEST_CASE("a factory whose device cannot allocate has no group, and a registry passes over it") {
  calls log;
  const factory importer = make_factory<importing_device>(&log, "importer").value();
  CHECK(fails(importer.pooled(f32_info({1})), errc::unsupported, {"no memory group"}));
  CHECK(fails(importer.allocate(f32_info({1})), errc::unsupported, {"cannot allocate"}));
  factory_registry registry;
  registry.add(importer).value();
  CHECK(succeeds(registry.acquire()));
  CHECK(succeeds(registry.release()));
}

TEST_CASE("a factory aligns and pads its tensors, pooled or not") {
  const factory cpu = make_factory("cpu", {.alignment = 512, .tail_slack = 16, .padding = {1, 1, 2, 0}}).value();
  CHECK((cpu.alignment() == 512 && cpu.tail_slack() == 16 && cpu.padding() == border{1, 1, 2, 0}));
  const any_tensor member = cpu.pooled(f32_info({2, 2, 3}), lifetime{0, 1}).value();
  REQUIRE(succeeds(cpu.group()->acquire()));
  for (const any_tensor& made : {cpu.allocate(f32_info({2, 2, 3})).value(), member}) {
    CHECK(listed(made.strides()) == integers{20, 5, 1});
    CHECK(made.memory_info()->tail_slack == 16);
    const auto mapped = map(made, access::read).value();
    CHECK(reinterpret_cast<std::uintptr_t>(mapped.data()) % 512 == 7 * sizeof(float));
    holding(made, ramp<float>(12));
    CHECK(read(cpu.sub_tensor(made, {1, 0, 1}, {1, 2, 1}).value()) == floats{7, 10});
  }
  CHECK(cpu.allocate(f32_info({3}))->info().allocation_bytes().value() == 20);
  CHECK(cpu.allocate(f32_info({}))->info().allocation_bytes().value() == 4);
  const auto paged = make_factory("paged", {.granularity = 4096})->allocate(f32_info({1025}));
  CHECK((paged->memory_info()->capacity == 8192 && paged->memory_info()->alignment >= 4096));
  any_tensor longer = cpu.allocate(f32_info({2, 3})).value();
  const border margin = detail::border_of(longer.info());
  REQUIRE(succeeds(grow(longer, 1, 40)));
  CHECK((detail::border_of(longer.info()) == margin && longer.memory_info()->tail_slack == cpu.tail_slack()));
  CHECK_FALSE(cpu.unallocated(f32_info({3}))->has_memory());
  CHECK(fails(cpu.allocate(f32_info({dynamic})), errc::invalid_state));

  CHECK(fails(cpu.pooled(f32_info({1})), errc::invalid_state, {"acquired already"}));
  CHECK(succeeds(cpu.with_new_group().pooled(f32_info({1}))));
}

TEST_CASE("a factory's granularity holds for the memory that a tensor gets after a resize") {
  any_tensor paged = make_factory("paged", {.granularity = 4096, .tail_slack = 16})->allocate(f32_info({1})).value();
  REQUIRE(succeeds(paged.free()));
  REQUIRE(succeeds(paged.resize(f32_info({1025}))));
  REQUIRE(succeeds(paged.allocate()));
  CHECK(paged.memory_info()->capacity == 8192 - 16);
  CHECK(paged.memory_info()->alignment >= 4096);
}

TEST_CASE("a factory's imports need its alignment, padding and slack") {
  alignas(64) std::array<float, 64> memory{};
  std::iota(memory.begin(), memory.end(), 0.F);
  const std::span<float> all(memory);
  const auto unbound_of = [](const factory_options& options) {
    return make_factory("cpu", options)->unbound(f32_info({2, 2})).value();
  };

  const any_tensor aligned = unbound_of({.alignment = 64});
  CHECK(fails(aligned.bind(all.subspan(1)), errc::misaligned, {"64"}));
  CHECK(fails(aligned.can_bind(all.subspan(1)), errc::misaligned, {"64"}));
  CHECK(succeeds(aligned.bind(all.subspan(16))));

  const any_tensor slack = unbound_of({.tail_slack = 16});
  CHECK(fails(slack.bind(all.first(7)), errc::too_small, {"32", "28"}));
  REQUIRE(succeeds(slack.bind(all.first(8))));
  CHECK(slack.memory_info()->tail_slack == 16);

  const any_tensor padded = unbound_of({.alignment = 64, .padding = {1, 1, 1, 1}});
  CHECK(fails(padded.bind(all.first(15)), errc::too_small, {"64", "60"}));
  CHECK(fails(padded.bind(all, {.origin = 0}), errc::too_small));
  CHECK(fails(padded.bind(all.subspan(11)), errc::misaligned));
  CHECK(fails(padded.bind(all, {.alignment = 16}), errc::misaligned, {"16 bytes, got 4"}));
  REQUIRE(succeeds(padded.bind(all.first(16))));
  CHECK(read(padded) == floats{5, 6, 9, 10});
  REQUIRE(succeeds(padded.bind(all, {.origin = 21})));
  CHECK(read(padded) == floats{21, 22, 25, 26});
}

TEST_CASE("a typed cast keeps the factory's needs, even in a layout that has no padding") {
  alignas(64) std::array<float, 64> memory{};
  const std::span<float> all(memory);
  const factory cpu = make_factory("cpu", {.alignment = 64, .tail_slack = 4, .padding = {1, 1, 1, 1}}).value();

  any_tensor input = cpu.unbound(f32_info({2, 2})).value();
  auto typed = input.as<tensor<float, strided_nd<2>, imported>>().value();
  CHECK(fails(typed.bind(all), errc::too_small, {"20 bytes before"}));
  CHECK(fails(typed.can_bind(all), errc::too_small));
  CHECK(fails(typed.bind(all.first(16), {.origin = 5}), errc::too_small, {"68", "64"}));
  CHECK(fails(typed.bind(all, {.origin = 6}), errc::misaligned, {"factory", "64"}));
  REQUIRE(succeeds(typed.bind(all.first(17), {.origin = 5})));
  CHECK(input.memory_info()->tail_slack == 4);

  CHECK(fails(input.resize(cpu.arranged(f32_info({2, 3})).value()), errc::too_small, {"84", "68"}));
  REQUIRE(succeeds(input.resize(cpu.arranged(f32_info({1, 1})).value())));
  typed = input.as<tensor<float, strided_nd<2>, imported>>().value();
  CHECK(fails(typed.bind(all.first(9), {.origin = 4}), errc::too_small, {"40", "36"}));
  CHECK(succeeds(typed.bind(all.first(10), {.origin = 4})));

  const any_tensor own = cpu.unallocated(f32_info({2, 2})).value();
  auto typed_own = own.as<tensor<float, strided_nd<2>>>().value();
  REQUIRE(succeeds(typed_own.allocate()));
  const auto mapped = map(own, access::read).value();
  CHECK(reinterpret_cast<std::uintptr_t>(mapped.data()) % 64 == 5 * sizeof(float));
}

TEST_CASE("a sub-tensor's parent is of the factory's own context") {
  calls one;
  calls other;
  const factory first = make_factory<plain_device<0>>(&one, "first").value();
  const factory second = make_factory<plain_device<0>>(&other, "second").value();
  CHECK(succeeds(first.sub_tensor(first.allocate(f32_info({2})).value(), {0}, {1})));
  CHECK(
      fails(first.sub_tensor(second.allocate(f32_info({2})).value(), {0}, {1}), errc::invalid_argument, {"\"first\""}));
  CHECK(fails(first.sub_tensor(ramp_of({2}), {0}, {1}), errc::invalid_argument));
}

TEST_CASE("a registry refuses duplicate, reserved and unknown ids") {
  const auto named = [](const char* id) { return make_factory(id).value(); };
  factory_registry registry;
  REQUIRE(succeeds(registry.add(named("a"))));
  CHECK(fails(registry.add(std::vector{named("b"), named("a")}), errc::invalid_argument, {"\"a\" already"}));
  CHECK(fails(registry.add(named("default")), errc::invalid_argument, {"reserved"}));
  CHECK(fails(registry.add(named("deferred")), errc::invalid_argument, {"reserved"}));
  CHECK(fails(registry.add(named("haft/cpu")), errc::invalid_argument, {"reserved"}));
  CHECK(registry.find("a")->id() == "a");
  CHECK(fails(registry.find("b"), errc::invalid_argument, {"no factory \"b\"", "has \"a\""}));
}

TEST_CASE("a registry acquires and releases all its memory or none") {
  struct rationed {
    bool empty = true;
    any_tensor asked_about;  // an allocator may reach the tensors, which have no memory yet
    void* allocate(std::size_t bytes, std::size_t alignment) const noexcept {
      return asked_about.has_memory() || empty ? nullptr : allocator().allocate(bytes, alignment);
    }
    static void deallocate(void* memory, std::size_t bytes, std::size_t alignment) {
      allocator().deallocate(memory, bytes, alignment);
    }
  } resource;
  factory_registry registry;
  registry.add(make_factory("a").value()).value();
  registry.add(make_factory("b", {.allocator = resource}).value()).value();
  const any_tensor first = registry.find("a")->pooled(f32_info({4}), lifetime{0, 1}).value();
  const any_tensor second = registry.find("b")->pooled(f32_info({4}), lifetime{0, 1}).value();

  resource.asked_about = first;
  CHECK(fails(registry.acquire(), errc::out_of_memory, {"factory \"b\""}));
  CHECK_FALSE(first.has_memory());
  CHECK(succeeds(registry.find("a")->pooled(f32_info({4}), lifetime{0, 1})));  // it was left unplanned
  resource.empty = false;
  REQUIRE(succeeds(registry.acquire()));
  {
    const auto open = map(second, access::read).value();
    CHECK(fails(registry.release(), errc::busy, {"factory \"b\""}));
    CHECK(first.has_memory());
  }
  REQUIRE(succeeds(registry.release()));
  CHECK_FALSE((first.has_memory() || second.has_memory()));
}

}  // namespace
}  // namespace runtime_factory_test
