// Host memory that the driver has locked in place, so that the device reads and writes it directly.
#pragma once

#include <haft/detail/base/alignment.hpp>
#include <haft/device/device.hpp>
#include <haft/opencl/event.hpp>
#include <haft/opencl/owed_unmaps.hpp>

#include <cstdint>
#include <map>
#include <mutex>

namespace haft::detail::cl {

/// A memory resource. Each allocation is a `CL_MEM_ALLOC_HOST_PTR` buffer that stays mapped and that no command names.
/// It maps on a queue of its own, so that allocating does not wait for the caller's work.
class pinned_pool {
 public:
  pinned_pool(opencl::object<cl_context> context, cl_device_id device) noexcept
      : context_(std::move(context)), device_(device) {}

  pinned_pool(const pinned_pool&) = delete;
  pinned_pool& operator=(const pinned_pool&) = delete;
  ~pinned_pool() { unmap_freed(); }

  result<void*> try_allocate(std::size_t bytes, std::size_t alignment) {
    HAFT_TRY(check_may_wait());
    unmap_freed();
    auto record = or_out_of_memory([] {  // first, so that nothing can fail once the buffer is mapped
      block_map one;
      return result<block_map::node_type>(one.extract(one.try_emplace(0).first));
    });
    HAFT_TRY(record);
    HAFT_TRY(make_queue());
    const std::size_t padded = bytes + alignment - 1;
    if (padded < bytes) return fail(errc::overflow, bytes, " bytes are more than can be addressed");
    auto buffer =
        opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, context_.get(),
                                       cl_mem_flags{CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR}, padded, nullptr);
    HAFT_TRY(buffer);
    cl_int status = CL_SUCCESS;
    auto* const mapped = static_cast<std::byte*>(clEnqueueMapBuffer(
        queue_.get(), buffer->get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, padded, 0, nullptr, nullptr, &status));
    HAFT_TRY(check(status, "clEnqueueMapBuffer"));
    std::byte* const aligned = mapped + (align_up(address_of(mapped), alignment) - address_of(mapped));
    record->key() = address_of(aligned) + bytes;
    record->mapped() = {std::move(*buffer), mapped};
    const std::lock_guard lock(mutex_);  // not before: the map may need a driver's thread that is in `deallocate`
    blocks_.insert(std::move(*record));
    return static_cast<void*>(aligned);
  }

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    return try_allocate(bytes, alignment).value_or(nullptr);
  }

  /// Makes no blocking call, since a thread of the driver may be the last to hold the memory.
  void deallocate(void* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept {
    std::unique_lock lock(mutex_);
    freed_.insert(blocks_.extract(address_of(memory) + bytes));
    lock.unlock();
    unmap_freed();
  }

  /// A block that fails to unmap stays until the next call.
  void unmap_freed() noexcept {
    std::unique_lock lock(mutex_);
    block_map taken;
    taken.swap(freed_);
    lock.unlock();
    if (taken.empty()) return;
    std::erase_if(taken, [this](const auto& one) {
      return enqueue_unmap(queue_.get(), one.second.buffer.get(), one.second.mapped).has_value();
    });
    clFlush(queue_.get());
    lock.lock();
    freed_.merge(taken);
  }

  bool holds(const placement& memory) const {
    const std::lock_guard lock(mutex_);
    const auto found = blocks_.upper_bound(static_cast<std::uintptr_t>(memory.start));
    return found != blocks_.end() && address_of(found->second.mapped) <= memory.start;
  }

 private:
  struct block {
    opencl::object<cl_mem> buffer;
    void* mapped;
  };
  using block_map = std::map<std::uintptr_t, block>;  // by the address of their end

  result<void> make_queue() {
    const std::lock_guard lock(mutex_);
    if (queue_) return {};
    return opencl::object<cl_command_queue>::create("clCreateCommandQueue", create_queue, context_.get(), device_)
        .transform([this](opencl::object<cl_command_queue> made) { queue_ = std::move(made); });
  }

  static std::uintptr_t address_of(const void* memory) noexcept { return reinterpret_cast<std::uintptr_t>(memory); }

  opencl::object<cl_context> context_;
  cl_device_id device_;
  opencl::object<cl_command_queue> queue_;
  mutable std::mutex mutex_;
  block_map blocks_;
  block_map freed_;
};

}  // namespace haft::detail::cl
