#include <haft/interop/elements.hpp>
#include <haft/interop/print.hpp>
#include <haft/runtime/runtime.hpp>
#include <haft/storage/make.hpp>
#include <haft/view/permute.hpp>

#include <algorithm>
#include <iomanip>
#include <numeric>
#include <random>
#include <sstream>
#include <vector>

#include "support/test.hpp"
#include "support/values.hpp"

namespace haft::test::elements_test {
namespace {

using ints = std::vector<int>;

template <class Layout>
using range_of = decltype(elements(std::declval<tensor<int, Layout, passthrough>>()));
using strided_range = range_of<strided_nd<3>>;

static_assert(std::ranges::random_access_range<strided_range> && std::ranges::sized_range<strided_range> &&
              std::ranges::common_range<strided_range> && std::ranges::borrowed_range<strided_range> &&
              std::ranges::view<strided_range> && std::sortable<std::ranges::iterator_t<strided_range>>);
static_assert(std::same_as<range_of<dense<2, 3>>, std::span<int, 6>>);
static_assert(std::same_as<range_of<dense<dynamic, 3>>, std::span<int>>);
static_assert(std::same_as<range_of<strided<extents<1, 3>, strides<7, 1>>>, std::span<int, 3>>);

template <class Range>
ints listed(const Range& range) {
  return {range.begin(), range.end()};
}

/// Every way of moving an iterator, from every position to every other, against indexing.
template <class Layout>
void check_walks(const Layout& layout) {
  ints memory = ramp<int>(1000);
  const auto tensor = borrow(memory, layout, 500).value();
  const ints expected = values_of(tensor);
  const auto range = elements(tensor);
  const auto count = std::ssize(expected);
  CHECK(listed(range) == expected);
  CHECK(listed(range | std::views::reverse) == ints(expected.rbegin(), expected.rend()));
  int wrong = 0;
  auto from = range.begin();
  for (std::ptrdiff_t i = 0; i <= count; ++i) {
    wrong += from + (count - i) != range.end() || from - i != range.begin() || range.end() - from != count - i;
    for (std::ptrdiff_t j = 0; j < count; ++j) {
      auto to = (j - i) + from;
      wrong += from[j - i] != expected[static_cast<std::size_t>(j)] || (from < to) != (i < j);
      wrong += j != 0 && *--to != expected[static_cast<std::size_t>(j - 1)];
    }
    if (i != count) wrong += *from++ != expected[static_cast<std::size_t>(i)];
  }
  CHECK(wrong == 0);
}

TEST_CASE("an iterator visits the elements in row-major order, however it is moved") {
  std::mt19937 random(20);
  const auto pick = [&](int low, int high) { return std::uniform_int_distribution(low, high)(random); };
  for (int trial = 0; trial < 200; ++trial) {
    check_walks(strided_nd<3>{{pick(0, 4), pick(1, 4), pick(0, 4)}, {pick(-50, 50), pick(-9, 9), pick(-2, 2)}});
  }
  check_walks(strided_nd<0>{});
  check_walks(strided_nd<1>{{7}, {-3}});
  check_walks(strided_nd<3>{{3, 1, 1}, {2, INT64_MAX, -INT64_MAX}});
  check_walks(strided_nd<8>{{2, 1, 2, 1, 3, 1, 2, 1}, {1, 9, -2, 9, 4, 9, 100, 9}});
}

TEST_CASE("sorting a view moves its own elements and no others") {
  ints memory{9, 4, -1, 7, 1, -2, 3, 8, -3};
  const auto box = borrow(memory, strided_nd<2>{{3, 2}, {3, 1}}).value();
  std::sort(elements(box).begin(), elements(box).end());
  CHECK(memory == ints{1, 3, -1, 4, 7, -2, 8, 9, -3});
  std::ranges::sort(elements(flip<1>(permute<1, 0>(box))));
  CHECK(memory == ints{4, 9, -1, 3, 8, -2, 1, 7, -3});
  CHECK(*std::ranges::max_element(elements(box)) == 9);
}

TEST_CASE("a long view sorts as a vector does") {
  ints memory = ramp<int>(4096);
  std::shuffle(memory.begin(), memory.end(), std::mt19937(1));
  const auto tensor = borrow(memory, strided_nd<3>{{9, 13, 5}, {3, 300, -30}}, 120).value();
  ints expected = values_of(tensor);
  std::ranges::sort(expected);
  std::ranges::sort(elements(tensor));
  CHECK(values_of(tensor) == expected);
}

TEST_CASE("a mapping is walked as its mode allows") {
  const auto tensor = allocate<int>(padded<extents<2, 2>, padding<1, 1>, padding<1, 1>>{}).value();
  const auto writing = map(tensor, access::write).value();
  std::iota(elements(writing).begin(), elements(writing).end(), 5);
  const auto reading = map(tensor, access::read).value();
  STATIC_REQUIRE(std::same_as<decltype(*elements(reading).begin()), const int&>);
  CHECK(values_of(tensor) == ints{5, 6, 7, 8});
  CHECK(listed(elements(reading)) == ints{5, 6, 7, 8});
}

TEST_CASE("a span is given where the elements are dense, and only there") {
  ints memory = ramp<int>(12);
  const std::span<int, 6> fixed = to_span(borrow(memory, dense<2, 3>{}, 2).value());
  CHECK(fixed.data() == &memory[2]);
  CHECK(listed(to_span(borrow(memory, strided_nd<3>{{2, 1, 2}, {2, 77, 1}}, 1).value()).value()) == ints{1, 2, 3, 4});
  CHECK(to_span(borrow(memory, strided_nd<2>{{0, 3}, {5, 2}}).value()).value().empty());
  CHECK(listed(to_span(borrow(memory, dense<>{}, 4).value())) == ints{4});
  CHECK(fails(to_span(borrow(memory, strided_nd<2>{{2, 3}, {4, 1}}).value()), errc::invalid_argument,
              {"[2, 3]", "[4, 1]"}));
  CHECK(fails(to_span(borrow(memory, strided_nd<2>{{2, 3}, {1, 2}}).value()), errc::invalid_argument));

  const auto mapped = map(import_memory(memory, dense_nd<2>{3, 4}).value(), access::read).value();
  const std::span<const int> all = to_span(mapped);
  CHECK(listed(all) == memory);
}

template <class... Parts>
std::string printed(const Parts&... parts) {
  std::ostringstream out;
  (out << ... << parts);
  return out.str();
}

TEST_CASE("values print in aligned rows, with bytes as numbers") {
  const std::vector<std::uint8_t> bytes{0, 65, 255, 7, 8, 9, 10, 11};
  CHECK(printed(borrow(bytes, dense<2, 3>{}).value()) == "u8 [2, 3]\n[[  0,  65, 255],\n [  7,   8,   9]]");
  CHECK(printed(flip<0>(borrow(bytes, dense<2, 2, 1>{}, 4).value())) ==
        "u8 [2, 2, 1]\n[[[10],\n  [11]],\n\n [[ 8],\n  [ 9]]]");
  CHECK(printed(borrow(bytes, dense<>{}, 1).value()) == "u8 []\n65");
  CHECK(printed(borrow(bytes, dense<2, 0>{}).value()) == "u8 [2, 0]\n[]");
  const std::vector<std::int8_t> signed_bytes{-128, 65};
  CHECK(printed(borrow(signed_bytes, dense<2>{}).value()) == "i8 [2]\n[-128,   65]");
  const std::array halves{f16(1.5F), f16(-2.F)};
  CHECK(printed(borrow(halves, dense<2>{}).value()) == "f16 [2]\n[1.5,  -2]");
}

TEST_CASE("the stream's settings apply to the values, and not to the extents") {
  const std::array reals{1.2345F, 10.F};
  CHECK(printed(std::fixed, std::setprecision(2), std::setw(30), borrow(reals, dense<2>{}).value()) ==
        "f32 [2]\n[ 1.23, 10.00]");
  const std::array truths{true, false};
  CHECK(printed(std::boolalpha, borrow(truths, dense<2>{}).value()) == "bool [2]\n[ true, false]");
  const ints one{255};
  CHECK(printed(std::hex, borrow(one, dense<1>{}).value()) == "i32 [1]\n[ff]");
}

TEST_CASE("a large tensor shows the ends of each axis, and a long row wraps") {
  const ints memory = ramp<int>(2000);
  CHECK(printed(borrow(memory, dense<1001>{}).value()) == "i32 [1001]\n[   0,    1,    2, ...,  998,  999, 1000]");
  CHECK(printed(borrow(memory, dense<1000, 2>{}).value()) ==
        "i32 [1000, 2]\n[[   0,    1],\n [   2,    3],\n [   4,    5],\n ...,\n [1994, 1995],\n [1996, 1997],\n [1998, "
        "1999]]");

  std::istringstream whole(printed(borrow(memory, dense<1000>{}).value()));
  std::size_t longest = 0;
  for (std::string line; std::getline(whole, line);) longest = std::max(longest, line.size());
  CHECK(longest == 100);
  CHECK(std::ranges::count(whole.str(), ',') == 999);

  const strided_nd<8> many{{5, 5, 5, 5, 5, 5, 5, 5}, {0, 0, 0, 0, 0, 0, 0, 0}};
  CHECK(std::ranges::count(printed(borrow(memory, many, 7).value()), '7') == 256);
}

TEST_CASE("an any_tensor and its mapping print as the typed tensor does") {
  const std::vector<std::uint8_t> bytes{0, 65, 255, 7, 8, 0xE1};
  const auto typed = permute<1, 0>(borrow(bytes, dense<2, 3>{}).value());
  CHECK(printed(any_tensor(typed)) == "u8 [3, 2]\n[[  0,   7],\n [ 65,   8],\n [255, 225]]");
  CHECK(printed(map(any_tensor(typed), access::read).value()) == printed(typed));
  CHECK(printed(borrow(bytes, tensor_info::make(dtype::i4, {2}).value(), 10).value()) == "i4 [2]\n[ 1, -2]");
  CHECK(printed(any_tensor(unallocated<int>(dense<2>{}).value())).starts_with("i32 [2]\n(the tensor has no memory"));
}

TEST_CASE("roots and mappings print, and say so where they have no values") {
  auto root = unallocated<int>(dense<2>{}).value();
  CHECK(printed(root) == "i32 [2]\n(the tensor has no memory; call allocate() on its root)");
  root.allocate().value();
  write_ramp(root, 3);
  CHECK(printed(root) == "i32 [2]\n[3, 4]");
  auto mapped = map(root, access::read).value();
  CHECK(printed(mapped) == "i32 [2]\n[3, 4]");
  mapped.end().value();
  CHECK(printed(mapped) == "i32 [2]\n(the mapping has ended)");
}

}  // namespace
}  // namespace haft::test::elements_test
