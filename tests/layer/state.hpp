// What the layer knows of the application's objects.
#pragma once

#include "driver.hpp"
#include "files.hpp"
#include "modes.hpp"

#include <deque>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <set>

namespace haft::test::layer {

/// The commands known to end before some point: for each queue's number, how many of its commands.
struct history {
  std::map<std::uint64_t, std::uint64_t> commands;
  bool incomplete = false;  ///< The point also follows something that the layer can't trace, such as a user event.
};

enum class access_kind { host_transfer, device_transfer, kernel, mapping };

/// A command's access to an allocation, remembered in case it is still under way.
struct access_record {
  cl_mem handle;
  byte_range object;  ///< The buffer or sub-buffer, within the allocation.
  byte_range bytes;   ///< Within the allocation; empty where the layer does not know them.
  bool writes;
  access_kind kind;
  std::uint64_t queue = 0;
  std::uint64_t command = 0;
  shared_event done = nullptr;
};

/// The memory of a buffer, shared with its sub-buffers.
struct allocation {
  import_route route = import_route::none;
  std::byte* host = nullptr;  ///< The application's address for it, if it gave one.
  byte_range host_range;      ///< Empty unless it was made from host memory.
  bool aliased = false;       ///< The device works in memory that the application can also reach.
  bool writable = true;
  bool is_protected = false;
  bool acquired = false;
  bool has_destructor_callback = false;
  std::optional<buffer_file> file;
  std::vector<cl_mem_properties> properties;
  std::deque<access_record> accesses;
};

struct buffer_state {
  int references = 1;
  int sub_buffers = 0;
  cl_mem handle = nullptr;
  cl_mem parent = nullptr;
  cl_mem_flags flags = 0;
  byte_range range;  ///< Within the allocation.
  std::shared_ptr<allocation> memory;

  byte_range in_allocation(byte_range part) const { return {range.offset + part.offset, part.size}; }
};

struct queue_state {
  int references = 1;
  std::uint64_t number = 0;
  bool in_order = true;
  bool profiling = false;
  history past;
};

struct event_state {
  int references = 1;
  cl_command_type type = 0;  ///< If not 0, reported in place of the command that the driver really ran.
  history past{.commands = {}, .incomplete = true};
};

struct kernel_argument {
  cl_mem buffer;
  std::weak_ptr<allocation> memory;  ///< Tells the buffer from a later one at the same address.
  bool is_const;
};

struct kernel_state {
  int references = 1;
  std::map<cl_uint, kernel_argument> buffers;
  std::map<cl_uint, std::size_t> argument_bytes;
};

struct plain_state {
  int references = 1;
};

struct mapping_state {
  active_map shown{};
  std::shared_ptr<allocation> memory;
  byte_range object;                ///< The buffer or sub-buffer, within the allocation.
  void* driver_address = nullptr;   ///< Null if the mapping is a copy, of which the driver knows nothing.
  std::vector<std::byte> storage;   ///< The copy, unless it lies in the application's own memory.
  std::vector<std::byte> original;  ///< What a read-only mapping must still hold at its end.
  bool finished = false;            ///< No command will touch it again.

  bool writes() const { return shown.flags != CL_MAP_READ; }
  byte_range part() const { return {shown.offset, shown.size}; }
  byte_range bytes() const { return {object.offset + shown.offset, shown.size}; }
};

struct known_objects {
  std::map<cl_mem, buffer_state> buffers;  ///< A released buffer stays for as long as it has sub-buffers.
  std::map<cl_event, event_state> events;
  std::map<cl_command_queue, queue_state> queues;
  std::map<cl_context, plain_state> contexts;
  std::map<cl_program, plain_state> programs;
  std::map<cl_kernel, kernel_state> kernels;
  std::list<mapping_state> mappings;
  std::list<mapping_state> ended_mappings;  ///< Kept a while, so that their addresses are not used again at once.
  std::uint64_t queues_made = 0;
  /// PoCL 3.1 crashes when a user event fails a command whose event nobody holds. So for as long as any user event
  /// is unset, the layer holds the events of all new commands.
  int unset_user_events = 0;
  std::vector<shared_event> held_events;
  bool watches_user_events = false;
  std::set<cl_event> watched_user_events;  ///< That are not set yet.

  auto& table(cl_mem) { return buffers; }
  auto& table(cl_event) { return events; }
  auto& table(cl_command_queue) { return queues; }
  auto& table(cl_context) { return contexts; }
  auto& table(cl_program) { return programs; }
  auto& table(cl_kernel) { return kernels; }

  buffer_state& at(cl_mem handle) { return held(handle, CL_INVALID_MEM_OBJECT, "buffer"); }
  event_state& at(cl_event handle) { return held(handle, CL_INVALID_EVENT, "event"); }
  queue_state& at(cl_command_queue handle) { return held(handle, CL_INVALID_COMMAND_QUEUE, "queue"); }
  plain_state& at(cl_context handle) { return held(handle, CL_INVALID_CONTEXT, "context"); }
  plain_state& at(cl_program handle) { return held(handle, CL_INVALID_PROGRAM, "program"); }
  kernel_state& at(cl_kernel handle) { return held(handle, CL_INVALID_KERNEL, "kernel"); }

 private:
  template <class Handle>
  auto held(Handle handle, cl_int code, const char* kind) -> decltype((table(handle).begin()->second)) {
    const auto found = table(handle).find(handle);
    require(found != table(handle).end(), code, "the ", kind, " has been released, or never existed");
    return found->second;
  }
};

/// The only way to the objects: it holds their lock while it lives. `locked()->at(buffer)` holds it for one statement.
class locked {
 public:
  known_objects* operator->() const { return &shared().objects; }
  known_objects& operator*() const { return shared().objects; }

 private:
  struct guarded {
    std::mutex mutex;
    known_objects objects;
  };

  static guarded& shared() {
    static auto* const only = new guarded;  // Never freed: callbacks can outlive main.
    return *only;
  }

  std::scoped_lock<std::mutex> lock_{shared().mutex};
};

}  // namespace haft::test::layer
