// Growth on the host. The conformance suite has it on every device.
#include "support/test.hpp"
#include "support/values.hpp"

#include <haft/haft.hpp>
#include <haft/runtime/runtime.hpp>

#include <algorithm>
#include <cstdint>
#include <random>
#include <vector>

namespace grow_test {
namespace {

using namespace haft;
using test::fails;
using test::succeeds;
using test::values_of;
using box = tensor<float, strided_nd<3>, sub_view>;

struct counting_resource {
  int made = 0;
  int most = 1000;

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    if (made == most) return nullptr;
    ++made;
    return allocator{}.allocate(bytes, alignment);
  }
  static void deallocate(void* memory, std::size_t bytes, std::size_t alignment) noexcept {
    allocator{}.deallocate(memory, bytes, alignment);
  }
};

const void* start_of(const box& of) { return test::address_in(map(of, access::read).value()); }

/// Gives each element a value that tells its index, or checks that those within `old` have it and gives it to the rest.
bool holds_indices(const box& of, const std::array<std::int64_t, 3>& old) {
  const auto mapped = map(of, access::read_write).value();
  bool holds = true;
  detail::suite::for_each_index(of.extents(), [&](const auto& at) {
    const auto value = static_cast<float>((10'000 * at[0]) + (100 * at[1]) + at[2]);
    if (at[0] < old[0] && at[1] < old[1] && at[2] < old[2]) holds = holds && mapped(at[0], at[1], at[2]) == value;
    mapped(at[0], at[1], at[2]) = value;
  });
  return holds;
}

tensor_info floats_of(const axis_list& lengths) { return tensor_info::make(dtype::f32, lengths).value(); }

}  // namespace

TEST_CASE("a dense cache keeps its values when it grows, within its capacity and beyond it") {
  for (const std::size_t capacity : {0U, 80U}) {
    auto cache = allocate<float>(dense<2, dynamic, 2>{3}, {.capacity = capacity}).value();
    std::vector<float> tokens{0, 1, 10, 11, 20, 21, 100, 101, 110, 111, 120, 121};
    copy(borrow(tokens, dense<2, 3, 2>{}).value(), cache).value();
    const void* const before = start_of(cache);
    REQUIRE(succeeds(grow<1>(cache, 5)));
    CHECK(cache.extents() == std::array<std::int64_t, 3>{2, 5, 2});
    CHECK(values_of(slice<1>(cache, 0, 3).value()) == tokens);
    CHECK((start_of(cache) == before) == (capacity != 0));
  }
}

TEST_CASE("appending one token at a time allocates and moves a logarithmic number of times") {
  for (const std::size_t axis : {0U, 1U, 2U}) {
    CAPTURE(axis);
    counting_resource counted;
    std::array<std::int64_t, 3> lengths{3, 3, 3};
    lengths[axis] = 0;
    any_tensor cache = allocate(floats_of(lengths), {.allocator = counted}).value();
    int moves = 0;
    for (std::int64_t tokens = 1; tokens <= 1024; ++tokens) {
      const auto before = cache.root();
      grow(cache, axis, tokens).value();
      moves += cache.root() == before ? 0 : 1;
    }
    CHECK(counted.made == 11);
    CHECK(moves <= (axis == 0 ? 0 : 10));
    CHECK(cache.memory_info()->capacity == sizeof(float) * 9 * 1024);
  }
}

TEST_CASE("within reserved room nothing moves, so views and mappings stay good") {
  auto cache = allocate<float>(strided_nd<3>(dense_nd<3>{2, 0, 4})).value();
  REQUIRE(succeeds(reserve(cache, {3, 50, 4})));
  CHECK(cache.memory_info()->capacity == sizeof(float) * 3 * 50 * 4);
  grow<1>(cache, 2).value();
  holds_indices(cache, {});
  const box early = cache;
  {
    const auto open = map(cache, access::read).value();
    REQUIRE(succeeds(grow<1>(cache, 50)));
    REQUIRE(succeeds(grow<0>(cache, 3)));
    REQUIRE(succeeds(reserve(cache, {1, 1, 1})));
    CHECK(start_of(cache) == open.data());
    CHECK(fails(grow<1>(cache, 51), errc::busy));
    CHECK(fails(grow<0>(cache, 4), errc::busy));
  }
  CHECK(cache.extents() == std::array<std::int64_t, 3>{3, 50, 4});
  REQUIRE(succeeds(grow<0>(cache, 4)));  // new memory with the same strides
  CHECK(holds_indices(early, {2, 2, 4}));
  REQUIRE(succeeds(grow<1>(cache, 51)));
  CHECK(fails(map(early, access::read), errc::unbound, {"grown", "again"}));
  CHECK(holds_indices(cache, {2, 2, 4}));
}

TEST_CASE("any layout keeps its values through growth along any axes") {
  for (unsigned seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto below = [&](unsigned count) { return static_cast<std::int64_t>(random() % count); };
    std::array<std::int64_t, 3> lengths{below(4), below(4), below(4)};
    tensor_info info = floats_of(lengths);
    if (seed % 3 == 1) info = info.with_padding({below(2), below(3), 1}, {below(2), 0, below(3)}).value();
    if (seed % 3 == 2) {
      std::array<std::int64_t, 3> steps{};
      std::int64_t step = 1 + below(2);
      for (std::size_t i = 0, axis = random() % 3; i < 3; ++i, axis = (axis + 1 + (seed % 2)) % 3) {
        steps[axis] = below(6) == 0 ? -step : step;
        step = (step * std::max<std::int64_t>(lengths[axis], 1)) + below(3);
      }
      info = info.with_strides(steps).value();
    }
    const allocate_options options{.alignment = 128, .tail_slack = 8, .capacity = random() % 2 * (random() % 2000)};
    any_tensor root = allocate(info.with_order("BTD").value(), options).value();
    holds_indices(root.as<box>().value(), {});
    for (int round = 0; round < 8; ++round) {
      const std::array<std::int64_t, 3> old = lengths;
      const std::size_t axis = random() % 3;
      if (below(4) == 0) REQUIRE(succeeds(reserve(root, {below(9), below(9), below(9)})));
      lengths[axis] += below(4);
      REQUIRE(succeeds(grow(root, axis, lengths[axis])));
      REQUIRE(std::ranges::equal(root.extents(), lengths));
      REQUIRE(geometry{root.extents(), root.strides()}.nests());
      REQUIRE(holds_indices(root.as<box>().value(), old));
    }
    CHECK(root.info().order() == "BTD");
    CHECK(std::ranges::equal(root.info().padding_before(), info.padding_before()));
    if (root.empty()) continue;
    CHECK(root.memory_info()->tail_slack == 8);
    CHECK(root.memory_info()->capacity >= root.info().allocation_bytes().value());
  }
}

TEST_CASE("growth keeps the order of the axes, a row pitch and padding") {
  auto transposed = allocate<float>(strided_nd<3>{{2, 3, 4}, {1, 8, 2}}).value();
  grow<2>(transposed, 5).value();
  CHECK(transposed.strides() == std::array<std::int64_t, 3>{1, 16, 2});

  using pitched = strided<extents<2, dynamic, 3>, strides<dynamic, 16, 1>>;
  auto rows = allocate<float>(pitched{{0}, {0}}).value();
  grow<1>(rows, 4).value();
  CHECK(rows.strides() == std::array<std::int64_t, 3>{64, 16, 1});

  auto framed = allocate<float>(padded_nd<3>{{1, 2, 2}, {0, 1, 1}, {0, 1, 1}}).value();
  holds_indices(framed, {});
  grow<2>(framed, 3).value();
  CHECK(framed.strides() == std::array<std::int64_t, 3>{20, 5, 1});
  CHECK(holds_indices(framed, {1, 2, 2}));
}

TEST_CASE("4-bit elements keep their values through growth, with odd extents on every axis") {
  const std::vector<std::int8_t> values{-7, -6, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 7};
  const any_tensor bytes = borrow(values, dense<3, 5>{}).value();
  any_tensor root = allocate(tensor_info::make(dtype::i4, {3, 5}).value()).value();
  copy(bytes, root).value();
  for (const std::size_t axis : {0U, 1U, 1U, 0U, 1U}) {
    REQUIRE(succeeds(grow(root, axis, root.extent(axis) + 6)));
    std::vector<std::int8_t> found(values.size());
    copy(slice(root, {0, 0}, {3, 5}).value(), borrow(found, dense<3, 5>{}).value()).value();
    CHECK(found == values);
    if (axis == 1) CHECK(succeeds(index(root, 0, 1)));  // no row starts in the middle of a byte
  }
  auto typed = allocate<u4>(strided_nd<2>(dense_nd<2>{3, 0})).value();
  REQUIRE(succeeds(reserve(typed, {3, 5})));
  CHECK(typed.memory_info()->capacity == 9);
}

TEST_CASE("growth that fails changes nothing") {
  counting_resource counted{.most = 1};
  using fixed_rows = strided<extents<dynamic, dynamic, 2>, strides<8, 2, 1>>;
  auto cache = allocate<float>(fixed_rows{{2, 3}, {}}, {.allocator = counted}).value();
  holds_indices(cache, {});
  const box early = cache;
  CHECK(fails(grow<1>(cache, 2), errc::invalid_argument, {"axis 1", "[2, 3, 2]", "resize"}));
  CHECK(fails(grow<1>(cache, 5), errc::too_small, {"[8, 2, 1]", "dynamic"}));
  CHECK(fails(grow<0>(cache, INT64_MAX), errc::overflow));
  CHECK(fails(grow<0>(cache, 3), errc::out_of_memory));
  CHECK(fails(reserve(cache, {-1, 3, 2}), errc::invalid_argument, {"negative"}));
  CHECK(cache.extents() == early.extents());
  CHECK(holds_indices(early, {2, 3, 2}));
  counted.most = 2;
  CHECK(succeeds(grow<1>(cache, 4)));
  cache.free().value();
  CHECK(fails(grow<0>(cache, 3), errc::unbound, {"allocate()"}));
}

TEST_CASE("an any_tensor grows only if it is an owned root that can be written") {
  const tensor_info bytes = tensor_info::make(dtype::i8, {2, 3}).value();
  any_tensor root = allocate(bytes.with_quantization({.axis = 0, .scales = {0.5F, 2}}).value()).value();
  fill(root, 4.F).value();
  any_tensor part = view(root);
  any_tensor none;
  CHECK(fails(grow(part, 1, 4), errc::unsupported, {"owned root"}));
  CHECK(fails(grow(none, 0, 4), errc::unbound));
  CHECK(fails(grow(root, 2, 4), errc::invalid_argument, {"axis 2"}));
  CHECK(fails(reserve(root, {4}), errc::invalid_argument, {"2 axes"}));
  CHECK_FALSE(grow(root, 0, 3));  // it has two scales
  REQUIRE(succeeds(grow(root, 1, 4)));
  CHECK(root.info().quantization() != nullptr);
  const auto kept = slice(root, 1, 0, 3).value().as<tensor<std::int8_t, strided_nd<2>, sub_view>>().value();
  CHECK(values_of(kept) == std::vector<std::int8_t>{8, 8, 8, 2, 2, 2});
}

TEST_CASE("a copy of an any_tensor that has missed a growth cannot move the values, which would drop the new ones") {
  any_tensor current = allocate(tensor_info::make(dtype::i8, {1, 2}).value()).value();
  any_tensor stale = current;
  REQUIRE(succeeds(grow(current, 0, 2)));
  fill(current, 7).value();
  CHECK(fails(reserve(stale, {1000, 2}), errc::invalid_state, {"another copy", "2 bytes", "4"}));
  CHECK(fails(grow(stale, 1, 1000), errc::invalid_state));
  any_tensor fresh = current;
  CHECK(succeeds(reserve(fresh, {1000, 2})));
  const auto kept = view(current).as<tensor<std::int8_t, strided_nd<2>, sub_view>>().value();
  CHECK(values_of(kept) == std::vector<std::int8_t>(4, 7));
}

}  // namespace grow_test
