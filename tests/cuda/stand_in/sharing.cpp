// Memory and semaphores that travel as fds. Memory is a memfd, and a binary semaphore an eventfd.
#include "state.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <bit>

namespace haft::test::stand_in {
namespace {

constexpr std::size_t granularity = std::size_t{1} << 16;

/// Owns an fd.
struct file : needed {
  explicit file(int owned) : fd(owned) { ++all().live.shared; }
  file(const file&) = delete;
  file& operator=(const file&) = delete;
  ~file() {
    ::close(fd);
    --all().live.shared;
  }

  int fd;
  std::vector<std::weak_ptr<allocation>> buffers;
};

struct shared_objects {
  table<file> allocations, imports, semaphores;
  std::map<CUdeviceptr, std::size_t> reserved;
};

shared_objects& shared() {
  static auto* const one = new shared_objects;
  return *one;
}

/// 0 for an fd that is not memory.
std::size_t size_of(int fd) {
  struct stat facts{};
  return ::fstat(fd, &facts) == 0 && S_ISREG(facts.st_mode) ? static_cast<std::size_t>(facts.st_size) : 0;
}

// NOLINTNEXTLINE(performance-no-int-to-ptr)
void* as_pointer(std::uint64_t number) { return reinterpret_cast<void*>(static_cast<std::uintptr_t>(number)); }

CUresult add_handle(CUmemGenericAllocationHandle* made, int fd) {
  void* handle = nullptr;
  shared().allocations.add(&handle, std::make_shared<file>(fd));
  *made = reinterpret_cast<std::uintptr_t>(handle);
  return CUDA_SUCCESS;
}

bool is_signalled(const file& semaphore) {
  pollfd asked{semaphore.fd, POLLIN, 0};
  return ::poll(&asked, 1, 0) == 1;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuMemGetAllocationGranularity(std::size_t* found, const CUmemAllocationProp* /*of*/,
                                       CUmemAllocationGranularity_flags /*which*/) {
  return enter(__func__, anywhere, [&] { return *found = granularity, CUDA_SUCCESS; });
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* made, std::size_t bytes, const CUmemAllocationProp* of,
                     unsigned long long /*flags*/) {
  return enter(__func__, in_context | unsafe, [&] {
    require(bytes != 0 && bytes % granularity == 0, "the size is no multiple of the granularity");
    require(of->type == CU_MEM_ALLOCATION_TYPE_PINNED && of->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                of->requestedHandleTypes == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR &&
                !is_older_device(of->location.id),
            "the device makes no such memory");
    const int fd = ::memfd_create("stand-in", MFD_CLOEXEC);
    if (::ftruncate(fd, static_cast<off_t>(bytes)) != 0) return ::close(fd), CUDA_ERROR_OUT_OF_MEMORY;
    return add_handle(made, fd);
  });
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return enter(__func__, undoes, [&] { return shared().allocations.take(as_pointer(handle)), CUDA_SUCCESS; });
}

CUresult cuMemExportToShareableHandle(void* fd, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType /*type*/,
                                      unsigned long long /*flags*/) {
  return enter(__func__, in_context, [&] {
    return *static_cast<int*>(fd) = ::dup(shared().allocations[as_pointer(handle)]->fd), CUDA_SUCCESS;
  });
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* made, void* given,
                                        CUmemAllocationHandleType /*type*/) {
  return enter(__func__, in_context, [&] {
    const auto fd = static_cast<int>(std::bit_cast<std::intptr_t>(given));
    return size_of(fd) != 0 ? add_handle(made, ::dup(fd)) : CUDA_ERROR_INVALID_VALUE;
  });
}

CUresult cuMemAddressReserve(CUdeviceptr* first, std::size_t bytes, std::size_t /*alignment*/, CUdeviceptr /*hint*/,
                             unsigned long long /*flags*/) {
  return enter(__func__, in_context, [&] {
    if (bytes % granularity != 0) return CUDA_ERROR_INVALID_VALUE;
    *first = reinterpret_cast<std::uintptr_t>(::mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    shared().reserved[*first] = bytes;
    ++all().live.shared;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemAddressFree(CUdeviceptr first, std::size_t bytes) {
  return enter(__func__, undoes, [&] {
    require(shared().reserved[first] == bytes && !allocation_at(first), "the range is not reserved, or still mapped");
    shared().reserved.erase(first);
    ::munmap(as_pointer(first), bytes);
    --all().live.shared;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemMap(CUdeviceptr first, std::size_t bytes, std::size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long /*flags*/) {
  return enter(__func__, in_context | unsafe, [&] {
    require(shared().reserved[first] >= bytes && offset == 0, "the range is not reserved");
    const int fd = shared().allocations[as_pointer(handle)]->fd;
    if (bytes != size_of(fd)) return CUDA_ERROR_NOT_SUPPORTED;
    add_allocation(memory_kind::mapped,
                   ::mmap(as_pointer(first), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0), bytes);
    allocation_at(first)->is_accessible = false;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemSetAccess(CUdeviceptr first, std::size_t bytes, const CUmemAccessDesc* access, std::size_t count) {
  return enter(__func__, in_context, [&] {
    const std::shared_ptr<allocation> mapped = allocation_at(first);
    require(mapped != nullptr && mapped->bytes == bytes && count == 1, "the range is not one mapping");
    mapped->is_accessible =
        access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE && access->location.id == mapped->device;
    return CUDA_SUCCESS;
  });
}

CUresult cuMemUnmap(CUdeviceptr first, std::size_t bytes) {
  return enter(__func__, unsafe | undoes, [&] {
    const std::shared_ptr<allocation> gone = take_allocation(first, {memory_kind::mapped});
    require(gone->bytes == bytes, "a part of a mapping cannot be unmapped");
    mark_gone(*gone);
    --all().live.allocations;
    return CUDA_SUCCESS;
  });
}

CUresult cuImportExternalMemory(CUexternalMemory* made, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC* given) {
  return enter(__func__, in_context | unsafe, [&] {
    require(given->type == CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD && given->flags == 0, "it is no plain opaque fd");
    if (given->size == 0 || given->size > size_of(given->handle.fd)) return CUDA_ERROR_INVALID_VALUE;
    return shared().imports.add(made, std::make_shared<file>(given->handle.fd));
  });
}

CUresult cuExternalMemoryGetMappedBuffer(CUdeviceptr* first, CUexternalMemory handle,
                                         const CUDA_EXTERNAL_MEMORY_BUFFER_DESC* part) {
  return enter(__func__, in_context | unsafe, [&] {
    const std::shared_ptr<file> imported = shared().imports[handle];
    const auto bytes = static_cast<std::size_t>(part->size);
    require(part->offset == 0 && bytes <= size_of(imported->fd), "the buffer is outside the memory");
    *first = add_allocation(memory_kind::external,
                            ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, imported->fd, 0), bytes);
    imported->buffers.push_back(allocation_at(*first));
    return CUDA_SUCCESS;
  });
}

CUresult cuDestroyExternalMemory(CUexternalMemory handle) {
  return enter(__func__, in_context | unsafe | undoes, [&] {
    const auto is_freed = [](const auto& one) { return one.expired() || one.lock()->is_gone; };
    require(std::ranges::all_of(shared().imports.take(handle)->buffers, is_freed),
            "its buffers have to be freed first");
    return CUDA_SUCCESS;
  });
}

CUresult cuImportExternalSemaphore(CUexternalSemaphore* made, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC* given) {
  return enter(__func__, in_context | unsafe, [&] {
    require(given->type == CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD, "it is no opaque fd");
    return shared().semaphores.add(made, std::make_shared<file>(given->handle.fd));
  });
}

CUresult cuDestroyExternalSemaphore(CUexternalSemaphore handle) {
  return enter(__func__, in_context | unsafe | undoes,
               [&] { return mark_gone(*shared().semaphores.take(handle)), CUDA_SUCCESS; });
}

CUresult cuSignalExternalSemaphoresAsync(const CUexternalSemaphore* handles,
                                         const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS* /*values*/, unsigned count,
                                         CUstream in) {
  return enter(__func__, in_context, [&] {
    require(count == 1, "the stand-in takes one semaphore at a time");
    const std::shared_ptr<file> semaphore = shared().semaphores[*handles];
    const auto signal = [semaphore] {
      const std::uint64_t one = 1;
      if (is_signalled(*semaphore)) note_violation("a binary semaphore is signalled twice");
      if (::write(semaphore->fd, &one, sizeof one) != sizeof one) note_violation("the semaphore is no eventfd");
    };
    return enqueue(in, {"a signal", signal, {semaphore}});
  });
}

/// An fd does not tell which signal is its own, so a wait follows all those that are queued.
CUresult cuWaitExternalSemaphoresAsync(const CUexternalSemaphore* handles,
                                       const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS* /*values*/, unsigned count,
                                       CUstream in) {
  return enter(__func__, in_context, [&] {
    require(count == 1, "the stand-in takes one semaphore at a time");
    const std::shared_ptr<file> semaphore = shared().semaphores[*handles];
    const auto take = [semaphore] {
      std::uint64_t value = 0;
      if (!is_signalled(*semaphore) || ::read(semaphore->fd, &value, sizeof value) != sizeof value) {
        note_violation("a binary semaphore is waited for before its signal has been queued");
      }
    };
    command wait{"a wait for a semaphore", take, {semaphore}};
    for (const auto& other : all().running) {
      const auto signals = [](const command& one) { return one.what == "a signal"; };
      const auto last = std::find_if(other->pending.rbegin(), other->pending.rend(), signals);
      if (other == stream_of(in) || last == other->pending.rend()) continue;
      wait.after.push_back({other, other->queued - static_cast<std::uint64_t>(last - other->pending.rbegin())});
    }
    return enqueue(in, std::move(wait));
  });
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace haft::test::stand_in
