// The path that every command takes: the rules on what it may touch and when, then the driver.
#pragma once

#include "buffers.hpp"
#include "objects.hpp"

#include <functional>

namespace haft::test::layer {

/// A command's use of one buffer.
struct use {
  cl_mem buffer;
  access_kind kind;
  bool writes;
  byte_range part = {};  ///< Empty where the layer does not know it.
};

struct command {
  cl_command_queue queue;
  cl_uint wait_count;
  const cl_event* wait_list;
  cl_event* event;
  std::vector<use> uses = {};
  bool blocking = false;
  cl_command_type reported_type = 0;  ///< Set where the layer plays the command by means of others.
};

/// Enqueues the driver's commands for one command of the application, each after the last.
class chain {
 public:
  explicit chain(const command& whole) : whole_(whole) {}

  /// Calls `enqueue(queue, arguments..., wait count, wait list, event)`.
  template <class Enqueue, class... Arguments>
  void then(Enqueue enqueue, Arguments... arguments) {
    cl_event previous = last_.get();
    cl_event next = nullptr;
    require_accepted(enqueue(whole_.queue, arguments..., last_ ? 1 : whole_.wait_count,
                             last_ ? &previous : whole_.wait_list, &next));
    last_ = adopt_event(next);
    if (const locked objects; objects->unset_user_events != 0) objects->held_events.push_back(last_);
  }

  const shared_event& last() const { return last_; }

 private:
  const command& whole_;
  shared_event last_;
};

inline void require_host_access(const buffer_state& buffer, bool reads, bool writes) {
  const allocation& memory = *buffer.memory;
  require(!memory.is_protected, CL_INVALID_OPERATION, "the host can't reach protected memory");
  require(memory.route != import_route::qcom || memory.host != nullptr, CL_INVALID_OPERATION,
          "the host can't reach memory that was imported with a null address");
  if (memory.route == import_route::arm) return;  // There the flags are hints.
  const cl_mem_flags forbidding =
      CL_MEM_HOST_NO_ACCESS | (reads ? CL_MEM_HOST_WRITE_ONLY : 0U) | (writes ? CL_MEM_HOST_READ_ONLY : 0U);
  require((buffer.flags & forbidding) == 0, CL_INVALID_OPERATION, "the buffer's host access flags forbid this");
}

inline void require_import_usable(const allocation& memory, const use& used, const queue_state& queue) {
  require(memory.route != import_route::arm || used.kind == access_kind::kernel ||
              played().extension_version >= CL_MAKE_VERSION(1, 1, 0),
          CL_INVALID_OPERATION, "before cl_arm_import_memory 1.1.0, only kernels can use imported memory");
  require(memory.route != import_route::khr || memory.acquired, CL_INVALID_OPERATION,
          "the external memory has not been acquired");
  require(!memory.is_protected || !queue.profiling, CL_INVALID_OPERATION, "protected memory on a profiling queue");
  require(memory.writable || !used.writes, CL_INVALID_OPERATION, "a write to memory that was imported read-only");
}

/// A mapping of any part counts for its whole buffer, and so for every buffer or sub-buffer that overlaps that one.
inline void require_unmapped(const known_objects& objects, const buffer_state& buffer, bool writes) {
  for (const mapping_state& mapping : objects.mappings) {
    if (mapping.memory != buffer.memory || !mapping.object.overlaps(buffer.range)) continue;
    require(!writes && !mapping.writes(), CL_INVALID_OPERATION, writes ? "a write to" : "a read of", " a buffer while ",
            mapping.shown.buffer == buffer.handle ? "it" : "its parent or an overlapping sub-buffer", " is mapped for ",
            mapping.writes() ? "writing" : "reading");
  }
}

inline void require_usable(known_objects& objects, const command& next) {
  for (const use& used : next.uses) {
    const buffer_state& buffer = objects.at(used.buffer);
    require_import_usable(*buffer.memory, used, objects.at(next.queue));
    if (used.kind == access_kind::host_transfer) require_host_access(buffer, !used.writes, used.writes);
    if (used.kind != access_kind::mapping) require_unmapped(objects, buffer, used.writes);
    for (const use& other : next.uses) {
      const allocation& memory = *objects.at(other.buffer).memory;
      require(&memory == buffer.memory.get() || !memory.host_range.overlaps(buffer.memory->host_range),
              CL_INVALID_OPERATION, "two of its buffers were made from overlapping host memory");
    }
  }
}

/// Whether two accesses to one allocation must not run at the same time.
inline bool conflict(const allocation& memory, const access_record& a, const access_record& b) {
  if (!a.writes && !b.writes) return false;
  if (memory.route == import_route::arm || a.bytes.overlaps(b.bytes)) return true;
  if (a.kind == access_kind::mapping && b.kind == access_kind::mapping) return false;
  const bool one_maps = a.kind == access_kind::mapping || b.kind == access_kind::mapping;
  return a.object.overlaps(b.object) && (a.handle != b.handle || one_maps);
}

inline access_record record_of(const buffer_state& buffer, const use& used) {
  return {buffer.handle, buffer.range, buffer.in_allocation(used.part), used.writes, used.kind};
}

inline void merge(history& into, const history& other) {
  for (const auto& [queue, count] : other.commands) into.commands[queue] = std::max(into.commands[queue], count);
  into.incomplete = into.incomplete || other.incomplete;
}

inline history history_before(known_objects& objects, const command& next) {
  history past = objects.at(next.queue).past;
  for (cl_event event : std::span(next.wait_list, next.wait_count)) {
    const auto found = objects.events.find(event);
    merge(past, found != objects.events.end() ? found->second.past : event_state{}.past);
  }
  return past;
}

/// The conflicting commands that nothing orders before this one. They may have ended since.
inline std::vector<shared_event> rivals_of(known_objects& objects, const command& next, history past) {
  std::vector<shared_event> rivals;
  if (past.incomplete) return rivals;
  for (const use& used : next.uses) {
    const buffer_state& buffer = objects.at(used.buffer);
    for (const access_record& earlier : buffer.memory->accesses) {
      if (past.commands[earlier.queue] >= earlier.command) continue;
      if (conflict(*buffer.memory, earlier, record_of(buffer, used))) rivals.push_back(earlier.done);
    }
  }
  return rivals;
}

/// Adds an enqueued command to its queue's history and its allocations' accesses.
inline void remember(const command& made, history past, const shared_event& done) {
  constexpr std::size_t remembered_accesses = 32;
  std::vector<shared_event> dropped;  // Released after the lock.
  const locked objects;
  queue_state& queue = objects->at(made.queue);
  merge(past, queue.past);
  const std::uint64_t position = ++past.commands[queue.number];
  queue.past = past;
  if (made.event != nullptr) objects->events[done.get()] = {1, made.reported_type, past};
  if (!queue.in_order) return;
  for (const use& used : made.uses) {
    const buffer_state& buffer = objects->at(used.buffer);
    auto& accesses = buffer.memory->accesses;
    access_record& added = accesses.emplace_back(record_of(buffer, used));
    added.queue = queue.number;
    added.command = position;
    added.done = done;
    if (accesses.size() <= remembered_accesses) continue;
    dropped.push_back(std::move(accesses.front().done));
    accesses.pop_front();
  }
}

/// Checks a command, has `enqueue` hand it to the driver without blocking, and then waits if it is to block.
inline cl_int submit(const command& next, const std::function<void(chain&)>& enqueue) {
  this_call->blocking = next.blocking;
  if (next.blocking) require_outside_callback();
  history past;
  std::vector<shared_event> rivals;
  {
    const locked objects;
    require_usable(*objects, next);
    past = history_before(*objects, next);
    rivals = rivals_of(*objects, next, past);
  }
  for (const shared_event& rival : rivals) {
    require(ask<cl_int>(driver.clGetEventInfo, rival.get(), CL_EVENT_COMMAND_EXECUTION_STATUS) <= CL_COMPLETE,
            CL_INVALID_OPERATION, "it races with a command on another queue over the same allocation");
  }

  chain steps(next);
  enqueue(steps);
  remember(next, past, steps.last());
  cl_event done = steps.last().get();
  if (const cl_int code = next.blocking ? driver.clWaitForEvents(1, &done) : CL_SUCCESS; code != CL_SUCCESS) {
    locked()->events.erase(done);
    require_accepted(code);
  }
  if (next.event != nullptr) {
    require_accepted(driver.clRetainEvent(done));
    *next.event = done;
  }
  return CL_SUCCESS;
}

/// Submits a command that is one call of the driver.
template <class Enqueue, class... Arguments>
cl_int submit_call(const command& next, Enqueue enqueue, Arguments... arguments) {
  return submit(next, [&](chain& steps) { steps.then(enqueue, arguments...); });
}

}  // namespace haft::test::layer
