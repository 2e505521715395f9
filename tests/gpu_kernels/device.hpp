// A device of any GPU API, as far as the kernels' tests need one.
#pragma once

#include "support/test.hpp"

#include <haft/detail/gpu_kernels/kernel_cache.hpp>

#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

namespace haft::test {

namespace kernels = detail::gpu;
using raw_bytes = std::vector<std::byte>;

/// A buffer that haft did not make.
struct raw_buffer {
  kernels::buffer_id id{};

  raw_buffer() = default;
  raw_buffer(const raw_buffer&) = delete;
  raw_buffer& operator=(const raw_buffer&) = delete;
  virtual ~raw_buffer() = default;

  /// Waits for all that is queued.
  virtual raw_bytes read() const = 0;

  /// From now on no kernel may read the first bytes. Only a simulator can tell.
  virtual void forbid_reading(std::size_t /*bytes*/) {}
};

struct kernel_device {
  kernel_device() = default;
  kernel_device(const kernel_device&) = delete;
  kernel_device& operator=(const kernel_device&) = delete;
  virtual ~kernel_device() = default;

  virtual kernels::kernel_driver& driver() = 0;

  /// With an alignment below 16, the buffer is aligned no better than that, if the API can make such a one.
  virtual std::unique_ptr<raw_buffer> make_buffer(const raw_bytes& contents, std::size_t alignment) = 0;

  kernels::kernel_limits limits() { return driver().limits().value(); }
};

/// Each API's file adds itself.
inline auto& kernel_apis() {
  static std::map<std::string, std::unique_ptr<kernel_device> (*)()> all;
  return all;
}

template <class Device>
bool add_kernel_api(const char* name) {
  kernel_apis()[name] = []() -> std::unique_ptr<kernel_device> { return std::make_unique<Device>(); };
  return true;
}

/// A device of the API that HAFT_TEST_API names: opencl, unless it says gles.
class any_api {
  std::unique_ptr<kernel_device> device_ = kernel_apis().at(name())();

  static std::string name() {
    const char* const given = std::getenv("HAFT_TEST_API");
    return given != nullptr ? given : "opencl";
  }

 public:
  kernel_device& gpu = *device_;
};

}  // namespace haft::test
