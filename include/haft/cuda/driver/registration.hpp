// Makes host memory reachable from the device, for any number of imports that overlap.
#pragma once

#include <haft/cuda/driver/memory.hpp>

#include <algorithm>
#include <memory>
#include <mutex>

namespace haft::detail::cu {

/// Bytes that haft has registered. CUDA lets a process register each byte once, whatever the context.
struct registered_range {
  std::shared_ptr<const native_context> context;
  std::byte* first = nullptr;
  std::size_t bytes = 0;
  bool is_writable = true;
  std::size_t users = 1;
  registered_range* next = nullptr;

  CUdeviceptr begin() const noexcept { return address_of(first); }
  CUdeviceptr end() const noexcept { return begin() + bytes; }
};

/// It is in order of address, and has nothing to destroy, so an import may outlive `main`.
struct range_list {
  std::mutex mutex;
  registered_range* first = nullptr;
};

/// Each shared library has its own, as with `functions`.
HAFT_DETAIL_HIDDEN inline range_list all_ranges;

/// One import's share in the ranges that cover its bytes. It registers those that are not covered yet, unless the
/// caller has pinned them.
class registration {
 public:
  registration() = default;
  registration(const registration&) = delete;
  registration& operator=(const registration&) = delete;
  /// The device has to be done with the memory.
  ~registration() {
    const std::lock_guard lock(list_.mutex);
    for (registered_range** link = &list_.first; *link != nullptr;) {
      registered_range& one = **link;
      if (std::max(one.begin(), begin_) >= std::min(one.end(), end_) || --one.users != 0) {
        link = &one.next;
        continue;
      }
      one.context->status_of(cuMemHostUnregister, one.first);
      delete std::exchange(*link, one.next);
    }
  }

  /// Call it once. It gives the address of the first byte on the device.
  result<CUdeviceptr> cover(const std::shared_ptr<const native_context>& in, host_bytes memory, bool is_written) {
    const std::lock_guard lock(list_.mutex);
    begin_ = end_ = address_of(memory.data());
    const CUdeviceptr last = begin_ + memory.size();
    CUdeviceptr on_device = 0;
    for (registered_range** link = &list_.first; end_ < last;) {
      while (*link != nullptr && (*link)->end() <= end_) link = &(*link)->next;
      const auto done = static_cast<std::size_t>(end_ - begin_);
      if (*link != nullptr && (*link)->begin() <= end_) {
        if (is_written && !(*link)->is_writable) {
          return fail(errc::read_only, "another import has registered this memory as read-only; end that first");
        }
        ++(*link)->users;
        end_ = (*link)->end();
      } else {
        const CUdeviceptr gap_end = *link != nullptr ? std::min((*link)->begin(), last) : last;
        HAFT_TRY(fill_gap(in, memory.subspan(done, static_cast<std::size_t>(gap_end - end_)), is_written, *link));
        end_ = gap_end;
      }
      HAFT_TRY_ASSIGN(const pointer_facts facts, pointer_facts::of(*in, memory.data() + done));
      if (done == 0) on_device = facts.on_device;
      if (on_device == 0 || facts.on_device != on_device + done) {
        return fail(errc::unsupported, in->device.name,
                    " has no single range of addresses for this memory, which is pinned in parts or not for it");
      }
    }
    return on_device;
  }

 private:
  /// A new range goes in before `next`.
  static result<void> fill_gap(const std::shared_ptr<const native_context>& in, host_bytes gap, bool is_written,
                               registered_range*& next) {
    HAFT_TRY_ASSIGN(const pointer_facts facts, pointer_facts::of(*in, gap.data()));
    if (facts.type == CU_MEMORYTYPE_DEVICE && facts.is_managed == 0) {
      return fail(errc::invalid_argument, "this is the device's memory; import it with cuda::buffer");
    }
    if (facts.type != 0 && address_of(gap.data()) + gap.size() <= facts.base + facts.bytes) return {};

    auto made = std::make_unique<registered_range>(registered_range{in, gap.data(), gap.size()});
    constexpr unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    CUresult status = in->status_of(cuMemHostRegister, gap.data(), gap.size(), flags);
    // Pages that the host may only read, such as a file's weights, need another flag, which not every device has.
    if (status != CUDA_SUCCESS && status != CUDA_ERROR_OUT_OF_MEMORY && !is_written &&
        in->status_of(cuMemHostRegister, gap.data(), gap.size(), flags | CU_MEMHOSTREGISTER_READ_ONLY) ==
            CUDA_SUCCESS) {
      status = CUDA_SUCCESS;
      made->is_writable = false;
    }
    HAFT_TRY(check(status, "cuMemHostRegister"));
    made->next = next;
    next = made.release();
    return {};
  }

  range_list& list_ = all_ranges;
  CUdeviceptr begin_ = 0;  // it counts as a user of each range that meets these bytes
  CUdeviceptr end_ = 0;
};

}  // namespace haft::detail::cu
