#include "support/test.hpp"
#include "support/values.hpp"

#include <haft/haft.hpp>

#include <array>
#include <vector>

namespace view_test {
namespace {

using namespace haft;
using test::fails;
using test::values_of;
using ints = std::vector<int>;

template <class View>
using layout_of = typename View::layout_type;
template <class Result>
using layout_in = layout_of<typename Result::value_type>;

template <class Layout, class Storage = passthrough>
const tensor<int, Layout, Storage>& some();
using fixed = dense<2, 3, 4>;
using batch = dense<dynamic, 3, 4>;

// Static lists that differ only in the places of their zeros give different types.
template <class Layout>
constexpr auto repeated_strides = layout_in<decltype(broadcast(some<Layout>(), dense<3, 3, 3>{}))>::static_strides;
static_assert(repeated_strides<dense<3, 1, 1>> == per_axis<3>{1, 0, 0});
static_assert(repeated_strides<dense<1, 3, 1>> == per_axis<3>{0, 1, 0});
static_assert(repeated_strides<dense<1, 1, 3>> == per_axis<3>{0, 0, 1});
static_assert(pad_to<0, 4>(dense<3, 3, 3>{}).after() == per_axis<3>{1, 0, 0});
static_assert(pad_to<1, 4>(dense<3, 3, 3>{}).after() == per_axis<3>{0, 1, 0});
static_assert(pad_to<2, 4>(dense<3, 3, 3>{}).after() == per_axis<3>{0, 0, 1});
using one_row = strided<extents<3, 3>, strides<0, 1>>;
static_assert(layout_of<decltype(permute<0, 1>(some<one_row>()))>::static_strides == per_axis<2>{0, 1});
static_assert(layout_of<decltype(permute<1, 0>(some<one_row>()))>::static_strides == per_axis<2>{1, 0});
using cube = strided<extents<3, 3, 3>, strides<0, 1, 0>>;
static_assert(layout_of<decltype(index<0, 0>(some<cube>()))>::static_strides == per_axis<2>{1, 0});
static_assert(layout_of<decltype(index<2, 0>(some<cube>()))>::static_strides == per_axis<2>{0, 1});
static_assert(layout_of<decltype(slice<0, 0, 0>(some<cube>()))>::static_extents == per_axis<3>{0, 3, 3});
static_assert(layout_of<decltype(slice<1, 0, 0>(some<cube>()))>::static_extents == per_axis<3>{3, 0, 3});

// What is static stays static, and a view that cannot fail comes without a result.
static_assert(
    std::same_as<layout_of<decltype(permute<2, 0, 1>(some<fixed>()))>, strided<extents<4, 2, 3>, strides<1, 12, 4>>>);
static_assert(
    std::same_as<layout_of<decltype(flip<1>(some<batch>()))>, strided<extents<dynamic, 3, 4>, strides<12, -4, 1>>>);
static_assert(
    std::same_as<layout_of<decltype(slice<2, 1, 2, 2>(some<fixed>()))>, strided<extents<2, 3, 2>, strides<12, 4, 2>>>);
static_assert(
    std::same_as<layout_in<decltype(slice<0, 1, 2>(some<batch>()))>, strided<extents<2, 3, 4>, strides<12, 4, 1>>>);
static_assert(std::same_as<layout_in<decltype(slice<1>(some<fixed>(), 0, 2))>,
                           strided<extents<2, dynamic, 4>, strides<12, 4, 1>>>);
static_assert(std::same_as<layout_in<decltype(slice(some<batch>(), {0, 0, 0}, extents<1, 2, 2>{}))>,
                           strided<extents<1, 2, 2>, strides<12, 4, 1>>>);
static_assert(std::same_as<layout_in<decltype(index<0>(some<batch>(), 1))>, dense<3, 4>>);
static_assert(std::same_as<layout_of<decltype(index<1, 2>(some<fixed>()))>, strided<extents<2, 4>, strides<12, 1>>>);
static_assert(std::same_as<layout_in<decltype(reshape(some<batch>(), dense<dynamic, 6>{}))>, dense<dynamic, 6>>);
static_assert(std::same_as<layout_in<decltype(broadcast(some<dense<1, 4>>(), fixed{}))>,
                           strided<extents<2, 3, 4>, strides<0, 0, 1>>>);
static_assert(std::same_as<layout_in<decltype(reinterpret<char>(some<batch>()))>, dense<dynamic, 3, 16>>);

// A view of a passthrough is one, and costs nothing.
static_assert(sizeof(permute<2, 0, 1>(some<fixed>())) == sizeof(int*));
static_assert(std::same_as<decltype(flip<0>(some<fixed, owned>()))::storage_type, sub_view>);
static_assert(std::same_as<decltype(read_only(some<fixed, imported>())), tensor<const int, fixed, sub_view>>);

}  // namespace

TEST_CASE("slices take ranges, steps and static boxes") {
  ints memory = test::ramp<int>(20);
  const auto grid = borrow(memory, dense<dynamic, 5>{4}).value();
  CHECK(values_of(slice(grid, {3, 0}, {2, 3}, {-2, 2}).value()) == ints{15, 17, 19, 5, 7, 9});
  CHECK(values_of(slice(grid, {std::size_t{2}, 3}, extents<1, 2>{}).value()) == ints{13, 14});
  CHECK(values_of(slice<0>(grid, 3, 1U).value()) == ints{15, 16, 17, 18, 19});
  CHECK(values_of(slice<1>(grid, 4, 2, -4).value()) == ints{4, 0, 9, 5, 14, 10, 19, 15});
  CHECK(values_of(slice<1, 3, 1>(grid)) == ints{3, 8, 13, 18});
  CHECK(values_of(slice<0, 0, 2, 3>(index<1, 1>(grid)).value()) == ints{1, 16});
  CHECK(index<0, 2>(index<0, 3>(grid).value())() == 17);
  CHECK(slice(borrow(memory, dense<>{}, 3).value(), {}, {}).value()() == 3);
  CHECK(slice(grid, {4, 5}, {0, 0}).value().empty());
}

TEST_CASE("a slice or index outside the tensor is an error that names the axis") {
  ints memory(20);
  const auto grid = borrow(memory, dense_nd<2>{4, 5}).value();
  CHECK(fails(slice(grid, {0, 3}, {4, 3}), errc::out_of_range, {"axis 1", "extent 3", "index 3", "is 5"}));
  CHECK(fails(slice(grid, {-1, 0}, {1, 1}), errc::out_of_range));
  CHECK(fails(slice(grid, {0, 0}, {-1, 1}), errc::out_of_range));
  CHECK(fails(slice(grid, {5, 0}, {0, 1}), errc::out_of_range));
  CHECK(fails(slice(grid, {1, 0}, {3, 1}, {-1, 1}), errc::out_of_range));
  CHECK(fails(slice(grid, {1, 0}, {INT64_MAX, 1}), errc::out_of_range));
  CHECK(fails(slice(grid, {0, 0}, {3, 1}, {INT64_MIN, 1}), errc::out_of_range));
  CHECK(fails(slice(grid, {SIZE_MAX, 0}, {2, 1}), errc::out_of_range));
  CHECK(fails(slice<0>(grid, 0, 2, 0), errc::invalid_argument, {"broadcast"}));
  CHECK(fails(slice<0, 3, 2>(grid), errc::out_of_range));
  CHECK(fails(slice(grid, {3, 0}, extents<2, 2>{}), errc::out_of_range));
  CHECK(fails(index<1>(grid, 5), errc::out_of_range, {"index 5", "axis 1"}));
  CHECK(fails(index<0>(grid, -1), errc::out_of_range));
  CHECK(slice(grid, {1, 1}, {1, 1}, {INT64_MAX, INT64_MIN}).value().data() == &memory[6]);
}

TEST_CASE("named axis orders are permutations") {
  ints memory = test::ramp<int>(12);
  const auto interleaved = borrow(memory, dense<1, 2, 2, 3>{}).value();
  const auto planar = reorder<nhwc, nchw>(interleaved);
  CHECK(values_of(planar) == ints{0, 3, 6, 9, 1, 4, 7, 10, 2, 5, 8, 11});
  CHECK(values_of(flip<nchw.axis('C')>(planar)) == ints{2, 5, 8, 11, 1, 4, 7, 10, 0, 3, 6, 9});
  CHECK(reorder<nchw, nhwc>(planar).layout() == interleaved.layout());
  CHECK(reorder<ndhwc, ncdhw>(reshape(interleaved, dense<1, 1, 2, 2, 3>{}).value()).extent(1) == 3);
  CHECK(fails(permute(interleaved, {0, 1, 1, 2}), errc::invalid_argument, {"[0, 1, 1, 2]"}));
  CHECK(fails(permute(interleaved, {0, 1, 2, 4}), errc::invalid_argument));
}

TEST_CASE("reshape never copies, and says when it would have to") {
  ints memory = test::ramp<int>(16);
  const auto rows = borrow(memory, strided_nd<2>{{2, 6}, {8, 1}}).value();
  CHECK(reshape<3>(rows, {2, 2, 3}).value().strides() == std::array<std::int64_t, 3>{8, 3, 1});
  CHECK(fails(reshape<1>(rows, {12}), errc::invalid_argument, {"clone"}));
  CHECK(fails(reshape<2>(rows, {5, 2}), errc::shape_mismatch, {"12", "10"}));
  CHECK(fails(reshape<2>(rows, {-3, -4}), errc::invalid_argument));
  CHECK(fails(reshape<3>(rows, {12, INT64_MAX, INT64_MAX}), errc::overflow));
}

TEST_CASE("a new axis moves no element, and keeps what is static") {
  static_assert(std::same_as<layout_of<decltype(unsqueeze<1>(some<batch>()))>, dense<dynamic, 1, 3, 4>>);
  static_assert(std::same_as<layout_of<decltype(unsqueeze<0>(some<dense<>>()))>, dense<1>>);
  ints memory{0, 1, 2, 3, 4, 5};
  const auto turned = permute<1, 0>(borrow(memory, dense<dynamic, 3>{2}).value());
  CHECK(unsqueeze<0>(turned).extents() == std::array<std::int64_t, 3>{1, 3, 2});
  CHECK(unsqueeze<2>(turned).extents() == std::array<std::int64_t, 3>{3, 2, 1});
  CHECK(values_of(unsqueeze<1>(turned)) == ints{0, 3, 1, 4, 2, 5});
  CHECK(test::succeeds(fill(unsqueeze<1>(index<0, 1>(turned)), 9)));
  CHECK(memory == ints{0, 9, 2, 3, 9, 5});
}

TEST_CASE("broadcast follows NumPy's rule") {
  ints memory{1, 2};
  const auto column = borrow(memory, dense_nd<2>{2, 1}).value();
  CHECK(values_of(broadcast<3>(column, {2, 2, 2}).value()) == ints{1, 1, 2, 2, 1, 1, 2, 2});
  CHECK(broadcast<2>(column, {2, 0}).value().empty());
  CHECK(fails(broadcast<2>(column, {4, 1}), errc::shape_mismatch, {"[2, 1]", "[4, 1]"}));
  CHECK(fails(broadcast<3>(column, {INT64_MAX, 2, 2}), errc::overflow));
}

TEST_CASE("reinterpret keeps the bytes, and checks extents, strides and the address") {
  const auto root = allocate<std::uint8_t>(dense<2, 10>{}).value();
  test::write_ramp(root);
  const auto part = [&](int origin, int extent) { return slice<1>(root, origin, extent).value(); };
  const auto pairs = reinterpret<std::uint16_t>(part(2, 4)).value();
  CHECK(values_of(pairs) == std::vector<std::uint16_t>{0x0302, 0x0504, 0x0d0c, 0x0f0e});
  CHECK(values_of(reinterpret<std::uint8_t>(pairs).value()) == values_of(part(2, 4)));
  CHECK(values_of(reinterpret<std::int8_t>(flip<1>(part(0, 2))).value()) == std::vector<std::int8_t>{1, 0, 11, 10});

  CHECK(fails(reinterpret<std::uint16_t>(part(0, 3)), errc::shape_mismatch, {"3 bytes"}));
  CHECK(fails(reinterpret<std::uint16_t>(part(1, 4)), errc::misaligned, {"2 bytes, got 1"}));
  CHECK(fails(reinterpret<float>(part(0, 4)), errc::misaligned, {"axis 0", "10"}));
  CHECK(fails(reinterpret<std::uint16_t>(flip<1>(root)), errc::invalid_argument, {"-1"}));
}

TEST_CASE("a reinterpreted view is checked again when its root gets other memory") {
  alignas(4) std::array<std::uint8_t, 8> memory{};
  auto root = unbound<std::uint8_t>(dense<4>{}).value();
  const auto word = reinterpret<float>(root).value();
  root.bind(memory, {.origin = 1}).value();
  CHECK(fails(map(word, access::read), errc::misaligned));
  root.bind(memory, {.origin = 4}).value();
  CHECK(values_of(word) == std::vector<float>{0});
}

}  // namespace view_test
