// One GPU API with its types erased: its raw calls, which are the baselines, and haft's tensors on it.
#pragma once

#include "resample_task.hpp"

#include <haft/runtime/runtime.hpp>

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace kernel_bench {

/// Each API has two large buffers.
enum class end { source, destination };

class api {
 public:
  api() = default;
  api(const api&) = delete;
  api& operator=(const api&) = delete;
  virtual ~api() = default;

  virtual std::string device_name() const = 0;
  virtual bool is_gpu() const = 0;

  /// Makes both buffers as large as this, or as the device allows, and gives their size.
  virtual std::size_t make_buffers(std::size_t bytes) = 0;
  virtual void write_source(std::size_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read_destination(std::span<std::byte> bytes) = 0;
  /// These only enqueue.
  virtual void copy_bytes(std::size_t bytes) = 0;
  virtual void launch_nothing() = 0;
  virtual void upload_pinned(std::size_t bytes) = 0;
  virtual void download_pinned(std::size_t bytes) = 0;
  virtual void finish() = 0;

  virtual haft::any_tensor tensor_in(end buffer, const haft::tensor_info& info, std::int64_t origin = 0) = 0;
  /// A call of `copy` on typed handles, from u8 pixels in the source to f32 planes in the destination.
  virtual std::function<void()> typed_copy(const haft::strided_nd<4>& pixels, const haft::strided_nd<4>& planes,
                                           const haft::affine& conversion) = 0;
  /// From the frames that the source starts with, or copies of them, to the destination.
  virtual std::function<void()> resampler(const resample_task& task) = 0;
  virtual haft::allocator pinned() = 0;
  /// This one fails on an API that exports no memory.
  virtual haft::result<haft::any_tensor> allocate_shareable(const haft::tensor_info& info) = 0;
  virtual haft::result<haft::any_tensor> import_tensor(const haft::any_tensor& from) = 0;
};

struct api_entry {
  std::string name;
  bool has_pinned_calls;  ///< Whether `upload_pinned` and `download_pinned` do anything.
  std::unique_ptr<api> (*open)(const char* device_name);
};

/// Those that the program was built with.
const std::vector<api_entry>& all_apis();

}  // namespace kernel_bench
