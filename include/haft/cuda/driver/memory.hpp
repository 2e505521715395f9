// The memory that a context has allocated, adopted or imported, by its address.
#pragma once

#include <haft/cuda/driver/queue.hpp>

#include <map>
#include <mutex>
#include <optional>

namespace haft::detail::cu {

using gpu::buffer_id;

// A buffer's id is its address on the device.
inline buffer_id id_of(CUdeviceptr address) noexcept { return static_cast<buffer_id>(address); }
inline CUdeviceptr address_of(buffer_id id, std::size_t offset = 0) noexcept {
  return static_cast<CUdeviceptr>(id) + offset;
}
inline CUdeviceptr address_of(const void* pointer) noexcept { return reinterpret_cast<std::uintptr_t>(pointer); }

/// What the driver knows of an address.
struct pointer_facts {
  unsigned type = 0;  ///< A `CUmemorytype`, or 0 for pageable memory.
  unsigned is_managed = 0;
  int ordinal = 0;
  CUdeviceptr on_device = 0;  ///< The address by which this context's kernels reach it, or 0.
  CUdeviceptr base = 0;       ///< Of its allocation.
  std::size_t bytes = 0;

  static result<pointer_facts> of(const native_context& in, const void* pointer) {
    pointer_facts found;
    std::array questions{CU_POINTER_ATTRIBUTE_MEMORY_TYPE,      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                         CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,   CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                         CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, 6> answers{&found.type,      &found.is_managed, &found.ordinal,
                                 &found.on_device, &found.base,       &found.bytes};
    HAFT_TRY(in.call("cuPointerGetAttributes", cuPointerGetAttributes, static_cast<unsigned>(questions.size()),
                     questions.data(), answers.data(), address_of(pointer)));
    return found;
  }
};

/// Memory that `cuMemFree` takes. That call waits for the whole device, and a free in the stream's order does not.
struct device_memory final : resource {
  explicit device_memory(const native_context& in) noexcept : context(in) {}

  bool release_in(CUstream stream) noexcept override {
    if (!may_free_in_order) return false;
    may_free_in_order = false;
    if (context.status_of(cuMemFreeAsync, address.get(), stream) != CUDA_SUCCESS) return false;
    address.release();
    return true;
  }

  const native_context& context;
  memory_object address;
  bool may_free_in_order = context.device.has_memory_pools;
};

struct pinned_host_memory final : resource {
  object<void*, &function_table::cuMemFreeHost> address;
};

/// Counts the references to each buffer, and retires it after the last.
class buffer_table {
  struct entry {
    std::unique_ptr<resource> memory{};
    std::size_t bytes = 0;
    std::size_t references = 1;
  };
  using entries = std::map<buffer_id, entry>;

 public:
  /// Makes no driver call. The queue outlives it.
  explicit buffer_table(queue& of) noexcept : queue_(of), context_(*of.context) {}

  /// Takes over memory that no command has used yet.
  result<gpu::buffer> add(CUdeviceptr address, std::size_t bytes, std::unique_ptr<resource> memory) {
    const result<void> added = insert(id_of(address), bytes, memory);
    if (added) return gpu::buffer(queue_, id_of(address));
    queue_.stream.retire(std::move(memory));
    return added.error();
  }

  /// It may be used from this point of the stream on. During a capture it comes by way of `aside`, as it would
  /// otherwise belong to the graph.
  result<gpu::buffer> allocate(std::size_t bytes, CUstream aside) {
    const bool is_captured = queue_.stream.is_captured();
    HAFT_TRY_ASSIGN(gpu::buffer made, allocate_in(is_captured ? aside : queue_.stream.get(), bytes));
    if (is_captured) HAFT_TRY(context_.call("cuStreamSynchronize", cuStreamSynchronize, aside));
    return made;
  }

  result<gpu::buffer> allocate_in(CUstream stream, std::size_t bytes) {
    queue_.stream.collect();
    HAFT_TRY_ASSIGN(auto made, make<device_memory>(context_));
    HAFT_TRY_ASSIGN(made->address,
                    context_.device.has_memory_pools
                        ? memory_object::create(context_, "cuMemAllocAsync", cuMemAllocAsync, bytes, stream)
                        : memory_object::create(context_, "cuMemAlloc", cuMemAlloc, bytes));
    const CUdeviceptr address = made->address.get();
    return add(address, bytes, std::move(made));
  }

  /// Takes over an allocation of the caller's. If this fails, that is still the caller's. It goes back by `cuMemFree`,
  /// since driver 580 may keep memory from `cuMemAlloc` long after a `cuMemFreeAsync` of it has run.
  result<gpu::buffer> adopt(const gpu::native_buffer& given) {
    HAFT_TRY_ASSIGN(auto made, make<device_memory>(context_));
    device_memory& adopted = *made;
    adopted.may_free_in_order = false;
    std::unique_ptr<resource> memory = std::move(made);
    HAFT_TRY(insert(given.id, given.bytes, memory));
    adopted.address = {context_, address_of(given.id)};
    return gpu::buffer(queue_, given.id);
  }

  result<gpu::pinned_memory> pin(std::size_t bytes) {
    queue_.stream.collect();
    HAFT_TRY_ASSIGN(auto made, make<pinned_host_memory>());
    HAFT_TRY_ASSIGN(made->address,
                    decltype(made->address)::create(context_, "cuMemHostAlloc", cuMemHostAlloc, bytes,
                                                    unsigned{CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP}));
    void* const address = made->address.get();
    HAFT_TRY_ASSIGN(gpu::buffer backing, add(address_of(address), bytes, std::move(made)));
    return gpu::pinned_memory{std::move(backing), static_cast<std::byte*>(address)};
  }

  /// Null for memory that the caller has only lent.
  gpu::buffer share(buffer_id id) noexcept {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find(id);
    if (found == entries_.end()) return {};
    ++found->second.references;
    return {queue_, id};
  }

  void release(buffer_id id) noexcept {
    std::unique_lock lock(mutex_);
    const auto found = entries_.find(id);
    if (--found->second.references != 0) return;
    std::unique_ptr<resource> memory = std::move(entries_.extract(found).mapped().memory);
    lock.unlock();
    queue_.stream.retire(std::move(memory));
  }

  /// For a buffer from `allocate_in` that a graph has come to depend on. It is never freed.
  void leave_allocated(buffer_id id) noexcept {
    const std::lock_guard lock(mutex_);
    auto& memory = static_cast<device_memory&>(*entries_.find(id)->second.memory);
    memory.address.release();
    memory.may_free_in_order = false;
  }

  /// The one of these buffers that has the address.
  std::optional<gpu::native_buffer> find(CUdeviceptr address) noexcept {
    const std::lock_guard lock(mutex_);
    auto found = entries_.upper_bound(id_of(address));
    if (found == entries_.begin()) return std::nullopt;
    --found;
    if (address >= address_of(found->first, found->second.bytes)) return std::nullopt;
    return gpu::native_buffer{found->first, found->second.bytes};
  }

  /// The core asks for buffers where it may not throw.
  template <class Resource, class... Arguments>
  static result<std::unique_ptr<Resource>> make(const Arguments&... arguments) {
    return or_out_of_memory(
        [&] { return result<std::unique_ptr<Resource>>(std::make_unique<Resource>(arguments...)); });
  }

 private:
  /// Moves from `memory` only if it succeeds.
  result<void> insert(buffer_id id, std::size_t bytes, std::unique_ptr<resource>& memory) {
    return or_out_of_memory([&]() -> result<void> {
      const std::lock_guard lock(mutex_);
      const auto [place, is_new] = entries_.try_emplace(id);
      if (!is_new) return fail(errc::invalid_argument, "haft owns this allocation already");
      place->second = {std::move(memory), bytes};
      return {};
    });
  }

  queue& queue_;
  const native_context& context_;
  std::mutex mutex_;
  entries entries_;
};

}  // namespace haft::detail::cu
