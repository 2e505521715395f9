// What a test can ask of the stand-in for CUDA's driver. README.md says what that is.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace haft::test::stand_in {

struct object_counts {
  int contexts = 0;  ///< References to primary contexts, and other contexts.
  int streams = 0;
  int events = 0;
  int modules = 0;
  int programs = 0;  ///< NVRTC's.
  int allocations = 0;
  int pinned = 0;  ///< Allocated or registered.
  int shared = 0;  ///< Handles, reserved addresses, external memory and semaphores.

  friend bool operator==(const object_counts&, const object_counts&) = default;
};

class control {
 public:
  /// The rules that have been broken since the last time. Any that are left fail the program when it ends.
  virtual std::vector<std::string> take_violations() = 0;
  virtual object_counts live() = 0;

  /// By the function's name in cuda.h or nvrtc.h.
  virtual std::size_t calls(std::string_view function) = 0;
  /// The calls that had to wait for a command, or that wait for the whole device on a real driver.
  virtual std::size_t stalls() = 0;
  virtual void forget_calls() = 0;

  /// While the streams are held, no query lets them run. A call that waits still does.
  virtual void hold(bool is_held) = 0;

  /// Fails the nth call from now, and with `lasts` all after it. 0 fails none. With a name, only that function counts.
  /// Without one, all do but those that give something back and those that switch the thread's context.
  virtual void fail(std::size_t nth, bool lasts, CUresult status, std::string_view function = {}) = 0;
  virtual bool has_struck() = 0;

  /// As after a kernel's fault: the queued commands are dropped, and every call in a context fails.
  virtual void lose_device(bool is_lost) = 0;

  /// Whether this thread is inside the library, whose use of the heap is none of haft's.
  virtual bool is_in_call() = 0;

 protected:
  ~control() = default;
};

/// Null unless the stand-in is the process's libcuda.so.1.
inline control* find() noexcept {
  void* const library = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  void* const entry = library != nullptr ? ::dlsym(library, "haft_stand_in_control") : nullptr;
  return entry != nullptr ? reinterpret_cast<control* (*)()>(entry)() : nullptr;
}

}  // namespace haft::test::stand_in
