// The steps that make roots, give them memory and take it away. A step gives false if it found nothing to do.
#pragma once

#include "access_steps.hpp"

namespace haft::test::model {

inline shape dense_shape(const triple& extents) { return {extents, {extents[1] * extents[2], extents[2], 1}}; }
inline shape small_shape(dice& roll) {
  return dense_shape({roll.from_to(1, 4), roll.from_to(2, 4), roll.from_to(2, 6)});
}

inline shape any_shape(dice& roll) {
  const int way = roll.below(8);
  if (way == 0 || way == 7) return dense_shape({1, 6, 128});  // enough for any group's arena
  if (way == 1) return {{4, 4, 6}, {2816, 280, 1}};           // so sparse that a mapping is worth fetching in parts
  shape made = small_shape(roll);
  if (way < 4) {
    made.strides[1] += roll.from_to(1, 3);
    made.strides[0] = made.strides[1] * (made.extents[1] + 1);
  }
  return made;
}

inline int pick_root(world& in, kind storage) {
  return in.pick_handle([&](const handle& one) { return one.storage == storage; });
}

inline binding new_memory(world& in, int cells) {
  return {.memory = in.model.memories.add({std::vector<cell>(static_cast<std::size_t>(cells))})};
}

/// New memory is undefined, and there is nothing to check in it. So most of it is filled.
inline void mostly_fill(world& in, int id) {
  if (!in.roll.one_in(8)) fill_handle(in, id);
}

inline void allocate_root(world& in, int id) {
  const handle& of = in.model.handles[id];
  errc predicted = in.model.answer_to_change(of);
  if (predicted == success && in.model.has_memory(of)) predicted = errc::invalid_state;
  if (!in.judge("allocate", in.handles[id]->allocate(), predicted)) return;
  in.replace_binding(of.root, new_memory(in, in.model.roots[of.root].layout.span()));
  mostly_fill(in, id);
}

inline bool make_owned(world& in) {
  if (!in.model.device.allocates || !has_room(in)) return false;
  const shape layout = any_shape(in.roll);
  in.did("unallocated");
  const int id = in.add_root(kind::owned, layout, in.device->unallocated(layout));
  if (!in.roll.one_in(4)) allocate_root(in, id);
  return true;
}

inline bool allocate(world& in) {
  const int id = pick_root(in, kind::owned);
  if (id != none) allocate_root(in, id);
  return id != none;
}

inline bool drop_memory(world& in) {
  const kind storage = in.roll.one_in(2) ? kind::owned : kind::imported;
  const int id = pick_root(in, storage);
  if (id == none) return false;
  const handle& of = in.model.handles[id];
  if (in.judge(storage == kind::owned ? "free" : "unbind", in.handles[id]->drop_memory(),
               in.model.answer_to_change(of))) {
    in.replace_binding(of.root, {});
  }
  return true;
}

inline bool release_if_unused(world& in) {
  const int id = pick_root(in, in.roll.one_in(2) ? kind::owned : kind::imported);
  if (id == none) return false;
  const handle& of = in.model.handles[id];
  const result<bool> released = in.handles[id]->release_if_unused();
  if (!in.judge("release_if_unused", released, of.root == none ? errc::unbound : success)) return true;
  const bool is_used = in.model.is_held(of.root) ||
                       in.model.handles.any([&](const handle& one) { return &one != &of && one.root == of.root; });
  in.require(*released != is_used, "release_if_unused gave the wrong answer");
  in.count(is_used ? "keep what is used" : "release what is unused");
  if (!is_used) in.replace_binding(of.root, {});
  return true;
}

/// Foreign memory and a place in it, which now and then is too near its end.
struct foreign_place {
  int foreign;
  int origin;

  foreign_place(world& in, int id) : foreign(id), origin(in.roll.one_in(2) ? 0 : in.roll.below(40)) {
    if (in.roll.one_in(16)) origin = size(in) - 1;
    in.log.note("foreign", foreign);
  }
  int size(const world& in) const { return static_cast<int>(in.model.memories[foreign].cells.size()); }
  errc answer(const world& in, const shape& layout) const {
    return origin + layout.span() > size(in) ? errc::too_small : success;
  }
};

/// Calls `attempt(request)`, which imports or binds and gives a result. Unless `refusal` is an error, the model's
/// answer follows from the request. Gives the new binding, if there is one.
template <class Attempt>
std::optional<binding> try_import(world& in, const char* call, int foreign, const shape& layout, errc refusal,
                                  Attempt attempt) {
  const foreign_place place(in, foreign);
  const bool may_share = !in.model.device.shares || !in.roll.one_in(4);
  const bool allow_snapshot = !in.roll.one_in(3);
  if (refusal == success) refusal = place.answer(in, layout);
  if (refusal == success && !may_share && !(allow_snapshot && in.model.device.maps)) refusal = errc::unsupported;

  const callback told{std::make_shared<callback_trace>(), in.model.device.shares && may_share ? foreign : none};
  if (told.shared_memory != none) told.trace->found.resize(static_cast<std::size_t>(place.size(in)));
  bind_request request{foreign, place.origin, may_share, allow_snapshot, {}};
  const bool has_callback = !in.roll.one_in(3);
  if (has_callback) {
    request.on_release = [told, &device = *in.device] {
      if (told.shared_memory != none) device.peek(told.shared_memory, told.trace->found);
      ++told.trace->runs;
    };
  }
  if (!in.judge(call, attempt(std::move(request)), refusal)) {
    in.require(told.trace->runs == 0 && told.trace.use_count() == 1, "a failed import ran or kept its callback");
    return std::nullopt;
  }
  binding made{.memory = foreign, .first = place.origin, .callback = has_callback ? in.callbacks.add(told) : none};
  if (!may_share) {
    const auto begin = in.model.memories[foreign].cells.begin();
    made.memory = in.model.memories.add({.cells = {begin, begin + place.origin + layout.span()}, .is_snapshot = true});
    in.count("snapshot");
  }
  return made;
}

/// None if the device takes one import of it at a time, and has one.
inline int pick_foreign(world& in) {
  const int id = in.roll.below(world::foreign_count);
  return !in.model.device.shares || in.is_free(id) ? id : none;
}

inline bool make_imported(world& in) {
  if (!has_room(in)) return false;
  const shape layout = any_shape(in.roll);
  if (in.roll.one_in(6)) {
    in.did("unbound");
    in.add_root(kind::imported, layout, in.device->unbound(layout));
    return true;
  }
  const int foreign = pick_foreign(in);
  if (foreign == none) return false;
  handle_ptr made;
  const auto bound = try_import(in, "import", foreign, layout, success, [&](bind_request request) {
    return in.device->import(layout, std::move(request)).transform([&](handle_ptr real) { made = std::move(real); });
  });
  if (bound) in.add_root(kind::imported, layout, std::move(made), *bound);
  return true;
}

inline bool bind(world& in) {
  const int foreign = pick_foreign(in);
  const int id = foreign != none ? pick_root(in, kind::imported) : none;
  if (id == none) return false;
  const handle& of = in.model.handles[id];
  const shape layout = of.root != none ? in.model.roots[of.root].layout : shape{};
  const auto bound = try_import(in, "bind", foreign, layout, in.model.answer_to_change(of),
                                [&](bind_request request) { return in.handles[id]->bind(std::move(request)); });
  if (bound) in.replace_binding(of.root, *bound);
  return true;
}

inline bool borrow(world& in) {
  if (!in.model.device.borrows || !has_room(in)) return false;
  const shape layout = any_shape(in.roll);
  const foreign_place place(in, in.roll.below(world::foreign_count));
  auto made = in.device->borrow(layout, place.foreign, place.origin);
  if (in.judge("borrow", made, place.answer(in, layout))) {
    in.add_root(kind::passthrough, layout, std::move(*made), {.memory = place.foreign, .first = place.origin});
  }
  return true;
}

/// Of three tensors, some of which share bytes. The offsets are the planner's, which has an oracle of its own.
inline bool make_group(world& in) {
  if (!in.model.device.allocates || in.groups.size() >= 2 || !has_room(in, 3)) return false;
  std::unique_ptr<real_group> real = in.device->group();
  group made;
  in.did("make a group");
  while (made.members.size() < 3) {
    const shape layout = small_shape(in.roll);
    const int first_step = in.roll.below(3);
    const int end_step = first_step + in.roll.from_to(1, 3);
    const int id = in.add_root(kind::pooled, layout, real->add(layout, first_step, end_step));
    made.members.push_back(in.model.handles[id].root);
  }
  const arena_plan plan = real->plan();
  const auto in_cells = [](std::size_t bytes) { return static_cast<int>(bytes / sizeof(value)); };
  for (const std::size_t offset : plan.offsets) made.offsets.push_back(in_cells(offset));
  made.cells = in_cells(plan.arena_bytes);
  made.alignment = in_cells(plan.alignment);
  in.groups[in.model.groups.add(std::move(made))] = std::move(real);
  return true;
}

inline int pick_group(world& in) {
  if (in.groups.empty()) return none;
  const int id = in.roll.pick(in.model.groups.ids());
  in.log.note("group", id);
  in.require(in.groups[id]->is_acquired() == in.model.groups[id].is_acquired, "is_acquired() is wrong");
  return id;
}

inline void give_pieces(world& in, group& to, const binding& arena) {
  to.is_acquired = true;
  for (std::size_t nth = 0; nth < to.members.size(); ++nth) {
    const int member = to.members[nth];
    const int first = arena.first + to.offsets[nth];
    in.replace_binding(member,
                       {arena.memory, first, member, first + in.model.roots[member].layout.span(), arena.arena});
  }
  for (const int id : in.model.handles.ids()) {
    const handle& one = in.model.handles[id];
    if (one.storage == kind::pooled && std::count(to.members.begin(), to.members.end(), one.root) != 0) {
      mostly_fill(in, id);
    }
  }
}

inline bool acquire(world& in) {
  const int id = pick_group(in);
  if (id == none) return false;
  group& of = in.model.groups[id];
  if (in.judge("acquire", in.groups[id]->acquire(nullptr), of.is_acquired ? errc::invalid_state : success)) {
    give_pieces(in, of, new_memory(in, of.cells));
  }
  return true;
}

inline errc answer_to_arena(const state& model, const group& of, const handle& arena) {
  if (!arena.elements.is_dense()) return errc::invalid_argument;
  if (const errc refusal = model.answer_to_reach(arena, access_mode::write); refusal != success) return refusal;
  if (std::ssize(arena.elements.cells) < of.cells) return errc::too_small;
  return (model.binding_of(arena).first + arena.elements.cells[0]) % of.alignment != 0 ? errc::misaligned : success;
}

/// Most often it is offered a dense tensor that is large enough.
inline bool acquire_in_tensor(world& in) {
  const int id = pick_group(in);
  if (id == none || in.model.groups[id].is_acquired) return false;
  group& of = in.model.groups[id];
  const bool any = in.roll.one_in(4);
  const auto suits = [&](const handle& one) {
    return in.model.has_memory(one) && std::ssize(one.elements.cells) >= of.cells && one.elements.is_dense();
  };
  const int offered = in.pick_handle([&](const handle& one) {
    return one.storage != kind::passthrough && !one.elements.cells.empty() && (any || suits(one));
  });
  if (offered == none) return false;
  const handle& arena = in.model.handles[offered];
  const result<void> outcome = in.groups[id]->acquire(in.handles[offered]->view().get());
  if (in.judge("acquire in a tensor", outcome, answer_to_arena(in.model, of, arena))) {
    const binding& bound = in.model.binding_of(arena);
    give_pieces(in, of, {.memory = bound.memory, .first = bound.first + arena.elements.cells[0], .arena = arena.root});
  }
  return true;
}

inline bool release(world& in) {
  const int id = pick_group(in);
  if (id == none) return false;
  group& of = in.model.groups[id];
  const bool is_held =
      std::any_of(of.members.begin(), of.members.end(), [&](int one) { return in.model.is_held(one); });
  if (!in.judge("release", in.groups[id]->release(), is_held ? errc::busy : success)) return true;
  of.is_acquired = false;
  for (const int member : of.members) in.replace_binding(member, {});
  in.collect();
  return true;
}

inline bool destroy_group(world& in) {
  const int id = pick_group(in);
  if (id == none) return false;
  in.did("destroy a group");
  in.groups.erase(id);
  in.model.groups.remove(id);
  in.collect();
  return true;
}

}  // namespace haft::test::model
