// The steps that reach elements: mappings, uses, fills and copies. A step gives false if it found nothing to do.
#pragma once

#include "handle_steps.hpp"

#include <set>

namespace haft::test::model {

/// Seldom one that has no memory, so that most accesses go on to the device.
inline int pick_to_access(world& in) {
  const bool any = in.roll.one_in(3);
  return in.pick_handle([&](const handle& one) { return any || in.model.has_memory(one); });
}

inline void read_through(world& in, int id) {
  const scope& open = in.model.scopes[id];
  if (open.root == none) return;
  const std::vector<value> found = in.scopes[id]->read();
  in.did(open.is_mapping ? "read a mapping" : "read in a use");
  in.require(found.size() == open.elements.cells.size(), "the scope has other extents");
  const value* next = found.data();
  in.for_each_cell(open, [&](const cell& one) { in.compare(one, *next++); });
}

inline void write_through(world& in, int id) {
  const scope& open = in.model.scopes[id];
  if (open.root == none) return;
  value next = in.any_value();
  in.scopes[id]->write(next);
  in.did(open.is_mapping ? "write a mapping" : "write in a use");
  in.for_each_cell(open, [&](cell& one) { one = {next++, in.log.now()}; });
}

/// Whether the device may refuse to write these elements, because an open read mapping would not see that.
inline bool may_guard_a_reader(world& in, const handle& of) {
  if (!in.model.excludes(in.model.binding_of(of)).guards_readers) return false;
  std::set<const cell*> written;
  in.for_each_cell(of, [&](const cell& one) { written.insert(&one); });
  return in.model.scopes.any([&](const scope& open) {
    bool meets = false;
    if (!open.is_mapping || writes(open.mode) || open.root == none) return meets;
    in.for_each_cell(open, [&](const cell& one) { meets = meets || written.contains(&one); });
    return meets;
  });
}

inline void close_scope(world& in, int id) {
  if (in.roll.one_in(2)) {
    in.judge("end a scope", in.scopes[id]->end(), success);
  } else {
    in.did("destroy a scope");
  }
  in.scopes.erase(id);
  in.model.scopes.remove(id);
  in.collect();
}

inline bool open_scope(world& in, bool is_mapping) {
  const int id = in.scopes.size() < 5 && (in.model.device.maps || !is_mapping) ? pick_to_access(in) : none;
  if (id == none) return false;
  struct way {
    access_mode mode;
    const char* map;
    const char* use;
  };
  static constexpr std::array<way, 4> ways{{{access_mode::read, "map to read", "use to read"},
                                            {access_mode::read, "map to read", "use to read"},
                                            {access_mode::write, "map to write", "use to write"},
                                            {access_mode::read_write, "map for both", "use for both"}}};
  const auto [mode, map, use] = in.roll.pick(ways);
  const handle& of = in.model.handles[id];
  const bool is_empty = of.elements.cells.empty();
  errc predicted = is_empty ? success : in.model.answer_to_reach(of, mode);
  if (!is_empty && predicted == success && in.model.is_busy(in.model.binding_of(of), is_mapping, mode)) {
    predicted = errc::busy;
  }
  auto opened = in.handles[id]->open(is_mapping, mode);
  if (!opened && predicted == success && is_mapping && writes(mode) && may_guard_a_reader(in, of))
    predicted = errc::busy;
  if (!in.judge(is_mapping ? map : use, opened, predicted)) return true;

  if (is_empty) in.count("open an empty tensor");
  const auto is_sibling = [&](const scope& one) { return one.is_mapping && one.root == of.root; };
  if (is_mapping && !is_empty && in.model.scopes.any(is_sibling)) in.count("map beside a mapping");
  const int made = in.model.scopes.add({is_mapping, mode, is_empty ? none : of.root, of.elements});
  in.scopes[made] = std::move(*opened);
  in.log.note("new scope", made);
  if (is_mapping && !is_empty) in.model.note_mapping(in.model.binding_of(of), mode);
  if (reads(mode)) read_through(in, made);
  if (mode == access_mode::write || (writes(mode) && in.roll.one_in(2))) write_through(in, made);
  if (in.roll.one_in(3)) close_scope(in, made);
  return true;
}

inline bool open_mapping(world& in) { return open_scope(in, true); }
inline bool open_use(world& in) { return open_scope(in, false); }

inline int pick_scope(world& in) {
  if (in.scopes.empty()) return none;
  const int id = in.roll.pick(in.model.scopes.ids());
  in.log.note("scope", id);
  return id;
}

inline bool work_in_scope(world& in) {
  const int id = pick_scope(in);
  if (id == none) return false;
  (writes(in.model.scopes[id].mode) && in.roll.one_in(2) ? write_through : read_through)(in, id);
  return true;
}

inline bool end_scope(world& in) {
  const int id = pick_scope(in);
  if (id != none) close_scope(in, id);
  return id != none;
}

/// Onto another of its type, which that ends, or else into a new one. What was moved from is destroyed.
inline bool move_scope(world& in) {
  const int from = pick_scope(in);
  if (from == none) return false;
  const scope& source = in.model.scopes[from];
  for (const int to : in.model.scopes.ids()) {
    scope& target = in.model.scopes[to];
    if (to == from || target.is_mapping != source.is_mapping || writes(target.mode) != writes(source.mode)) continue;
    in.log.note("onto", to);
    in.did("move-assign a scope");
    in.scopes[to]->move_assign(*in.scopes[from]);
    target = source;
    in.scopes.erase(from);
    in.model.scopes.remove(from);
    in.collect();
    return true;
  }
  in.did("move-construct a scope");
  in.scopes[from] = in.scopes[from]->move_construct();
  return true;
}

/// One side of a copy, or what is filled.
struct operand {
  world& in;
  const handle& of;
  access_mode mode;
};

/// Where a mapping would be busy and the device could do without one, the manual leaves the answer to the route that
/// haft takes. Only then is the model told the outcome.
inline errc answer_to_transfer(std::initializer_list<operand> sides, const result<void>& outcome) {
  for (const auto& [in, of, mode] : sides) {
    if (of.elements.cells.empty()) return success;
    if (const errc refusal = in.model.answer_to_reach(of, mode); refusal != success) return refusal;
  }
  world* undecided = nullptr;
  for (const auto& [in, of, mode] : sides) {
    if (writes(mode) && may_guard_a_reader(in, of)) undecided = &in;
    if (!in.model.is_busy(in.model.binding_of(of), true, mode)) continue;
    if (in.model.has_to_map(in.model.binding_of(of), mode)) return errc::busy;
    undecided = &in;
  }
  if (undecided == nullptr) return success;
  undecided->count("busy or not, by the route");
  return outcome ? success : errc::busy;
}

inline void fill_handle(world& in, int id) {
  const handle& of = in.model.handles[id];
  const value with = in.any_value();
  const result<void> outcome = in.handles[id]->fill(with);
  if (!in.judge("fill", outcome, answer_to_transfer({{in, of, access_mode::write}}, outcome))) return;
  in.for_each_cell(of, [&](cell& one) { one = {with, in.log.now()}; });
  if (!of.elements.cells.empty()) in.model.note_mapping(in.model.binding_of(of), access_mode::write);
}

inline bool fill(world& in) {
  const int id = in.model.device.maps ? pick_to_access(in) : none;
  if (id != none) fill_handle(in, id);
  return id != none;
}

inline const char* kind_of_copy(const world& source, const handle& from, const world& destination, const handle& to) {
  if (&source != &destination) return "copy between devices";
  if (from.root != to.root) return "copy between roots";
  if (to.elements.cells.empty() || from.elements.cells.empty()) return "copy within a root";
  const auto [lowest, highest] = std::minmax_element(from.elements.cells.begin(), from.elements.cells.end());
  const auto [first, last] = std::minmax_element(to.elements.cells.begin(), to.elements.cells.end());
  return *lowest <= *last && *first <= *highest ? "copy with overlap" : "copy within a root";
}

/// Between parts of two handles that are cut to the same extents, though now and then they are not.
inline bool copy_between(world& source, int from_id, world& destination, int to_id) {
  dice& roll = destination.roll;
  const permutation order = roll.one_in(2) ? any_order(roll) : permutation{0, 1, 2};
  const box whole = source.model.handles[from_id].elements.permuted(order);
  const handle& target = destination.model.handles[to_id];
  triple lengths{};
  for (std::size_t axis = 0; axis < 3; ++axis) {
    lengths[axis] = any_length(roll, std::min(whole.extents[axis], target.elements.extents[axis]));
  }
  const cut out = any_cut(roll, whole.extents, roll.one_in(20) ? whole.extents : lengths);
  const cut into = any_cut(roll, target.elements.extents, lengths);
  const handle from = view_of(source.model.handles[from_id], whole.sliced(out));
  const handle to = view_of(target, target.elements.sliced(into));

  const handle_ptr real_from = source.handles[from_id]->permute(order)->slice(out).value();
  const result<void> outcome = destination.handles[to_id]->slice(into).value()->copy_from(*real_from);
  if (out.extents != lengths) return !destination.judge("copy", outcome, errc::shape_mismatch);
  const errc predicted =
      answer_to_transfer({{source, from, access_mode::read}, {destination, to, access_mode::write}}, outcome);
  if (!destination.judge(kind_of_copy(source, from, destination, to), outcome, predicted)) return true;

  std::vector<int> temporary(from.elements.cells.size());
  int* next = temporary.data();
  source.for_each_cell(from, [&](const cell& one) { *next++ = one.holds; });
  next = temporary.data();
  destination.for_each_cell(to, [&](cell& one) { one = {*next++, destination.log.now()}; });
  if (!temporary.empty()) destination.model.note_mapping(destination.model.binding_of(to), access_mode::write);
  return true;
}

inline bool copy_from(world& source, world& destination) {
  if (!source.model.device.maps || !destination.model.device.maps) return false;
  const int to = pick_to_access(destination);
  if (&source != &destination) destination.log.note(source.model.device.name, none);
  const int from = pick_to_access(source);
  return to != none && from != none && copy_between(source, from, destination, to);
}

inline bool copy_on_device(world& in) { return copy_from(in, in); }

inline bool finish(world& in) {
  in.judge("finish", in.device->finish(), success);
  in.check(true);
  return true;
}

/// Foreign memory that has no scope open has all that was written.
inline bool inspect(world& in) {
  const int id = in.roll.below(world::foreign_count);
  const auto is_on_it = [&](const scope& one) { return one.root != none && in.model.binding_of(one).memory == id; };
  if (in.model.device.shares || in.model.scopes.any(is_on_it)) return false;
  in.log.note("foreign", id);
  in.did("inspect");
  in.inspect_foreign(id);
  return true;
}

}  // namespace haft::test::model
