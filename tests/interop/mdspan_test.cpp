// Built by tools/test-interop, as C++23 with libc++, whose debug mode checks each precondition of std::mdspan. It does
// without Catch2, whose library is built for libstdc++. As C++20 the file is empty, so it can be read but not linked.
#if __cplusplus > 202002L
#include <haft/interop/mdspan.hpp>
#include <haft/view/permute.hpp>
#include <haft/view/slice.hpp>

#include <numeric>
#include <print>
#include <source_location>
#include <vector>

#include "support/values.hpp"

namespace haft::test {
namespace {

using ints = std::vector<int>;
constexpr std::size_t any = std::dynamic_extent;

int checks = 0;
int failures = 0;

void check(bool holds, std::source_location where = std::source_location::current()) {
  ++checks;
  if (holds) return;
  ++failures;
  std::println("{}:{}: failed", where.file_name(), where.line());
}

template <class T>
bool fails(const result<T>& outcome, errc code, std::string_view phrase = {}) {
  return !outcome && outcome.error().code() == code && outcome.error().message().contains(phrase);
}

/// Whether each index reaches the same address in both.
template <class Tensor, class Mdspan>
bool alike(const Tensor& ours, const Mdspan& theirs) {
  bool same = std::cmp_equal(ours.size(), theirs.size());
  for_each_index(ours.extents(), [&](const auto& index) { same = same && &ours[index] == &theirs[index]; });
  return same;
}

void static_extents_stay_static() {
  ints memory = ramp<int>(24);
  const auto tensor = borrow(memory, dense<2, dynamic, 4>{3}).value();
  const std::same_as<std::mdspan<int, std::extents<std::int64_t, 2, any, 4>>> auto right = to_mdspan(tensor).value();
  check(right[1, 2, 3] == 23 && alike(tensor, right));
  const auto back = from_mdspan(right).value();
  static_assert(std::same_as<decltype(back), decltype(tensor)>);
  check(alike(back, right));

  const auto turned = permute<2, 0, 1>(read_only(tensor));
  const std::same_as<std::mdspan<const int, std::extents<std::int64_t, 4, 2, any>, std::layout_stride>> auto
      strided_span = to_mdspan(turned).value();
  check(alike(turned, strided_span));
  const auto strided_back = from_mdspan(strided_span).value();
  static_assert(std::same_as<decltype(strided_back)::layout_type,
                             strided<extents<4, 2, dynamic>, strides<dynamic, dynamic, dynamic>>>);
  check(alike(strided_back, strided_span));

  const std::mdspan<int, std::extents<unsigned short, 2, 3, any>, std::layout_left> left(memory.data(), 4);
  const auto columns = from_mdspan(left).value();
  static_assert(std::same_as<decltype(columns)::layout_type, strided<extents<2, 3, dynamic>, strides<1, 2, 6>>>);
  check(alike(columns, left));
  check(alike(columns, to_mdspan<std::layout_left, std::size_t>(columns).value()));
  check(fails(to_mdspan<std::layout_right>(columns), errc::invalid_argument, "[12, 4, 1]"));
  check(fails(to_mdspan<std::layout_left>(tensor), errc::invalid_argument, "layout_left"));
}

/// The standard's own words: some order of the axes has each stride at least the one before times its extent.
bool layout_stride_allows(const strided_nd<3>& layout) {
  std::vector<std::size_t> order;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (layout.extent(axis) == 0) return true;
    if (layout.extent(axis) != 1) order.push_back(axis);
  }
  do {
    std::int64_t least = 1;
    bool holds = true;
    for (const std::size_t axis : order) {
      holds = holds && layout.stride(axis) >= least;
      least = layout.stride(axis) * layout.extent(axis);
    }
    if (holds) return true;
  } while (std::next_permutation(order.begin(), order.end()));
  return false;
}

void every_small_layout_converts_or_is_refused() {
  ints memory(200);
  int wrong = 0;
  for_each_index(std::array<std::int64_t, 6>{4, 4, 4, 9, 9, 9}, [&](const auto& at) {
    const strided_nd<3> layout{{at[0], at[1], at[2]}, {at[3] - 1, at[4] - 1, at[5] - 1}};
    const auto tensor = borrow(memory, layout, 20).value();
    const auto general = to_mdspan(tensor);
    const auto right = to_mdspan<std::layout_right, int>(tensor);
    const auto left = to_mdspan<std::layout_left, unsigned>(tensor);
    wrong += general.has_value() != layout_stride_allows(layout) || right.has_value() != tensor.is_dense() ||
             left.has_value() != permute<2, 1, 0>(tensor).is_dense();
    wrong +=
        (general && !alike(tensor, *general)) || (right && !alike(tensor, *right)) || (left && !alike(tensor, *left));
    wrong += general && !alike(from_mdspan(*general).value(), *general);
  });
  check(wrong == 0);
  check(fails(to_mdspan(flip<0>(borrow(memory, dense<3>{}).value())), errc::invalid_argument, "[-1]"));
}

void an_index_type_must_reach_every_element() {
  ints memory(400);
  const auto narrow = [&](const strided_nd<2>& layout) {
    return to_mdspan<std::layout_stride, std::int8_t>(borrow(memory, layout).value());
  };
  check(narrow({{2, 2}, {125, 1}}).value().mapping().required_span_size() == 127);
  check(fails(narrow({{2, 2}, {126, 1}}), errc::overflow, "127"));
  check(fails(narrow({{128, 1}, {1, 1}}), errc::overflow));
  check(fails(narrow({{0, 128}, {1, 1}}), errc::overflow));
  check(narrow({{1, 2}, {300, 1}}).has_value());
  check(to_mdspan<void, std::uint8_t>(borrow(memory, dense_nd<2>{15, 17}).value()).value().size() == 255);
  check(fails(to_mdspan<void, std::uint8_t>(borrow(memory, dense_nd<2>{16, 16}).value()), errc::overflow, "255"));
}

void rank_0_and_mappings_convert() {
  const auto root = allocate<int>(dense<>{}).value();
  const auto mapped = map(root, access::write).value();
  to_mdspan(mapped).value()[] = 7;
  check(from_mdspan(to_mdspan<std::layout_stride>(mapped).value()).value()() == 7);
  check(from_mdspan(to_mdspan<std::layout_left>(mapped).value()).value().data() == mapped.data());
}

/// A user's layout: a list that starts some way into its memory.
struct layout_shifted {
  template <class Extents>
  struct mapping : std::layout_right::mapping<Extents> {
    using layout_type = layout_shifted;
    int operator()(int index) const noexcept { return index + 2; }
    int required_span_size() const noexcept { return this->extents().extent(0) + 2; }
  };
};

void foreign_mdspans_are_checked() {
  ints memory = ramp<int>(6);
  using shifted = std::mdspan<int, std::extents<int, 3>, layout_shifted>;
  check(values_of(from_mdspan(shifted(memory.data(), shifted::mapping_type{})).value()) == ints{2, 3, 4});

  using list = std::mdspan<int, std::dextents<std::size_t, 1>>;
  check(from_mdspan(list()).value().empty());
  check(fails(from_mdspan(list(nullptr, 3)), errc::invalid_argument, "null"));
  check(fails(from_mdspan(list(memory.data(), SIZE_MAX / 2 + 9)), errc::overflow));
}

}  // namespace
}  // namespace haft::test

int main() {
  using namespace haft::test;
  static_extents_stay_static();
  every_small_layout_converts_or_is_refused();
  an_index_type_must_reach_every_element();
  rank_0_and_mappings_convert();
  foreign_mdspans_are_checked();
  std::println("{} of {} checks of mdspan hold", checks - failures, checks);
  return failures == 0 ? 0 : 1;
}
#endif
