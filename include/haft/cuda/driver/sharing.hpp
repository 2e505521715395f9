// Makes memory that other APIs can import, and imports their memory and semaphores. CUDA exports no semaphore.
#pragma once

#include <haft/cuda/driver/memory.hpp>
#include <haft/detail/base/alignment.hpp>
#include <haft/detail/gpu/imports.hpp>
#include <haft/detail/gpu/sharing_driver.hpp>

#include <memory>

namespace haft::detail::cu {

class shared_memory final : public gpu::sharing_driver {
 public:
  /// Makes no driver call. Both outlive it.
  shared_memory(queue& on, buffer_table& buffers) noexcept : queue_(on), context_(*on.context), buffers_(buffers) {}

  result<gpu::gpu_identity> identity() override { return gpu::gpu_identity{context_.device.uuid}; }

  result<gpu::exported_allocation> make_memory(std::size_t bytes) override {
    if (!context_.device.exports_memory) {
      return fail(errc::unsupported, "CUDA exports no memory on ", context_.device.name,
                  "; allocate it with vulkan::shareable");
    }
    CUmemAllocationProp properties{};
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.requestedHandleTypes = handle_type;
    properties.location = location();
    std::size_t granularity = 1;
    HAFT_TRY(context_.call("cuMemGetAllocationGranularity", cuMemGetAllocationGranularity, &granularity, &properties,
                           CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    const std::size_t whole = align_up(bytes, granularity);
    HAFT_TRY_ASSIGN(const allocation made,
                    allocation::create(context_, "cuMemCreate", cuMemCreate, whole, &properties, 0ULL));
    int fd = -1;
    HAFT_TRY(context_.call("cuMemExportToShareableHandle", cuMemExportToShareableHandle, &fd, made.get(), handle_type,
                           0ULL));
    const sys::unique_fd exported(fd);
    HAFT_TRY_ASSIGN(sys::unique_fd kept, sys::unique_fd::duplicate(fd));  // which is closed on exec
    return gpu::exported_allocation{{.gpu = {context_.device.uuid}, .bytes = whole, .is_from_cuda = 1},
                                    std::move(kept)};
  }

  result<gpu::buffer> import_memory(const gpu::export_facts& facts, int fd) override {
    const auto bytes = static_cast<std::size_t>(facts.bytes);
    return facts.is_from_cuda != 0 ? import_from_cuda(fd, bytes) : import_opaque(fd, bytes);
  }

  /// The core takes a stream that is being captured for one that this thread cannot reach.
  result<void> wait_from_afar() override { return refused_in_capture(); }

  bool imports_semaphores() const noexcept override { return true; }

  result<std::unique_ptr<gpu::semaphore>> import_semaphore(int fd) override {
    auto made = std::make_unique<imported_semaphore>(queue_, std::make_unique<semaphore_handle>());
    HAFT_TRY_ASSIGN(sys::unique_fd given, sys::unique_fd::duplicate(fd));
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC described{};
    described.type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD;
    described.handle.fd = given.get();
    HAFT_TRY_ASSIGN(made->held->handle, semaphore_object::create(context_, "cuImportExternalSemaphore",
                                                                 cuImportExternalSemaphore, &described));
    given.release();  // a successful import takes the fd
    return std::unique_ptr<gpu::semaphore>(std::move(made));
  }

 private:
  static constexpr CUmemAllocationHandleType handle_type = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  using allocation = object<CUmemGenericAllocationHandle, &function_table::cuMemRelease>;
  using external_object = object<CUexternalMemory, &function_table::cuDestroyExternalMemory>;
  using semaphore_object = object<CUexternalSemaphore, &function_table::cuDestroyExternalSemaphore>;

  /// Addresses that have been reserved. A mapping keeps its allocation alive.
  struct address_range final : resource {
    address_range(const native_context& in, std::size_t length) noexcept : context(in), bytes(length) {}
    ~address_range() override {
      if (context.is_abandoned) return;
      if (is_mapped) context.status_of(cuMemUnmap, first, bytes);
      if (first != 0) context.status_of(cuMemAddressFree, first, bytes);
    }

    const native_context& context;
    std::size_t bytes;
    CUdeviceptr first = 0;
    bool is_mapped = false;
  };

  struct external_memory final : resource {
    external_object imported;
    memory_object mapped;
  };

  struct semaphore_handle final : resource {
    semaphore_object handle;
  };

  struct imported_semaphore final : gpu::semaphore {
    imported_semaphore(queue& in, std::unique_ptr<semaphore_handle> of) noexcept : on(in), held(std::move(of)) {}
    imported_semaphore(const imported_semaphore&) = delete;
    imported_semaphore& operator=(const imported_semaphore&) = delete;
    ~imported_semaphore() override { on.stream.retire(std::move(held)); }

    result<void> signal(buffer_id /*memory*/) override {
      return enqueue<CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS>("cuSignalExternalSemaphoresAsync",
                                                            cuSignalExternalSemaphoresAsync);
    }
    result<void> wait(buffer_id /*memory*/) override {
      return enqueue<CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS>("cuWaitExternalSemaphoresAsync",
                                                          cuWaitExternalSemaphoresAsync);
    }

    template <class Parameters, class Function>
    result<void> enqueue(std::string_view what, Function function) const {
      HAFT_TRY(on.stream.check_not_captured());
      CUexternalSemaphore handle = held->handle.get();
      const Parameters none{};
      return on.context->call(what, function, &handle, &none, 1U, on.stream.get());
    }

    queue& on;
    std::unique_ptr<semaphore_handle> held;
  };

  CUmemLocation location() const noexcept {
    CUmemLocation here{};
    here.type = CU_MEM_LOCATION_TYPE_DEVICE;
    here.id = context_.device.ordinal;
    return here;
  }

  result<gpu::buffer> import_from_cuda(int fd, std::size_t bytes) {
    auto range = std::make_unique<address_range>(context_, bytes);
    HAFT_TRY_ASSIGN(const allocation imported,
                    allocation::create(context_, "cuMemImportFromShareableHandle", cuMemImportFromShareableHandle,
                                       std::bit_cast<void*>(std::intptr_t{fd}), handle_type));
    CUdeviceptr first = 0;
    HAFT_TRY(
        context_.call("cuMemAddressReserve", cuMemAddressReserve, &first, bytes, std::size_t{0}, CUdeviceptr{0}, 0ULL));
    range->first = first;
    HAFT_TRY(context_.call("cuMemMap", cuMemMap, first, bytes, std::size_t{0}, imported.get(), 0ULL));
    range->is_mapped = true;
    const CUmemAccessDesc access{location(), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    HAFT_TRY(context_.call("cuMemSetAccess", cuMemSetAccess, first, bytes, &access, std::size_t{1}));
    return buffers_.add(first, bytes, std::move(range));
  }

  result<gpu::buffer> import_opaque(int fd, std::size_t bytes) {
    auto made = std::make_unique<external_memory>();
    HAFT_TRY_ASSIGN(sys::unique_fd given, sys::unique_fd::duplicate(fd));
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC described{};
    described.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD;
    described.handle.fd = given.get();
    described.size = bytes;
    HAFT_TRY_ASSIGN(made->imported,
                    external_object::create(context_, "cuImportExternalMemory", cuImportExternalMemory, &described));
    given.release();  // a successful import takes the fd
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC whole{};
    whole.size = bytes;
    HAFT_TRY_ASSIGN(made->mapped, memory_object::create(context_, "cuExternalMemoryGetMappedBuffer",
                                                        cuExternalMemoryGetMappedBuffer, made->imported.get(), &whole));
    const CUdeviceptr first = made->mapped.get();
    return buffers_.add(first, bytes, std::move(made));
  }

  queue& queue_;
  const native_context& context_;
  buffer_table& buffers_;
};

}  // namespace haft::detail::cu
