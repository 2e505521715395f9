// One device twice over, in haft and in the model, and the checks that the two agree.
#pragma once

#include "dice.hpp"
#include "journal.hpp"
#include "subject.hpp"

#include <atomic>

namespace haft::test::model {

/// What a release callback leaves behind, perhaps on a thread of the driver.
struct callback_trace {
  std::vector<value> found;  // in shared memory, as it ran
  std::atomic<int> runs = 0;
};

struct callback {
  std::shared_ptr<callback_trace> trace;
  int shared_memory = none;
  bool is_due = false;
};

/// A model's item and the real one have the same number.
class world {
 public:
  static constexpr int foreign_count = 4;

  world(subject of, dice& random, journal& record)
      : roll(random), log(record), model{of.expected}, device(std::move(of.device)) {
    for (const int size : std::array<int, foreign_count>{2048, 2048, 2048, 10240}) {  // whole pages
      std::vector<value> contents;
      memory made{.is_foreign = true};
      while (std::ssize(contents) < size) made.cells.push_back({contents.emplace_back(any_value())});
      device->add_foreign(contents);
      model.memories.add(std::move(made));
    }
  }
  world(const world&) = delete;
  world& operator=(const world&) = delete;
  ~world() {
    scopes.clear();
    handles.clear();
    groups.clear();
    static_cast<void>(device->finish());  // after a failure, callbacks may still have to run
  }

  dice& roll;
  journal& log;
  state model;
  const std::unique_ptr<real_device> device;
  std::map<int, handle_ptr> handles;
  std::map<int, std::unique_ptr<real_scope>> scopes;
  std::map<int, std::unique_ptr<real_group>> groups;
  table<callback> callbacks;
  tally seen;
  std::int64_t values_compared = 0;

  value any_value() { return static_cast<value>(roll.below(1 << 16)); }
  void count(std::string_view what) { ++seen[{what, success}]; }

  void require(bool holds, const char* otherwise) const {
    if (!holds) log.fail(otherwise);
  }

  /// Gives whether the call succeeded.
  template <class T>
  bool judge(std::string_view call, const result<T>& outcome, errc predicted) {
    const errc answer = outcome ? success : outcome.error().code();
    log.note({call, answer});
    if (answer != predicted) {
      log.fail("the model predicts " + name_of(predicted) + ", and haft gave " +
               (outcome ? "success" : name_of(answer) + ": " + outcome.error().message()));
    }
    ++seen[{call, answer}];
    return answer == success;
  }

  /// For a call that cannot fail.
  void did(std::string_view call) { judge(call, result<void>{}, success); }

  /// A handle that passes the test, or none. Every other time it stays with the memory of the last, if it can, so that
  /// calls get in each other's way.
  template <class Test>
  int pick_handle(Test test) {
    std::vector<int> fit;
    std::vector<int> near;
    for (const int id : model.handles.ids()) {
      const handle& one = model.handles[id];
      if (!test(one)) continue;
      fit.push_back(id);
      if (model.has_memory(one) && model.binding_of(one).memory == last_memory_) near.push_back(id);
    }
    if (fit.empty()) return none;
    const int id = roll.pick(near.empty() || roll.one_in(2) ? fit : near);
    const handle& picked = model.handles[id];
    if (model.has_memory(picked)) last_memory_ = model.binding_of(picked).memory;
    log.note("handle", id);
    log.note("of root", picked.root);
    return id;
  }
  int pick_handle() {
    return pick_handle([](const handle& /*any*/) { return true; });
  }

  int add_handle(handle predicted, handle_ptr real) {
    const int id = model.handles.add(std::move(predicted));
    handles[id] = std::move(real);
    log.note("new handle", id);
    check_identity(id);
    return id;
  }

  int add_root(kind storage, const shape& layout, handle_ptr real, const binding& bound = {}) {
    return add_handle({storage, model.roots.add({layout, bound}), box::of(layout)}, std::move(real));
  }

  void check_identity(int id) {
    const handle& one = model.handles[id];
    if (one.storage == kind::passthrough) return;
    for (const auto& [other_id, real] : handles) {
      const handle& other = model.handles[other_id];
      if (other.storage == kind::passthrough) continue;
      require((real->root() == handles[id]->root()) == (other.root == one.root), "root() names the wrong root");
    }
  }

  /// `holder` is a handle or a scope, with memory or no elements.
  template <class Visit>
  void for_each_cell(const auto& holder, Visit visit) {
    if (holder.elements.cells.empty()) return;
    const binding& bound = model.binding_of(holder);
    cell* const first = &model.memories[bound.memory][bound.first];
    for (const int distance : holder.elements.cells) visit(first[distance]);
  }

  void compare(const cell& predicted, value found) {
    if (predicted.holds == none) return;
    ++values_compared;
    if (predicted.holds != found) {
      log.fail("found " + std::to_string(found) + " where step " + std::to_string(predicted.written_at) + " left " +
               std::to_string(predicted.holds));
    }
  }

  /// All of it, so the gaps between elements and what lies beyond them too.
  void inspect_foreign(int id) {
    std::vector<value> found(model.memories[id].cells.size());
    device->peek(id, found);
    compare_foreign(id, found);
  }

  /// Whether it can be imported, on a device that takes one import at a time.
  bool is_free(int foreign) const {
    return !model.is_bound(foreign) &&
           !callbacks.any([&](const callback& one) { return one.shared_memory == foreign; });
  }

  /// In the model, after haft has done so.
  void replace_binding(int root_id, const binding& next) {
    const binding old = std::exchange(model.roots[root_id].bound, next);
    if (old.callback != none) callbacks[old.callback].is_due = true;
    if (old.memory == none || model.is_bound(old.memory)) return;
    if (!model.memories[old.memory].is_foreign) {
      model.memories.remove(old.memory);
    } else if (model.device.shares && old.callback == none) {  // haft has waited for the queue
      inspect_foreign(old.memory);
      count("inspect after the binding");
    }
  }

  /// Ends the roots that nothing refers to any more. A piece's end may be its arena's.
  void collect() {
    for (std::size_t nth = 0; nth < model.roots.ids().size();) {
      const int id = model.roots.ids()[nth++];
      if (model.is_reachable(id)) continue;
      replace_binding(id, {});
      model.roots.remove(id);
      nth = 0;
    }
  }

  /// After each step.
  void check(bool has_finished = false) {
    for (const auto& [id, real] : handles) {
      require(real->has_memory() == model.has_memory(model.handles[id]), "has_memory() is wrong");
    }
    for (const int id : std::vector(callbacks.ids())) {
      const callback& one = callbacks[id];
      require(one.trace->runs <= (one.is_due ? 1 : 0), "a release callback ran early, or twice");
      // One that has run late waits for `finish` too, so that the driver's timing cannot change the sequence.
      if (!one.is_due || (model.device.calls_back_late && !has_finished)) continue;
      require(one.trace->runs == 1, "a release callback has not run");
      if (one.shared_memory != none) compare_foreign(one.shared_memory, one.trace->found);
      count("callback");
      callbacks.remove(id);
    }
  }

 private:
  void compare_foreign(int id, const std::vector<value>& found) {
    const cell* const predicted = model.memories[id].cells.data();
    const value* const values = found.data();
    for (std::size_t at = 0, end = found.size(); at < end; ++at) {
      if (predicted[at].holds != values[at]) compare(predicted[at], values[at]);
    }
  }

  int last_memory_ = none;
};

}  // namespace haft::test::model
