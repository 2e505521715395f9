// How a test watches and steers the OpenCL test layer. README.md has its modes and rules.
#pragma once

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif
#include <CL/cl.h>

#include <cstddef>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

namespace haft::test::layer {

/// Fills a mapping whose contents are undefined: before the map completes, under WRITE_INVALIDATE_REGION, after unmap.
inline constexpr std::uint8_t poison = 0xDB;

/// The objects to which the application holds a reference. The driver's own references don't count.
struct object_counts {
  int buffers = 0;
  int events = 0;
  int queues = 0;
  int contexts = 0;
  int programs = 0;
  int kernels = 0;

  friend bool operator==(const object_counts&, const object_counts&) = default;
  friend std::ostream& operator<<(std::ostream& out, const object_counts& live) {
    return out << live.buffers << " buffers, " << live.events << " events, " << live.queues << " queues, "
               << live.contexts << " contexts, " << live.programs << " programs, " << live.kernels << " kernels";
  }
};

/// A call that has returned. Fields that its function lacks are zero; one failed by `fail_call` has only `buffer`.
struct call {
  std::string_view function;
  cl_int result = CL_SUCCESS;
  cl_mem buffer = nullptr;  ///< The one made, or else the first one named.
  cl_bitfield flags = 0;    ///< Map flags or memory flags.
  std::size_t offset = 0;
  std::size_t size = 0;
  bool blocking = false;
  std::vector<std::int64_t> properties;  ///< An import's list without its final 0; Qualcomm's type, policy and fd.
  std::string reason;                    ///< Why the layer refused the call.
};

/// What a driver with memory of its own would send over the bus, in reads, writes, maps and unmaps.
struct bus_bytes {
  std::size_t up = 0;
  std::size_t down = 0;

  friend bool operator==(const bus_bytes&, const bus_bytes&) = default;
  friend std::ostream& operator<<(std::ostream& out, const bus_bytes& moved) {
    return out << moved.up << " bytes up, " << moved.down << " down";
  }
};

/// A mapping whose unmap has not been enqueued.
struct active_map {
  cl_mem buffer;
  cl_map_flags flags;
  std::size_t offset;
  std::size_t size;
  void* address;
};

/// Every function may be called from any thread.
class [[gnu::visibility("default")]] control {
 public:
  /// The value of HAFT_TEST_DRIVER.
  virtual std::string_view mode() const = 0;

  virtual object_counts live() const = 0;
  virtual std::vector<active_map> maps() const = 0;

  /// Calls since `forget_calls`, failed ones too: of one function, such as "clEnqueueMapBuffer", or of all.
  /// Aborts on a name that the layer does not know, so that a misspelling can't pass for no calls.
  virtual std::size_t calls(std::string_view function) const = 0;
  virtual std::size_t total_calls() const = 0;
  /// The last 1024 calls since `forget_calls`, in the order in which they returned.
  virtual std::vector<call> log() const = 0;
  /// Since `forget_calls`. A `CL_MEM_ALLOC_HOST_PTR` buffer is mapped for nothing.
  virtual bus_bytes traffic() const = 0;
  virtual void forget_calls() = 0;

  /// The rules broken since this was last called, each as "function: what was wrong".
  virtual std::vector<std::string> take_violations() = 0;

  /// While a user event is not set, only events may be released. Tests hold queues with user events and break that rule
  /// freely, so it counts only for the user events that are made after this is switched on.
  virtual void watch_user_events(bool watches) = 0;

  /// Makes the `nth` next call of `function` (1 is the very next) fail once with `code`, and do nothing. A failing
  /// clFinish or clWaitForEvents does wait first. Replaces any failure that is still to come.
  virtual void fail_call(std::string_view function, std::size_t nth, cl_int code) = 0;
  /// The same, counting every function but retains, releases and the look-up of extension functions.
  virtual void fail_any_call(std::size_t nth, cl_int code) = 0;
  /// Withdraws the failure that is still to come. Returns whether there was one: false once it has struck.
  virtual bool cancel_failure() = 0;
  /// As `fail_any_call`, and every later call fails too, until `cancel_failure`. It spares a later
  /// clSetUserEventStatus, without which a queue would wait for ever.
  virtual void fail_calls_from(std::size_t nth, cl_int code) = 0;
  /// Whether the failure that was last ordered has struck, and is not cancelled.
  virtual bool has_struck() const = 0;

  /// Whether this thread is inside an OpenCL call, where what is allocated is the driver's or the layer's.
  virtual bool is_in_call() const = 0;

 protected:
  ~control() = default;
};

inline constexpr const char* control_function = "clGetTestControlHAFT";

/// The loaded layer, or null if there is none.
inline control* find() {
  static control* const found = []() -> control* {
    cl_platform_id platform = nullptr;
    if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS) return nullptr;
    void* const address = clGetExtensionFunctionAddressForPlatform(platform, control_function);
    return address != nullptr ? reinterpret_cast<control* (*)()>(address)() : nullptr;
  }();
  return found;
}

}  // namespace haft::test::layer
