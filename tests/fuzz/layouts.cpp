// Layouts: their sizes, the memory that they are allocated in or put over, resizing, views and copies.
#include "copies.hpp"
#include "description.hpp"

namespace haft::fuzz::layouts {
namespace {

template <class Calls>
void check_sizes(input& in, const auto& layout, const description& given) {
  const place all = given.elements();
  const std::array expected{all.count() * all.element, all.end() - all.begin(), given.allocation()};
  const auto found = Calls::sizes(layout);
  for (std::size_t i = 0; i < found.size(); ++i) {
    if (FUZZ_ACCEPTS(in, found[i], given.is_valid())) FUZZ_EXPECT(expected[i] == *found[i]);
  }
}

/// An allocator that hands out blocks, and refuses what is too large for one.
struct block_source {
  std::list<block> blocks;
  std::optional<std::size_t> refused;

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    void* const given = alignment <= block::alignment ? blocks.emplace_back(bytes).data() : nullptr;
    if (given == nullptr) refused = bytes;
    return given;
  }
  void deallocate(void* /*memory*/, std::size_t /*bytes*/, std::size_t /*alignment*/) {}
};

/// A root as it must be. Views keep their place while it is resized, and follow it to other memory.
struct root_state {
  description given;
  backing now{};
  wide first{};  ///< Where its element at (0, ..., 0) has moved to by resizing.
  std::size_t slack = 0;
  std::size_t alignment = 1;  ///< That an import asked of that element.

  place elements() const { return given.elements().moved(first); }
};

template <class Calls>
void resize(input& in, auto& root, root_state& state, bool needs_padding) {
  const description next = Calls::another(in, state.given);
  const auto layout = Calls::describe(in, next);
  if (!layout) return;
  const wide first = state.first + next.origin() - state.given.origin();
  bool fits = state.now.memory == nullptr || next.elements().empty();
  if (!fits) {
    const wide room = wide(state.now.memory->size()) - state.slack;
    fits = needs_padding ? next.allocation() <= room : next.elements().moved(state.now.base + first).lies_in(room);
    fits = fits && state.now.memory->is_aligned(state.now.base + first, state.alignment);
  }
  if (!FUZZ_ACCEPTS(in, root.resize(*layout), next.is_valid() && fits)) return;
  state.given = next;
  state.first = first;
}

/// Takes views of a root, and changes it under them. `change` gives false if nothing more can be foretold.
void live(input& in, const auto& root, root_state& state, const std::function<bool()>& change) {
  std::optional<view_walk> walk;
  for (std::size_t calls = 1 + in.below(12); calls > 0; --calls) {
    const std::size_t kind = in.below(8);
    if (kind < 3) {
      if (!change()) return;
      check_handle(in, root, state.elements(), state.now);
      if (walk) walk->check();
      continue;
    }
    if (!walk || kind == 3) walk.emplace(in, state.now, root, state.elements());
    walk->step();
  }
}

template <class Calls>
void owned_root(input& in, const auto& layout, const description& given) {
  const block nothing(0);
  block_source source;
  const allocate_options options{in.alignment(), in.number<std::size_t>(0, 32), in.number<std::size_t>(0, 255), source};
  root_state state{.given = given, .slack = options.tail_slack};
  const auto room = [&] { return std::max(state.given.allocation(), wide(options.capacity)); };
  const auto is_modest = [&] { return room() + options.tail_slack + options.alignment <= PTRDIFF_MAX; };
  const auto bytes = [&] { return room() == 0 ? 0 : room() + options.tail_slack; };

  auto root = Calls::unallocated(layout, options);
  const bool valid = given.is_valid() && is_power_of_two(options.alignment) && bytes() <= PTRDIFF_MAX;
  if (!FUZZ_JUDGE(in, root, valid && is_modest(), valid)) return;
  live(in, *root, state, [&] {
    if (in.flag()) {
      resize<Calls>(in, *root, state, true);
    } else if (state.now.memory != nullptr) {
      FUZZ_ACCEPTS(in, root->free(), true);
      state.now = {};
    } else {
      source.refused.reset();
      const auto allocated = root->allocate();
      FUZZ_EXPECT(!source.refused || bytes() == *source.refused);
      if (!FUZZ_JUDGE(in, allocated, is_modest() && !source.refused, !source.refused)) return true;
      state.now = {bytes() == 0 ? &nothing : &source.blocks.back(), state.given.origin() - state.first, bytes() != 0};
      FUZZ_EXPECT(bytes() == state.now.memory->size());
    }
    return true;
  });
}

template <class Calls>
void imported_root(input& in, const auto& layout, const description& given) {
  using held = typename Calls::held;
  std::list<block> blocks;
  root_state state{given};
  auto root = Calls::unbound(layout);
  if (!FUZZ_ACCEPTS(in, root, given.is_valid())) return;
  live(in, *root, state, [&] {
    if (in.flag()) {
      resize<Calls>(in, *root, state, false);
      return true;
    }
    const std::size_t alignment = in.flag() ? in.alignment() : 1;
    const auto slack = in.number<std::size_t>(0, 8);
    const offer next = offer::any(in, state.given, slack, sizeof(held), blocks);
    const bool valid = is_power_of_two(alignment) && next.suits(std::max(alignment, given.element.alignment), slack);
    // The memory of an empty tensor is kept for `resize`, so it may have to be aligned.
    const bool must = valid && (!next.placed.empty() || alignment == 1);
    const auto bound = root->bind(next.memory.as<held>(), {next.origin, alignment, slack});
    if (!FUZZ_JUDGE(in, bound, must, valid)) return true;
    state.now = {&next.memory, next.placed.first - state.first, true};
    state.slack = slack;
    state.alignment = alignment;
    return next.placed.first.abs() < PTRDIFF_MAX / 4;
  });
}

template <class Calls>
void borrowed(input& in, const auto& layout, const description& given) {
  using held = typename Calls::held;
  std::list<block> blocks;
  const offer next = offer::any(in, given, 0, sizeof(held), blocks);
  const auto made = borrow(next.memory.as<held>(), layout, next.origin);
  if (!FUZZ_ACCEPTS(in, made, given.is_valid() && next.suits(given.element.alignment))) return;
  root_state state{given, {&next.memory, next.placed.first, true}};
  live(in, *made, state, [] { return true; });
}

template <class Calls>
void any_handle(input& in) {
  const description given = Calls::any(in);
  const auto layout = Calls::describe(in, given);
  if (!layout) return;
  check_sizes<Calls>(in, *layout, given);
  const std::size_t kind = in.below(3);
  if (kind == 0) imported_root<Calls>(in, *layout, given);
  if (kind == 1) owned_root<Calls>(in, *layout, given);
  if (kind == 2) borrowed<Calls>(in, *layout, given);
}

void derived_layouts(input& in) {
  using calls = typed_calls<layout_kind::strided>;
  description given = calls::any(in);
  longs bytes;
  bool is_whole = true;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    bytes.push_back(in.mostly(wide(given.strides[axis]) * 2));
    given.strides[axis] = bytes[axis] / 2;
    is_whole = is_whole && (given.extents[axis] <= 1 || bytes[axis] % 2 == 0);
  }
  const auto made = from_byte_strides<sample, 3>(fixed<3>(given.extents), fixed<3>(bytes));
  if (FUZZ_JUDGE(in, made, is_whole, is_whole || given.elements().empty())) {
    check_axes(given.elements(), made->extents(), made->strides());
    check_sizes<calls>(in, *made, given);
  }

  description rounded{some_types[0], layout_kind::padded, given.extents, {}, {0, 0, 0}, {0, 0, 0}};
  while (given.extents[1] > 0 && (given.extents[1] % 12 + rounded.after[1]) % 12 != 0) ++rounded.after[1];
  const auto padded = pad_to<1, 12>(dense_nd<3>(fixed<3>(given.extents)));
  check_sizes<calls>(in, padded, rounded);
  if (rounded.is_valid()) check_axes(rounded.elements(), padded.extents(), padded.strides());
}

}  // namespace
}  // namespace haft::fuzz::layouts

void haft::fuzz::fuzz_layouts(input& in) {
  using namespace layouts;
  constexpr std::array parts{any_handle<any_calls>,
                             any_handle<any_calls>,
                             any_handle<typed_calls<layout_kind::dense>>,
                             any_handle<typed_calls<layout_kind::strided>>,
                             any_handle<typed_calls<layout_kind::padded>>,
                             derived_layouts,
                             copies<std::uint8_t, 4>,
                             copies<sample, 3>};
  parts[in.below(parts.size())](in);
}
