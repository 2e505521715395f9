// What reads and writes the elements of any strided layout: copy, fill, indexing, iterators and printing.
#pragma once

#include "description.hpp"

#include <haft/copy/copy.hpp>
#include <haft/copy/fill.hpp>
#include <haft/interop/elements.hpp>
#include <haft/interop/print.hpp>

#include <sstream>

namespace haft::fuzz {

/// Whether each stride clears all that the smaller ones reach.
inline bool nests(const place& of) {
  std::vector<std::pair<wide, std::int64_t>> axes;
  for (std::size_t axis = 0; axis < of.rank(); ++axis) {
    if (of.extents[axis] != 1) axes.emplace_back(of.strides[axis].abs(), of.extents[axis]);
  }
  std::ranges::sort(axes);
  wide reach = of.element;
  for (const auto& [stride, extent] : axes) {
    if (stride < reach) return of.empty();
    reach += stride * (extent - 1);
  }
  return true;
}

template <class T>
T* element_at(const offer& side, std::int64_t position) {
  return reinterpret_cast<T*>(side.memory.at(side.placed.at(position)));
}

/// None of these may take time in proportion to an extent.
template <class T, class Layout>
void check_reading(input& in, const tensor<T, Layout, passthrough>& source, const offer& read) {
  const auto all = elements(source);
  FUZZ_EXPECT(read.placed.count() == all.size() && to_span(source).has_value() == read.placed.is_dense());
  if (in.below(16) == 15) {
    std::ostringstream text;
    text << source;
    FUZZ_EXPECT(text.str().ends_with(read.placed.empty() ? "[]" : "]]]") && text.str().size() < 100'000);
  }
  if (read.placed.empty()) return;
  const std::int64_t from = read.placed.any_position(in);
  const std::int64_t to = read.placed.count().as<std::int64_t>() - 1 - read.placed.any_position(in);
  FUZZ_EXPECT(&source[fixed<Layout::rank()>(read.placed.indices(from))] == element_at<T>(read, from));
  auto cursor = all.begin() + static_cast<std::ptrdiff_t>(from);
  FUZZ_EXPECT(&*cursor == element_at<T>(read, from));
  cursor += static_cast<std::ptrdiff_t>(to - from);
  FUZZ_EXPECT(&*cursor == element_at<T>(read, to));
  ++cursor;
  FUZZ_EXPECT(cursor == all.end() || &*cursor == element_at<T>(read, to + 1));
  FUZZ_EXPECT(&*--cursor == element_at<T>(read, to));
}

/// Runs `write`, after which the destination has `values` and no other byte near it has changed.
template <class T>
void check_writing(const offer& written, const std::vector<T>& values, const std::function<void()>& write) {
  const bool is_small = written.memory.size() <= block::small;
  const std::span<const T> watched = is_small ? written.memory.as<T>() : std::span<T>();
  std::vector<T> expected(watched.begin(), watched.end());
  write();
  for (std::size_t i = 0; i < values.size(); ++i) {
    const T* const found = element_at<T>(written, static_cast<std::int64_t>(i));
    FUZZ_EXPECT(*found == values[i]);
    if (is_small) expected[static_cast<std::size_t>(found - watched.data())] = values[i];
  }
  FUZZ_EXPECT(std::ranges::equal(watched, expected));
}

/// The two tensors may share memory. A refused call changes nothing.
template <class T, std::size_t Rank>
void copies(input& in) {
  const type_facts element{dtype_of<T>, sizeof(T), alignof(T)};
  const auto layout = [](const description& of) {
    return strided_nd<Rank>(fixed<Rank>(of.extents), fixed<Rank>(of.strides));
  };
  std::list<block> blocks;
  longs extents = any_extents(in, Rank);
  for (std::size_t longer = in.below(3); longer > 0; --longer) extents[in.below(Rank)] = in.between(1, 80);
  const description from = description::any(in, element, layout_kind::strided, extents);
  if (in.wild()) extents[in.below(Rank)] = in.number(0, 4);
  description to = description::any(in, element, layout_kind::strided, extents);
  for (std::size_t axis = 0, is_packed = in.below(2); axis < Rank && is_packed == 1; ++axis) {
    to.strides[axis] = place::row_major(1, extents).strides[axis].as<std::int64_t>();
  }
  const offer read = offer::any(in, from, 0, sizeof(T), blocks);
  const offer own = offer::any(in, to, 0, sizeof(T), blocks);
  const offer written{own.origin, own.placed, in.below(4) == 3 ? read.memory : own.memory};
  const auto source = borrow(read.memory.as<T>(), layout(from), read.origin);
  const auto destination = borrow(written.memory.as<T>(), layout(to), written.origin);
  if (!FUZZ_ACCEPTS(in, source, from.is_valid() && read.suits(alignof(T)))) return;
  check_reading(in, *source, read);
  if (!FUZZ_ACCEPTS(in, destination, to.is_valid() && written.suits(alignof(T)))) return;

  // The oracle touches every element, and in a large block each may be a page of its own.
  const bool is_small = std::max(read.memory.size(), written.memory.size()) <= block::small;
  if (nests(written.placed) && written.placed.count() > (is_small ? 8192 : 64)) return;
  const std::size_t kind = in.below(4);
  if (kind == 3) {
    const std::vector<T> sevens(nests(written.placed) ? written.placed.count().as<std::size_t>() : 0, 7);
    check_writing(written, sevens, [&] { FUZZ_ACCEPTS(in, fill(*destination, 7), nests(written.placed)); });
    return;
  }

  // The conversion adds to each element its index along an axis.
  bool valid = from.extents == to.extents && nests(written.placed);
  const auto axis = in.number<std::size_t>(0, Rank - 1);
  std::vector<float> biases;
  if (kind == 2) {
    biases.resize(in.mostly<std::size_t>(extents[axis % Rank]) % 8193);
    for (std::size_t i = 0; i < biases.size(); ++i) biases[i] = static_cast<float>(i);
    valid = valid && axis < Rank && std::ssize(biases) == extents[axis % Rank];
  }
  const std::int64_t count = valid ? read.placed.count().as<std::int64_t>() : 0;
  std::vector<T> values;
  for (std::int64_t i = 0; i < count; ++i) *element_at<T>(read, i) = static_cast<T>(i % 251);
  for (std::int64_t i = 0; i < count; ++i) {
    const std::int64_t sum = *element_at<T>(read, i) + (kind == 2 ? read.placed.indices(i)[axis % Rank] : 0);
    values.push_back(static_cast<T>(std::min<std::int64_t>(sum, std::numeric_limits<T>::max())));
  }
  const affine shift{.axis = static_cast<std::int64_t>(axis), .bias = biases};
  check_writing(written, values, [&] {
    FUZZ_ACCEPTS(in, kind == 2 ? copy(*source, *destination, shift) : copy(*source, *destination), valid);
  });
}

}  // namespace haft::fuzz
