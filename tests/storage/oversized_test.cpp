// Sizes that 64 bits hold and 32 do not. Cut down to a 32-bit size_t, each would be a few bytes, and seem to fit.
#include "support/test.hpp"

#include <haft/haft.hpp>
#include <haft/memory/group.hpp>
#include <haft/memory/plan.hpp>

#include <array>
#include <cstdint>
#include <vector>

namespace oversized_test {
namespace {

using namespace haft;
using test::fails;

constexpr bool is_32_bit = sizeof(std::size_t) == 4;
constexpr std::int64_t wrap = std::int64_t{1} << 32;

/// Has no memory, and notes how much it was asked for.
struct empty_resource {
  std::vector<std::uint64_t> asked;

  void* allocate(std::size_t bytes, std::size_t /*alignment*/) noexcept {
    asked.push_back(bytes);
    return nullptr;
  }
  static void deallocate(void* /*memory*/, std::size_t /*bytes*/, std::size_t /*alignment*/) noexcept {}
};

/// Calls `check` with layouts of floats that each span 2^32 + 16 bytes or more, and with that span.
void for_each_layout(const auto& check) {
  check(strided_nd<2>{{1, (wrap / 4) + 4}, {0, 1}}, wrap + 16);          // only the count of bytes is too large
  check(strided_nd<2>{{1, wrap + 4}, {0, 1}}, (4 * wrap) + 16);          // an extent is
  check(strided_nd<2>{{65536, 65537}, {65537, 1}}, 4 * (wrap + 65536));  // the product of the extents is
  check(strided_nd<2>{{2, 4}, {wrap, 1}}, (4 * wrap) + 16);              // a stride is
}

}  // namespace

TEST_CASE("an allocation past 4 GiB asks for all its bytes, or on 32 bits is an overflow") {
  for_each_layout([](const strided_nd<2>& layout, std::int64_t bytes) {
    INFO(bytes);
    empty_resource resource;
    CHECK(fails(allocate<float>(layout, {.allocator = resource}), is_32_bit ? errc::overflow : errc::out_of_memory));
    CHECK(resource.asked == std::vector<std::uint64_t>(is_32_bit ? 0 : 1, static_cast<std::uint64_t>(bytes)));
  });
}

TEST_CASE("a small block is not borrowed or imported as a tensor past 4 GiB") {
  std::vector<float> memory(65536);
  constexpr errc refusal = is_32_bit ? errc::overflow : errc::too_small;
  for_each_layout([&](const strided_nd<2>& layout, std::int64_t bytes) {
    INFO(bytes);
    CHECK(fails(borrow(memory, layout), refusal));
    CHECK(fails(import_memory(memory, layout), refusal));
  });
  CHECK_FALSE(borrow(memory, dense<4>{}, wrap).has_value());
  CHECK_FALSE(borrow(memory, dense<4>{}, wrap / 4).has_value());
  CHECK_FALSE(borrow(memory, strided_nd<2>{{2, 4}, {-wrap, 1}}).has_value());
}

TEST_CASE("an offset or an extent of 2^32 does not pass for 0 in a view") {
  std::vector<float> memory(8);
  const auto line = borrow(memory, dense_nd<1>{8}).value();
  CHECK(fails(slice(line, {wrap}, {4}), errc::out_of_range));
  CHECK(fails(slice(line, {0}, {wrap + 4}), errc::out_of_range));
  CHECK(fails(slice(line, {0}, {2}, {wrap + 1}), errc::out_of_range));
  CHECK_FALSE(reshape(line, dense_nd<1>{wrap + 8}).has_value());
}

TEST_CASE("a plan of buffers that pass 4 GiB together has all their bytes, or on 32 bits is an overflow") {
  constexpr std::size_t each = std::size_t{3} << 29U;
  const std::array<buffer_request, 3> together{{{0, 1, each}, {0, 1, each}, {0, 1, each}}};
  if constexpr (is_32_bit) {
    CHECK(fails(plan_arena(together), errc::overflow));
  } else {
    CHECK(plan_arena(together).value().arena_bytes == std::uint64_t{9} << 29U);
  }
  const std::array<buffer_request, 3> in_turn{{{0, 1, each}, {1, 2, each}, {2, 3, each}}};
  CHECK(plan_arena(in_turn).value().arena_bytes == each);
}

TEST_CASE("a group past 4 GiB asks for all its bytes, or on 32 bits is an overflow") {
  empty_resource resource;
  memory_group<> group({.allocator = resource});
  if constexpr (is_32_bit) {
    for_each_layout([&](const strided_nd<2>& layout, std::int64_t /*bytes*/) {
      CHECK(fails(group.add<float>(layout, lifetime{0, 1}), errc::overflow));
    });
  }
  const auto add = [&] { return group.add<float>(dense_nd<1>{3 << 27}, lifetime{0, 1}).value(); };
  const std::array tensors{add(), add(), add()};
  CHECK(fails(group.acquire(), is_32_bit ? errc::overflow : errc::out_of_memory));
  CHECK(resource.asked == std::vector<std::uint64_t>(is_32_bit ? 0 : 1, std::uint64_t{9} << 29U));
  CHECK_FALSE(tensors[0].has_memory());
}

}  // namespace oversized_test
