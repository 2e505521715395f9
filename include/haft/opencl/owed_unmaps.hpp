// The driver mappings that haft makes for itself, where to end them has failed.
#pragma once

#include <haft/opencl/object.hpp>

#include <array>

namespace haft::detail::cl {

inline result<void> enqueue_unmap(cl_command_queue queue, cl_mem buffer, void* mapped) {
  return check(clEnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, nullptr), "clEnqueueUnmapMemObject");
}

/// Those of one command. No other is queued until they are settled, so there is always room.
class owed_unmaps {
 public:
  result<void> unmap(cl_command_queue queue, cl_mem buffer, void* mapped) {
    auto outcome = enqueue_unmap(queue, buffer, mapped);
    if (outcome) return outcome;
    owed_[owed_[0].buffer ? 1 : 0] = {opencl::object<cl_mem>::share(buffer).value_or({}), mapped};
    return outcome;
  }

  result<void> settle(cl_command_queue queue) {
    for (owed& one : owed_) {
      if (!one.buffer) continue;
      HAFT_TRY(enqueue_unmap(queue, one.buffer.get(), one.mapped));
      one = {};
    }
    return {};
  }

 private:
  struct owed {
    opencl::object<cl_mem> buffer;
    void* mapped;
  };

  std::array<owed, 2> owed_{};
};

}  // namespace haft::detail::cl
