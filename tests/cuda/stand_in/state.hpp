// The stand-in's objects, and what every one of its entry points does first.
#pragma once

#include "control.hpp"

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

namespace haft::test::stand_in {

struct context {
  int device = 0;
  bool is_primary = false;
  int references = 0;
};

/// Whatever a command can need.
struct needed {
  bool is_ready = true;  ///< Memory from a pool is not, until its stream has come to the allocation.
  bool is_gone = false;
};
using needs = std::vector<std::shared_ptr<needed>>;

struct stream;

/// After so many of a stream's commands.
struct point {
  std::shared_ptr<stream> of;
  std::uint64_t count = 0;
};

struct command {
  std::string what;
  std::function<void()> work{};
  needs uses{};  ///< A command with none is the stand-in's own, and runs even once the device is lost.
  std::vector<point> after{};
};

struct stream {
  context* in = nullptr;
  bool is_default = false;
  std::thread::id owner{};  ///< Of a per-thread default stream.
  bool is_legacy = false;
  bool is_blocking = true;  ///< It keeps order with the legacy stream.
  std::deque<command> pending{};
  std::uint64_t queued = 0;
  int queries = 0;
  bool is_captured = false;
  bool is_invalidated = false;
  std::vector<command> captured{};
};

enum class memory_kind { plain, pooled, pinned, registered, mapped, external };

struct allocation : needed {
  memory_kind kind = memory_kind::plain;
  context* in = nullptr;
  int device = 0;
  unsigned long long id = 0;
  std::byte* first = nullptr;
  std::size_t bytes = 0;
  bool is_accessible = true;

  bool is_on_host() const { return kind == memory_kind::pinned || kind == memory_kind::registered; }
};

/// The objects of one kind, whose handles are their addresses.
template <class Object>
class table {
 public:
  template <class Handle>
  CUresult add(Handle* handle, std::shared_ptr<Object> made) {
    *handle = reinterpret_cast<Handle>(made.get());
    all[made.get()] = std::move(made);
    return CUDA_SUCCESS;
  }
  /// A handle that is not live is a violation, and ends the call.
  std::shared_ptr<Object> operator[](const void* handle) const;
  std::shared_ptr<Object> take(const void* handle) {
    std::shared_ptr<Object> found = (*this)[handle];
    all.erase(handle);
    return found;
  }

  std::map<const void*, std::shared_ptr<Object>> all;
};

struct state {
  std::recursive_mutex mutex;
  object_counts live;
  std::vector<std::string> violations;
  std::map<std::string, std::size_t, std::less<>> calls;
  std::size_t stalls = 0;
  bool is_initialised = false;
  bool is_held = false;
  bool is_lost = false;
  int captures = 0;

  table<context> contexts;
  table<stream> streams;
  std::vector<std::shared_ptr<stream>> running;  ///< Also the default ones, and those destroyed with commands left.
  std::map<std::uintptr_t, std::shared_ptr<allocation>> memory;
};

state& all();

/// Ends an entry point with a status.
struct refusal {
  CUresult status;
};

/// Records a broken rule, and ends the call.
[[noreturn]] void violate(const std::string& rule, CUresult status = CUDA_ERROR_INVALID_VALUE);
inline void require(bool holds, const char* rule) {
  if (!holds) violate(rule);
}
/// The same, but the call goes on.
void note_violation(const std::string& rule);

template <class Object>
std::shared_ptr<Object> table<Object>::operator[](const void* handle) const {
  const auto found = all.find(handle);
  if (found == all.end()) violate("the handle is not that of a live object", CUDA_ERROR_INVALID_HANDLE);
  return found->second;
}

/// What kind of call an entry point is, as flags.
enum call_kind : unsigned {
  anywhere = 0,
  in_context = 1,  ///< It needs a current context, and fails once the device is lost.
  unsafe = 2,      ///< It breaks every capture of the process, unless the thread's mode is relaxed.
  undoes = 4,      ///< It gives something back, or switches the context. It is failed only by its name.
  asks = 8,        ///< Its failure reports that of an earlier command, so by then no command is left to run.
  uninitialised = 16,
};

CUresult run_call(const char* function, unsigned kind, const std::function<CUresult()>& body);

/// It takes nothing from the heap before the call has begun, since a test may be failing that.
CUresult enter(const char* function, unsigned kind, const auto& body) {
  return run_call(function, kind, std::cref(body));
}

// contexts.cpp
context& current();
bool has_current();
inline bool is_older_device(int device) { return device == 1; }

// streams.cpp
std::shared_ptr<stream> stream_of(CUstream handle);
CUresult enqueue(CUstream handle, command next);
/// For a call that waits. It counts as a stall if any command is left.
void drain(CUstream handle);
void run_all();
void break_captures();
/// For an object that is being destroyed.
void mark_gone(needed& object);

// memory.cpp
std::shared_ptr<allocation> allocation_at(std::uintptr_t address);
/// The memory that the device reaches these bytes in.
std::shared_ptr<allocation> reached(std::uintptr_t address, std::size_t bytes);
CUdeviceptr add_allocation(memory_kind kind, void* first, std::size_t bytes);
std::shared_ptr<allocation> take_allocation(std::uintptr_t address, std::initializer_list<memory_kind> kinds);

}  // namespace haft::test::stand_in
