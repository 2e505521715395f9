#include "support/test.hpp"

#include <haft/layout/axis_order.hpp>
#include <haft/layout/dense.hpp>
#include <haft/layout/padded.hpp>
#include <haft/layout/sizes.hpp>
#include <haft/layout/strided.hpp>

#include <array>
#include <cstdint>

namespace layout_test {
namespace {

using namespace haft;
using test::fails;

template <std::size_t Rank>
using list = std::array<std::int64_t, Rank>;

// What is static is computed at compile time and takes no space.
static_assert(byte_strides<float>(dense<2, 3, 4, 5>{}) == list<4>{240, 80, 20, 4});
static_assert(byte_strides<float>(dense<>{}).empty());
static_assert(dense<2, dynamic, 4>::static_strides == list<3>{dynamic, 4, 1});
static_assert(dense<2, dynamic, 4>{3}.strides() == list<3>{12, 4, 1});
static_assert(std::is_empty_v<dense<2, 3>> && std::is_empty_v<strided<extents<2, 3>, strides<-1, 2>>>);
static_assert(std::is_empty_v<padded<extents<2, 2>, padding<1, 1>, padding<1, 1>>>);
static_assert(sizeof(dense<2, dynamic, 4>) == 8 && sizeof(strided_nd<3>) == 48);
static_assert(sizeof(strided<extents<dynamic, 3>, strides<dynamic, 1>>) == 16);
static_assert(strided<extents<dynamic, 3>, strides<dynamic, -1>>{{5}, {8}} == strided_nd<2>{{5, 3}, {8, -1}});

// Lists take any integer types, or an array.
static_assert(dense_nd<3>{std::size_t{2}, short{3}, 4L}.extents() == list<3>{2, 3, 4});
static_assert(dense_nd<3>{{std::size_t{2}, 3, 4U}} == dense_nd<3>{list<3>{2, 3, 4}});
static_assert(strided_nd<1>{{3}, {-1}}.stride(0) == -1);

// A layout converts to one that fixes less, and never the other way.
static_assert(std::convertible_to<dense<2, 3>, dense<dynamic, 3>> && std::convertible_to<dense<2, 3>, strided_nd<2>>);
static_assert(std::convertible_to<padded_nd<2>, strided_nd<2>>);
static_assert(padded_nd<1>(padded<extents<4>, padding<1>, padding<2>>{}).after() == list<1>{2});
static_assert(strided_nd<0>{{}, {}} == dense<>{});
static_assert(std::convertible_to<dense<dynamic, 3>, strided<extents<dynamic, 3>, strides<3, 1>>>);
static_assert(!std::convertible_to<dense_nd<2>, dense<2, 3>> && !std::convertible_to<strided_nd<2>, dense_nd<2>>);
static_assert(!std::convertible_to<dense<2, 3>, dense<dynamic, 4>> && !std::convertible_to<dense<6>, strided_nd<2>>);

// Three sizes: 300 RGB pixels a row, with room for 304.
constexpr auto rows_of_304 = pad_to<nhwc.axis('W'), 16>(dense<1, 300, 300, 3>{});
static_assert(decltype(rows_of_304)::static_strides == list<4>{273600, 912, 3, 1});
static_assert(logical_bytes<std::uint8_t>(rows_of_304).value() == 270000);
static_assert(span_bytes<std::uint8_t>(rows_of_304).value() == 273588);
static_assert(allocation_bytes<std::uint8_t>(rows_of_304).value() == 273600);

static_assert(nchw.axis('C') == 1 && ndhwc.axis('C') == 4 && ncdhw.name() == "NCDHW" &&
              axis_order{"OI"}.axis('I') == 1);

}  // namespace

TEST_CASE("a padded layout is a box inside a larger dense one") {
  const padded_nd<3> box{{2, 4, 6}, {0, 1, 2}, {0, 1, 3}};
  CHECK(box.strides() == list<3>{66, 11, 1});
  CHECK(box.origin() == 13);
  CHECK(logical_bytes<float>(box).value() == 192);
  CHECK(span_bytes<float>(box).value() == 420);
  CHECK(allocation_bytes<float>(box).value() == 528);
  CHECK(pad_to<1, 8>(dense_nd<2>{3, 9}).stride(0) == 16);
  CHECK(pad_to<1, 8>(dense_nd<2>{3, 8}).stride(0) == 8);
}

TEST_CASE("the span covers negative and zero strides") {
  CHECK(span_bytes<float>(strided_nd<2>{{3, 2}, {-4, 1}}).value() == 40);
  CHECK(span_bytes<float>(strided_nd<2>{{1000, 2}, {0, 1}}).value() == 8);
  CHECK(logical_bytes<float>(strided_nd<2>{{1000, 2}, {0, 1}}).value() == 8000);
  CHECK(span_bytes<double>(dense<>{}).value() == 8);
}

TEST_CASE("an empty layout has no size, whatever its other extents and strides") {
  CHECK(allocation_bytes<float>(dense_nd<3>{0, INT64_MAX, INT64_MAX}).value() == 0);
  CHECK(span_bytes<float>(strided_nd<2>{{5, 0}, {INT64_MIN, 1}}).value() == 0);
  CHECK(allocation_bytes<float>(padded_nd<1>{{0}, {1}, {1}}).value() == 0);
}

TEST_CASE("sizes do not wrap at 32 bits") {
  const auto bytes = logical_bytes<float>(dense_nd<2>{32768, 32768});
  if constexpr (sizeof(void*) == 8) {
    CHECK(bytes.value() == std::uint64_t{1} << 32);
  } else {
    CHECK(fails(bytes, errc::overflow));
  }
}

TEST_CASE("every kind of overflow is an error") {
  constexpr std::int64_t huge = std::int64_t{1} << 62;
  CHECK(fails(logical_bytes<char>(dense_nd<2>{huge, 4}), errc::overflow, {"4611686018427387904"}));
  CHECK(fails(logical_bytes<float>(dense_nd<1>{huge}), errc::overflow));
  CHECK(fails(logical_bytes<char>(dense_nd<3>{2, huge, huge}), errc::overflow));
  CHECK(fails(logical_bytes<short>(dense_nd<1>{UINT64_MAX}), errc::overflow));
  CHECK(fails(span_bytes<char>(strided_nd<2>{{huge, huge}, {0, 0}}), errc::overflow));
  CHECK(fails(span_bytes<char>(strided_nd<1>{{3}, {huge}}), errc::overflow));
  CHECK(fails(span_bytes<char>(strided_nd<1>{{2}, {INT64_MIN}}), errc::overflow));
  CHECK(fails(span_bytes<char>(strided_nd<2>{{2, 2}, {huge, -huge}}), errc::overflow));
  CHECK(fails(span_bytes<char>(strided_nd<1>{{2}, {SIZE_MAX}}), errc::overflow));
  CHECK(fails(span_bytes<char>(padded_nd<2>{{1, 1}, {huge, 0}, {0, 3}}), errc::overflow));
  CHECK(span_bytes<char>(strided_nd<2>{{1, 2}, {INT64_MAX, 1}}).value() == 2);  // never stepped along
}

TEST_CASE("a negative extent or padding is an error") {
  CHECK(fails(logical_bytes<float>(dense_nd<2>{-1, 3}), errc::invalid_argument, {"[-1, 3]"}));
  CHECK(fails(logical_bytes<float>(dense_nd<2>{0, dynamic}), errc::invalid_argument));
  CHECK(fails(logical_bytes<float>(padded_nd<1>{{4}, {-1}, {0}}), errc::invalid_argument, {"[-1]"}));
}

TEST_CASE("a pitch in bytes must be whole elements, but need not be whole pixels") {
  CHECK(from_byte_strides<std::uint8_t, 3>({2, 642, 3}, {1928, 3, 1}).value().strides() == list<3>{1928, 3, 1});
  CHECK(from_byte_strides<float, 2>({2, 2}, {-16, 4}).value().strides() == list<2>{-4, 1});
  CHECK(fails(from_byte_strides<float, 2>({2, 2}, {10, 4}), errc::misaligned, {"axis 0", "10"}));
}

}  // namespace layout_test
