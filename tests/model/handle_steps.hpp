// The steps that take views of handles, move them and destroy them. A step gives false if it found nothing to do.
#pragma once

#include "world.hpp"

namespace haft::test::model {

inline bool has_room(const world& in, int handles = 1) { return std::ssize(in.handles) + handles <= 14; }

inline handle view_of(const handle& parent, box elements) {
  return {parent.storage == kind::passthrough ? kind::passthrough : kind::view, parent.root, std::move(elements)};
}

/// From 1 to `most`, or 0 if that is.
inline int any_length(dice& roll, int most) { return most == 0 || roll.one_in(2) ? most : roll.from_to(1, most); }

/// Any cut of these lengths that fits. Half of all have only steps of 1.
inline cut any_cut(dice& roll, const triple& whole, const triple& lengths) {
  cut made{{0, 0, 0}, lengths, {1, 1, 1}};
  const bool steps = roll.one_in(2);
  for (std::size_t axis = 0; axis < 3; ++axis) {
    const int gaps = lengths[axis] - 1;
    if (gaps < 0) continue;
    const int step = steps ? roll.from_to(1, gaps == 0 ? 3 : (whole[axis] - 1) / gaps) : 1;
    const int lowest = roll.below(whole[axis] - (gaps * step));
    const bool backwards = steps && roll.one_in(3);
    made.origin[axis] = backwards ? lowest + (gaps * step) : lowest;
    made.steps[axis] = backwards ? -step : step;
  }
  return made;
}

inline permutation any_order(dice& roll) {
  permutation order{0, 1, 2};
  std::swap(order[2], roll.pick(order));
  if (roll.one_in(2)) std::swap(order[0], order[1]);
  return order;
}

inline void take_slice(world& in, const handle& parent, const real_handle& real) {
  const triple& whole = parent.elements.extents;
  const triple lengths{any_length(in.roll, whole[0]), any_length(in.roll, whole[1]), any_length(in.roll, whole[2])};
  cut by = any_cut(in.roll, whole, lengths);
  const auto axis = static_cast<std::size_t>(in.roll.below(3));
  const bool is_outside = in.roll.one_in(8);
  if (is_outside || in.roll.one_in(6)) by.extents[axis] = is_outside ? whole[axis] + 1 : 0;
  auto made = real.slice(by);
  const char* const call = by.steps == triple{1, 1, 1} ? "slice" : "slice in steps";
  if (in.judge(call, made, is_outside ? errc::out_of_range : success)) {
    in.add_handle(view_of(parent, parent.elements.sliced(by)), std::move(*made));
  }
}

inline bool take_view(world& in) {
  const int id = has_room(in) ? in.pick_handle() : none;
  if (id == none) return false;
  const handle parent = in.model.handles[id];
  const real_handle& real = *in.handles[id];
  const int way = in.roll.below(6);
  if (way == 0) {
    in.did("view");
    in.add_handle(view_of(parent, parent.elements), real.view());
  } else if (way == 1) {
    const auto axis = static_cast<std::size_t>(in.roll.below(3));
    in.did("flip");
    in.add_handle(view_of(parent, parent.elements.flipped(axis)), real.flip(axis));
  } else if (way == 2) {
    const permutation order = any_order(in.roll);
    in.did("permute");
    in.add_handle(view_of(parent, parent.elements.permuted(order)), real.permute(order));
  } else {
    take_slice(in, parent, real);
  }
  return true;
}

/// What is moved from keeps its layout, and a passthrough everything.
inline handle moved(handle& from) {
  handle taken = from;
  if (from.storage != kind::passthrough) from.root = none;
  return taken;
}

inline bool move_construct(world& in) {
  const int id = has_room(in) ? in.pick_handle() : none;
  if (id == none) return false;
  in.did("move-construct");
  in.add_handle(moved(in.model.handles[id]), in.handles[id]->move_construct());
  return true;
}

inline bool move_assign(world& in) {
  const int to = in.pick_handle();
  if (to == none) return false;
  handle& target = in.model.handles[to];
  const int from = in.pick_handle([&](const handle& one) { return &one != &target && one.storage == target.storage; });
  if (from == none) return false;
  in.did("move-assign");
  in.handles[to]->move_assign(*in.handles[from]);
  target = moved(in.model.handles[from]);
  in.check_identity(to);
  in.collect();
  return true;
}

inline void destroy_handle(world& in, int id) {
  in.did("destroy");
  in.handles.erase(id);
  in.model.handles.remove(id);
  in.collect();
}

/// The handles on which little can happen go sooner.
inline bool destroy(world& in) {
  const auto is_spent = [](const handle& one) { return one.root == none || one.elements.cells.size() < 2; };
  int id = in.roll.one_in(8) ? in.pick_handle(is_spent) : none;
  if (id == none && !has_room(in, 5)) id = in.pick_handle();
  if (id != none) destroy_handle(in, id);
  return id != none;
}

}  // namespace haft::test::model
