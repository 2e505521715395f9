// The model of one device: what its handles are, what its memory holds, and what a call has to answer.
#pragma once

#include "box.hpp"
#include "rules.hpp"

#include <haft/core/error.hpp>
#include <haft/device/device.hpp>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <vector>

namespace haft::test::model {

using value = std::uint16_t;

inline constexpr int none = -1;
inline constexpr errc success{};

enum class kind { owned, imported, pooled, view, passthrough };

/// A vector whose items keep their numbers, which are used again once they are removed.
template <class Item>
class table {
 public:
  int add(Item item) {
    int id = 0;
    while (std::find(ids_.begin(), ids_.end(), id) != ids_.end()) ++id;
    items_.resize(std::max(items_.size(), static_cast<std::size_t>(id) + 1));
    (*this)[id] = std::move(item);
    ids_.push_back(id);
    return id;
  }
  void remove(int id) {
    std::erase(ids_, id);
    (*this)[id] = {};
  }

  Item& operator[](int id) { return items_[static_cast<std::size_t>(id)]; }
  const Item& operator[](int id) const { return items_[static_cast<std::size_t>(id)]; }
  const std::vector<int>& ids() const { return ids_; }

  template <class Test>
  bool any(Test test) const {
    return std::any_of(ids_.begin(), ids_.end(), [&](int id) { return test((*this)[id]); });
  }

 private:
  std::vector<Item> items_;
  std::vector<int> ids_;
};

struct cell {
  int holds = none;             // a value, unless it is undefined
  std::int64_t written_at = 0;  // the step
};

struct memory {
  std::vector<cell> cells{};
  bool is_foreign = false;  // the test's own, which lasts
  bool is_snapshot = false;

  cell& operator[](int index) { return cells[static_cast<std::size_t>(index)]; }
};

/// The cells of a memory that a root has.
struct binding {
  int memory = none;
  int first = 0;
  int piece = none;  // the root, if it is pooled, and then has only the cells from `first` to `end`
  int end = INT_MAX;
  int arena = none;  // the root whose memory its group was given
  int callback = none;

  bool is_same_object(const binding& other) const { return memory == other.memory && piece == other.piece; }
  bool meets(const binding& other) const {
    return memory == other.memory && (piece == none || other.piece == none || (first < other.end && other.first < end));
  }
};

/// A passthrough has one too, which never changes.
struct root {
  shape layout{};
  binding bound{};
};

struct handle {
  kind storage = kind::view;
  int root = none;  // none once it is moved from
  box elements{};
};

/// A mapping or a use.
struct scope {
  bool is_mapping = false;
  access_mode mode = access_mode::read;
  int root = none;  // none if the tensor is empty
  box elements{};
  bool is_written = false;  // of a mapping: its object has been mapped for writing, and stayed mapped since
};

struct group {
  std::vector<int> members{};
  std::vector<int> offsets{};  // in cells
  int cells = 0;
  int alignment = 1;  // in cells
  bool is_acquired = false;
};

struct state {
  rules device;
  table<memory> memories{};
  table<root> roots{};
  table<handle> handles{};
  table<scope> scopes{};
  table<group> groups{};

  const binding& binding_of(const auto& holder) const { return roots[holder.root].bound; }
  bool has_memory(const handle& of) const { return of.root != none && binding_of(of).memory != none; }
  const exclusion& excludes(const binding& in) const {
    return memories[in.memory].is_snapshot ? in_opencl_buffer : device.excludes;
  }

  /// Whether a mapping, a use or a group keeps its memory in place.
  bool is_held(int id) const {
    return scopes.any([&](const scope& one) { return one.root == id; }) ||
           roots.any([&](const root& one) { return one.bound.arena == id; });
  }

  bool is_reachable(int id) const {
    return handles.any([&](const handle& one) { return one.root == id; }) || is_held(id) ||
           groups.any([&](const group& one) { return std::count(one.members.begin(), one.members.end(), id) != 0; });
  }

  bool is_bound(int memory_id) const {
    return roots.any([&](const root& one) { return one.bound.memory == memory_id; });
  }

  /// Of `free`, `bind` and `unbind`.
  errc answer_to_change(const handle& of) const {
    if (of.root == none) return errc::unbound;
    return is_held(of.root) ? errc::busy : success;
  }

  /// Of any access to elements, before the device is asked.
  errc answer_to_reach(const handle& of, access_mode mode) const {
    if (!has_memory(of)) return errc::unbound;
    return writes(mode) && memories[binding_of(of).memory].is_snapshot ? errc::read_only : success;
  }

  /// Whether an open scope is in the way of a new mapping or use.
  bool is_busy(const binding& wanted, bool is_mapping, access_mode mode) const {
    const exclusion& rule = excludes(wanted);
    return scopes.any([&](const scope& open) {
      if (open.root == none || binding_of(open).memory != wanted.memory) return false;
      const bool one_writes = writes(mode) || writes(open.mode);
      const bool counts_as_write =
          one_writes || open.is_written || (rule.maps_writable && (is_mapping || open.is_mapping));
      const bool meet = binding_of(open).meets(wanted);
      if (is_mapping != open.is_mapping) {
        return (rule.by_buffer && (one_writes || rule.acquires)) || (rule.by_root && meet && counts_as_write);
      }
      return rule.between_roots && meet && !binding_of(open).is_same_object(wanted) &&
             (counts_as_write || (!is_mapping && rule.by_address));
    });
  }

  /// Whether a copy or a fill can only go through a mapping.
  bool has_to_map(const binding& wanted, access_mode mode) const {
    if (!device.queues_copies) return true;
    return writes(mode) && scopes.any([&](const scope& open) {
      return open.is_mapping && open.root != none && binding_of(open).meets(wanted);
    });
  }

  /// After anything has mapped it, be it just for a moment.
  void note_mapping(const binding& mapped, access_mode mode) {
    if (!excludes(mapped).stays_written) return;
    const auto is_of_it = [&](const scope& open) {
      return open.is_mapping && open.root != none && binding_of(open).is_same_object(mapped);
    };
    if (!writes(mode) && !scopes.any([&](const scope& open) { return is_of_it(open) && open.is_written; })) return;
    for (const int id : scopes.ids()) scopes[id].is_written = scopes[id].is_written || is_of_it(scopes[id]);
  }
};

}  // namespace haft::test::model
