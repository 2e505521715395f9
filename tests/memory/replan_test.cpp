// Tensors of a group that lie inside each other, and groups that plan again.
#include "support/test.hpp"
#include "support/values.hpp"

#include <haft/haft.hpp>
#include <haft/runtime/runtime.hpp>

#include <cstdint>
#include <vector>

namespace replan_test {
namespace {

using namespace haft;
using test::fails;
using test::succeeds;
using length = dense_nd<1>;

const std::byte* place_of(const any_tensor& of) {
  return static_cast<const std::byte*>(test::address_in(map(of, access::read).value()));
}

tensor_info floats_of(const axis_list& lengths) { return tensor_info::make(dtype::f32, lengths).value(); }

}  // namespace

TEST_CASE("a part that cannot lie where it is put is refused at once") {
  memory_group group;
  auto whole = group.add<float>(length{64}, lifetime{0, 1}).value();
  auto half = group.add<float>(length{32}, lifetime{0, 1}).value();
  auto twin = group.add<float>(length{64}, lifetime{0, 1}).value();
  auto slack = group.add<float>(length{16}, lifetime{0, 1}, {.tail_slack = 16}).value();
  memory_group other;
  auto stranger = other.add<float>(length{1}).value();

  CHECK(fails(group.put_inside(half, whole, 192), errc::out_of_range, {"tensor 1", "offset 192", "has 256"}));
  CHECK(fails(group.put_inside(half, whole, 100), errc::misaligned, {"tensor 1", "alignment 64", "100"}));
  CHECK(fails(group.put_inside(slack, whole), errc::out_of_range, {"tensor 3", "tail slack"}));
  CHECK(fails(group.put_inside(whole, whole), errc::invalid_argument, {"cycle"}));
  CHECK(fails(group.put_inside(stranger, whole), errc::invalid_argument, {"not of this"}));
  CHECK(fails(group.put_inside(half, stranger), errc::invalid_argument, {"not of this"}));
  CHECK(group.plan()->arena_bytes == 720);

  REQUIRE(succeeds(group.put_inside(twin, whole)));
  CHECK(fails(group.put_inside(whole, twin), errc::invalid_argument, {"tensor 0", "cycle"}));
  REQUIRE(succeeds(group.put_inside(half, twin)));
  REQUIRE(succeeds(group.put_inside(half, twin, 128)));
  CHECK(group.requests().value()[1].inside == inside{2, 128});
  CHECK(group.plan()->arena_bytes == 336);

  REQUIRE(succeeds(group.resize(twin, length{40})));
  CHECK(fails(group.acquire(), errc::out_of_range, {"tensor 1", "tensor 2", "has 160"}));
}

TEST_CASE("an offset further out that breaks a part's alignment is found by the plan") {
  memory_group group;
  auto whole = group.add<float>(length{64}, lifetime{0, 1}).value();
  auto half = group.add<float>(length{32}, lifetime{0, 1}).value();
  auto strict = group.add<float>(length{8}, lifetime{0, 1}, {.alignment = 128}).value();
  group.put_inside(strict, half).value();
  group.put_inside(half, whole, 64).value();
  CHECK(fails(group.acquire(), errc::misaligned, {"2 needs alignment 128", "64 bytes"}));
}

TEST_CASE("an operator in place may have the tail slack of its input") {
  memory_group group;
  auto in = group.add<float>(length{10}, lifetime{0, 2}, {.tail_slack = 24}).value();
  auto out = group.add<std::int32_t>(length{10}, lifetime{1, 3}, {.tail_slack = 24}).value();
  REQUIRE(succeeds(group.put_inside(out, in)));
  CHECK(group.plan()->arena_bytes == 64);
}

TEST_CASE("4-bit tensors take half a byte an element, as parts and when they are resized") {
  memory_group group({.alignment = 1});
  auto wide = group.add<std::uint8_t>(length{4}, lifetime{0, 2}).value();
  auto narrow = group.add<i4>(length{7}, lifetime{1, 3}).value();
  REQUIRE(succeeds(group.put_inside(narrow, wide)));
  CHECK(group.plan()->arena_bytes == 4);
  group.resize(narrow, length{9}).value();
  CHECK(fails(group.plan(), errc::out_of_range, {"tensor 1 of 5 bytes"}));
}

TEST_CASE("a group keeps its arena when asked to, and reuses it while it is large enough") {
  counting_allocator tracked;
  memory_group group({.allocator = tracked});
  auto tokens = group.add<float>(length{256}, lifetime{0, 1}).value();
  const auto head = slice<0>(tokens, 0, 4).value();
  const auto run = [&](std::int64_t count) {
    group.resize(tokens, length{count}).value();
    group.acquire().value();
    test::write_ramp(tokens, 0);
    CHECK(test::values_of(head) == test::ramp<float>(4));
    group.release({.keep_arena = true}).value();
    CHECK_FALSE(tokens.has_memory());
  };
  run(256);
  run(16);
  CHECK(tracked.live_bytes() == 1024);
  run(512);
  CHECK(tracked.peak_bytes() == 2048);  // the old arena went first

  const auto aligned = group.add<float>(length{1}, lifetime{5, 6}, {.alignment = 4096}).value();
  run(16);
  CHECK(tracked.live_bytes() == 64);  // the kept one was not aligned enough
  group.release().value();
  CHECK(tracked.live_bytes() == 0);
}

TEST_CASE("a kept arena outlasts a plan in which every tensor is empty") {
  counting_allocator tracked;
  memory_group group({.allocator = tracked});
  auto tokens = group.add<float>(length{256}, lifetime{0, 1}).value();
  for (const std::int64_t count : {256, 0, 40}) {
    group.resize(tokens, length{count}).value();
    group.acquire().value();
    group.release({.keep_arena = true}).value();
    CHECK(tracked.live_bytes() == 1024);
  }
  group.release().value();
  CHECK(tracked.live_bytes() == 0);
}

TEST_CASE("a kept arena that a queued copy still shares is not reused") {
  counting_allocator tracked;
  memory_group group({.allocator = tracked});
  const auto only = group.add<float>(length{16}, lifetime{0, 1}).value();
  group.acquire().value();
  const auto queued = detail::handles::holder(only).block->share_memory(nullptr);
  group.release({.keep_arena = true}).value();
  group.acquire().value();
  CHECK(tracked.live_bytes() == 128);
}

TEST_CASE("a new shape drops the plan, and the next one keeps to the same capacity") {
  memory_group group;
  auto a = group.add<float>(length{256}, lifetime{0, 2}).value();
  auto b = group.add<float>(length{16}, lifetime{1, 3}, {.capacity = 1024}).value();
  CHECK(group.plan({.capacity = 3000})->arena_bytes == 2048);
  CHECK(fails(a.resize(length{257}), errc::too_small, {"1028", "1024", "group's resize()"}));
  CHECK(fails(group.resize(a, length{-1}), errc::invalid_argument));
  CHECK(fails(group.resize(a, length{PTRDIFF_MAX / 4}), errc::overflow));
  CHECK(a.size() == 256);

  group.resize(a, length{16}).value();
  group.resize(b, length{8}).value();
  CHECK(group.plan()->arena_bytes == 1088);
  CHECK(fails(a.resize(length{17}), errc::too_small));
  CHECK(succeeds(b.resize(length{256})));

  group.resize(a, length{512}).value();
  CHECK(fails(group.acquire(), errc::does_not_fit, {"3000", "3072"}));
  CHECK(group.plan({})->arena_bytes == 3072);
  CHECK(fails(group.plan({.capacity = 3071}), errc::does_not_fit));
  CHECK(succeeds(group.acquire()));
}

TEST_CASE("an any_group nests and resizes its own tensors and typed ones") {
  memory_group typed;
  auto input = typed.add<float>(padded_nd<1>{{16}, {0}, {0}}, lifetime{0, 2}).value();
  const any_group group(std::move(typed));
  any_tensor both = group.add(floats_of({2, 16}), lifetime{1, 3}).value();
  any_tensor part = view(both);
  REQUIRE(succeeds(group.put_inside(input, both, 64)));
  CHECK(fails(group.put_inside(input, part), errc::invalid_argument, {"give the root"}));
  CHECK(fails(group.resize(part, floats_of({1})), errc::invalid_argument, {"add() gave"}));
  CHECK(fails(group.resize(both, tensor_info::make(dtype::u8, {1}).value()), errc::invalid_argument, {"u8"}));
  CHECK(fails(group.resize(both, floats_of({dynamic})), errc::invalid_state));
  CHECK(group.plan()->arena_bytes == 128);

  REQUIRE(succeeds(group.resize(both, floats_of({3, 64}).with_padding({1, 0}, {0, 0}).value())));
  REQUIRE(succeeds(group.resize(input, {{60}, {4}, {0}})));
  REQUIRE(succeeds(group.put_inside(input, both, 512)));
  CHECK(group.plan()->arena_bytes == 1024);
  REQUIRE(succeeds(group.acquire()));
  CHECK(place_of(input) - place_of(both) == 512 + 16 - 256);
  CHECK(fails(group.put_inside(input, both), errc::invalid_state, {"release()"}));
  const std::byte* const before = place_of(both);
  group.release({.keep_arena = true}).value();
  const auto meanwhile = allocate<std::uint8_t>(length{1024}).value();
  group.acquire().value();
  CHECK(place_of(both) == before);
}

}  // namespace replan_test
