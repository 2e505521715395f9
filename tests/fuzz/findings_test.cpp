// What the fuzz targets have found, each with its right answer.
#include "support/test.hpp"

#include <haft/haft.hpp>
#include <haft/memory/group.hpp>
#include <haft/runtime/make.hpp>
#include <haft/runtime/views.hpp>

#include <array>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace haft::test::findings {

TEST_CASE("negative padding is refused, even around no elements") {
  const padded_nd<3> layout{{0, 2, 2}, {0, -1, 0}, {0, 0, 0}};
  CHECK(fails(allocation_bytes<std::uint16_t>(layout), errc::invalid_argument, {"[0, -1, 0] before"}));
  CHECK(fails(unbound<std::uint16_t>(layout), errc::invalid_argument, {"negative"}));
  CHECK(fails(tensor_info::of<std::uint16_t>(layout), errc::invalid_argument, {"negative"}));
}

TEST_CASE("sliding windows are copied, whose elements overlap in the source") {
  const std::int64_t window = GENERATE(2, 4, 8);
  const std::int64_t positions = GENERATE(5, 14, 40);
  constexpr std::int64_t rows = 32;
  const std::int64_t pitch = positions + window - 1;
  std::vector<std::uint8_t> signal(static_cast<std::size_t>(rows * pitch));
  std::iota(signal.begin(), signal.end(), std::uint8_t{0});
  std::vector<std::uint8_t> expected;
  for (std::int64_t position = 0; position < positions; ++position) {
    for (std::int64_t row = 0; row < rows; ++row) {
      const auto first = signal.begin() + static_cast<std::ptrdiff_t>(row * pitch + position);
      expected.insert(expected.end(), first, first + static_cast<std::ptrdiff_t>(window));
    }
  }

  std::vector<std::uint8_t> found(expected.size());
  const auto windows = borrow(signal, strided_nd<3>{{positions, rows, window}, {1, pitch, 1}}).value();
  REQUIRE(succeeds(copy(windows, borrow(found, dense_nd<3>{positions, rows, window}).value())));
  CHECK(found == expected);
}

TEST_CASE("an element of the caller's memory has the alignment of its address, whatever that of the first byte") {
  alignas(128) std::array<std::uint8_t, 256> memory{};
  const auto skewed = std::span(memory).subspan(2);
  const std::uint8_t* const aligned = &memory[64];

  SECTION("for an import") {
    const auto made = import_memory(skewed, dense<16>{}, {.origin = 62, .alignment = 64});
    REQUIRE(succeeds(made));
    CHECK(made->memory_info()->alignment == 64);
    CHECK(test::address_in(map(*made, access::read).value()) == aligned);
    CHECK(fails(import_memory(skewed, dense<16>{}, {.origin = 64, .alignment = 4}), errc::misaligned, {"4", "got 2"}));
  }
  SECTION("for a view of wider elements") {
    const auto part = slice<0>(import_memory(skewed, dense<254>{}).value(), 62, 16).value();
    const auto words = reinterpret<std::uint32_t>(part);
    REQUIRE(succeeds(words));
    CHECK(static_cast<const void*>(test::address_in(map(*words, access::read).value())) == aligned);
    const any_tensor borrowed = borrow(skewed, tensor_info::make(dtype::u8, {16}).value(), 62).value();
    CHECK(succeeds(reinterpret(borrowed, dtype::u32)));
  }
  SECTION("for a passthrough that runs backwards") {
    CHECK(borrow(skewed, strided_nd<1>{{4}, {-1}}, 62).value().memory_info()->alignment == 64);
  }
  SECTION("for a group's arena") {
    const auto arena = import_memory(skewed, dense<64>{}, {.origin = 62}).value();
    memory_group<> group;
    const auto member = group.add<std::uint8_t>(dense<16>{}, lifetime{0, 1}).value();
    REQUIRE(succeeds(group.acquire(arena)));
    CHECK(test::address_in(map(member, access::read).value()) == aligned);
    CHECK(member.memory_info()->alignment == 64);
  }
}

TEST_CASE("a root that was once as large as can be addressed is bound where it is told") {
  std::array<std::uint8_t, 16> memory{};
  auto root = unbound<std::uint8_t>(padded_nd<1>{{1}, {PTRDIFF_MAX - 1}, {0}}).value();
  const auto far = view(root);
  REQUIRE(succeeds(root.resize(padded_nd<1>{{1}, {0}, {0}})));
  REQUIRE(succeeds(root.bind(memory, {.origin = 4})));
  CHECK(test::address_in(map(root, access::read).value()) == &memory[4]);
  CHECK_FALSE(map(far, access::read).has_value());
}

TEST_CASE("a view of a root that was allocated while empty can be reinterpreted for its later memory") {
  auto root = unallocated<std::uint8_t>(dense<dynamic>{8}).value();
  const auto bytes = view(root);
  REQUIRE(succeeds(root.resize(dense<dynamic>{0})));
  REQUIRE(succeeds(root.allocate()));
  CHECK(succeeds(reinterpret(any_tensor(bytes), dtype::u32)));
  const auto words = reinterpret<std::uint32_t>(bytes);
  REQUIRE(succeeds(words));
  CHECK(fails(map(*words, access::read), errc::too_small));

  REQUIRE(succeeds(root.free()));
  REQUIRE(succeeds(root.resize(dense<dynamic>{8})));
  REQUIRE(succeeds(root.allocate()));
  CHECK(succeeds(map(*words, access::read)));
}

}  // namespace haft::test::findings
