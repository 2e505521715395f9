// Allocations, transfers and fills. The device's memory is the heap, and a device pointer is its address there.
#include "state.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>

namespace haft::test::stand_in {
namespace {

std::uintptr_t number_of(const void* pointer) { return reinterpret_cast<std::uintptr_t>(pointer); }
// NOLINTNEXTLINE(performance-no-int-to-ptr)
std::byte* pointer_to(CUdeviceptr address) { return reinterpret_cast<std::byte*>(address); }

int& count_of(const allocation& one) { return one.is_on_host() ? all().live.pinned : all().live.allocations; }

/// New memory is not zero.
CUresult allocate(memory_kind kind, std::size_t bytes, CUdeviceptr* made) {
  require(bytes != 0, "an allocation cannot be empty");
  void* memory = nullptr;
  if (bytes > std::size_t{1} << 29 || ::posix_memalign(&memory, 256, bytes) != 0) return CUDA_ERROR_OUT_OF_MEMORY;
  std::memset(memory, 0xa5, bytes);
  *made = add_allocation(kind, memory, bytes);
  return CUDA_SUCCESS;
}

void give_back(allocation& one) {
  mark_gone(one);
  --count_of(one);
  if (one.kind == memory_kind::external) ::munmap(one.first, one.bytes);
  if (one.kind != memory_kind::external && one.kind != memory_kind::registered) std::free(one.first);
}

/// For the calls that may wait for the whole device. They need not, so they run no command here.
CUresult free_now(std::uintptr_t address, std::initializer_list<memory_kind> kinds) {
  const std::shared_ptr<allocation> gone = take_allocation(address, kinds);
  const bool is_busy = std::ranges::any_of(all().running, [](const auto& one) { return !one->pending.empty(); });
  if (is_busy && gone->kind != memory_kind::pooled) ++all().stalls;
  give_back(*gone);
  return CUDA_SUCCESS;
}

bool is_host_writable(const void* address) {
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    char* rest = nullptr;
    const std::uint64_t begin = std::strtoull(line.c_str(), &rest, 16);
    const std::uint64_t end = std::strtoull(rest + 1, &rest, 16);
    if (number_of(address) >= begin && number_of(address) < end) return rest[2] == 'w';
  }
  return false;
}

/// One side of a transfer.
struct side {
  std::byte* first;
  std::size_t pitch = 0;
  std::size_t height = 1;
};

struct extent {
  std::size_t width;
  std::size_t rows = 1;
  std::size_t slices = 1;

  std::size_t span(const side& of) const { return ((((slices - 1) * of.height) + rows - 1) * of.pitch) + width; }

  void copy(const side& from, const side& to) const {
    for (std::size_t slice = 0; slice < slices; ++slice) {
      for (std::size_t row = 0; row < rows; ++row) {
        std::memcpy(to.first + (((slice * to.height) + row) * to.pitch),
                    from.first + (((slice * from.height) + row) * from.pitch), width);
      }
    }
  }
};

/// Pageable memory is treated in the worst way that CUDA allows: it is read at once, and the call waits for the stream.
CUresult transfer(const side& from, const side& to, extent size, bool uploads, CUstream in) {
  const side& on_host = uploads ? from : to;
  const side& on_device = uploads ? to : from;
  const auto memory = reached(number_of(on_device.first), size.span(on_device));
  const auto pinned = allocation_at(number_of(on_host.first));
  if (pinned != nullptr) {
    require(pinned->is_on_host(), "the host's side is the device's memory");
    if (on_host.first + size.span(on_host) > pinned->first + pinned->bytes) return CUDA_ERROR_INVALID_VALUE;
    return enqueue(in, {"a transfer", [=] { size.copy(from, to); }, {memory, pinned}});
  }
  if (!uploads) {
    enqueue(in, {"a download", [=] { size.copy(from, to); }, {memory}});
    return drain(in), CUDA_SUCCESS;
  }
  const auto staged = std::make_shared<std::vector<std::byte>>(size.width * size.rows * size.slices);
  const side packed{staged->data(), size.width, size.rows};
  size.copy(from, packed);
  drain(in);
  return enqueue(in, {"an upload", [=, kept = staged] { size.copy(packed, to); }, {memory}});
}

template <class Value>
CUresult set_all(const char* function, CUdeviceptr first, Value value, std::size_t count, CUstream in) {
  return enter(function, in_context, [&] {
    require(first % sizeof value == 0, "the address is not aligned");
    const auto work = [=] { std::fill_n(reinterpret_cast<Value*>(pointer_to(first)), count, value); };
    return enqueue(in, {"a fill", work, {reached(first, count * sizeof value)}});
  });
}

}  // namespace

std::shared_ptr<allocation> allocation_at(std::uintptr_t address) {
  auto found = all().memory.upper_bound(address);
  if (found == all().memory.begin()) return nullptr;
  --found;
  return address < found->first + found->second->bytes ? found->second : nullptr;
}

std::shared_ptr<allocation> reached(std::uintptr_t address, std::size_t bytes) {
  std::shared_ptr<allocation> found = allocation_at(address);
  require(found != nullptr && found->is_accessible, "the device has no memory at this address");
  require(address + bytes <= number_of(found->first) + found->bytes, "the bytes run past their allocation");
  require(found->is_on_host() || found->device == current().device, "the memory is of another device");
  return found;
}

CUdeviceptr add_allocation(memory_kind kind, void* first, std::size_t bytes) {
  const auto made = std::make_shared<allocation>();
  static unsigned long long last_id = 0;
  made->id = ++last_id;
  made->kind = kind;
  made->in = &current();
  made->device = current().device;
  made->first = static_cast<std::byte*>(first);
  made->bytes = bytes;
  all().memory[number_of(first)] = made;
  ++count_of(*made);
  return number_of(first);
}

std::shared_ptr<allocation> take_allocation(std::uintptr_t address, std::initializer_list<memory_kind> kinds) {
  const auto found = all().memory.find(address);
  require(found != all().memory.end() && std::ranges::count(kinds, found->second->kind) != 0,
          "no allocation of this kind starts at the address");
  return std::move(all().memory.extract(found).mapped());
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

CUresult cuMemAlloc(CUdeviceptr* made, std::size_t bytes) {
  return enter(__func__, in_context | unsafe, [&] { return allocate(memory_kind::plain, bytes, made); });
}

CUresult cuMemFree(CUdeviceptr address) {
  return enter(__func__, in_context | unsafe | undoes,
               [&] { return free_now(address, {memory_kind::plain, memory_kind::pooled, memory_kind::external}); });
}

CUresult cuMemAllocAsync(CUdeviceptr* made, std::size_t bytes, CUstream in) {
  return enter(__func__, in_context | unsafe, [&] {
    require(!is_older_device(current().device), "the device has no memory pools");
    require(!stream_of(in)->is_captured, "the memory would belong to the graph");
    if (const CUresult status = allocate(memory_kind::pooled, bytes, made); status != CUDA_SUCCESS) return status;
    const auto memory = allocation_at(*made);
    memory->is_ready = false;
    return enqueue(in, {"an allocation", [memory] { memory->is_ready = true; }});
  });
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream in) {
  return enter(__func__, in_context | unsafe | undoes, [&] {
    require(!is_older_device(current().device), "the device has no memory pools");
    require(!stream_of(in)->is_captured, "a graph frees only its own memory");
    const auto memory = take_allocation(address, {memory_kind::pooled});
    return enqueue(in, {"a free", [memory] { give_back(*memory); }});
  });
}

CUresult cuMemHostAlloc(void** made, std::size_t bytes, unsigned /*flags*/) {
  return enter(__func__, in_context | unsafe, [&] {
    CUdeviceptr address = 0;
    const CUresult status = allocate(memory_kind::pinned, bytes, &address);
    *made = pointer_to(address);
    return status;
  });
}

CUresult cuMemFreeHost(void* address) {
  return enter(__func__, in_context | unsafe | undoes,
               [&] { return free_now(number_of(address), {memory_kind::pinned}); });
}

CUresult cuMemHostRegister(void* first, std::size_t bytes, unsigned flags) {
  return enter(__func__, in_context | unsafe, [&] {
    require(!is_older_device(current().device) && bytes != 0, "the device registers no memory, or it is empty");
    const auto next = all().memory.lower_bound(number_of(first));
    if (allocation_at(number_of(first)) || (next != all().memory.end() && next->first < number_of(first) + bytes)) {
      return CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
    }
    if ((flags & CU_MEMHOSTREGISTER_READ_ONLY) == 0 && !is_host_writable(first)) return CUDA_ERROR_INVALID_VALUE;
    add_allocation(memory_kind::registered, first, bytes);
    return CUDA_SUCCESS;
  });
}

CUresult cuMemHostUnregister(void* first) {
  return enter(__func__, in_context | unsafe | undoes,
               [&] { return free_now(number_of(first), {memory_kind::registered}); });
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute* questions, void** answers, CUdeviceptr address) {
  return enter(__func__, in_context, [&] {
    const std::shared_ptr<allocation> found = allocation_at(address);
    const allocation of = found != nullptr ? *found : allocation{};
    const bool is_reached = found != nullptr && (of.is_on_host() || of.in == &current() ||
                                                 (of.kind != memory_kind::plain && of.device == current().device));
    for (unsigned i = 0; i < count; ++i) {
      const auto answer = [&](CUpointer_attribute question, auto value) {
        if (questions[i] == question) std::memcpy(answers[i], &value, sizeof value);
        return questions[i] == question;
      };
      const unsigned type = of.is_on_host() ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
      require(answer(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, found != nullptr ? type : 0U) ||
                  answer(CU_POINTER_ATTRIBUTE_IS_MANAGED, 0U) || answer(CU_POINTER_ATTRIBUTE_BUFFER_ID, of.id) ||
                  answer(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, of.device) ||
                  answer(CU_POINTER_ATTRIBUTE_DEVICE_POINTER, is_reached ? address : CUdeviceptr{0}) ||
                  answer(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, number_of(of.first)) ||
                  answer(CU_POINTER_ATTRIBUTE_RANGE_SIZE, of.bytes),
              "the stand-in does not know this attribute");
    }
    return CUDA_SUCCESS;
  });
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream in) {
  return enter(__func__, in_context,
               [&] { return transfer({pointer_to(number_of(from))}, {pointer_to(to)}, {bytes}, true, in); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream in) {
  return enter(__func__, in_context,
               [&] { return transfer({pointer_to(from)}, {static_cast<std::byte*>(to)}, {bytes}, false, in); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream in) {
  return enter(__func__, in_context, [&] {
    require(from + bytes <= to || to + bytes <= from, "the two sides overlap");
    const auto work = [=] { std::memcpy(pointer_to(to), pointer_to(from), bytes); };
    return enqueue(in, {"a copy", work, {reached(from, bytes), reached(to, bytes)}});
  });
}

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* given, CUstream in) {
  return enter(__func__, in_context, [&] {
    const bool uploads = given->srcMemoryType == CU_MEMORYTYPE_HOST;
    require(given->dstMemoryType == (uploads ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST), "it does not cross the bus");
    const side from{pointer_to(uploads ? number_of(given->srcHost) : given->srcDevice), given->srcPitch,
                    given->srcHeight};
    const side to{pointer_to(uploads ? given->dstDevice : number_of(given->dstHost)), given->dstPitch,
                  given->dstHeight};
    for (const side& one : {from, to}) {
      require(one.pitch >= given->WidthInBytes && one.pitch <= INT32_MAX && one.height >= given->Height,
              "a pitch or a height is out of range");
    }
    return transfer(from, to, {given->WidthInBytes, given->Height, given->Depth}, uploads, in);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr first, unsigned char value, std::size_t count, CUstream in) {
  return set_all(__func__, first, value, count, in);
}
CUresult cuMemsetD16Async(CUdeviceptr first, unsigned short value, std::size_t count, CUstream in) {
  return set_all(__func__, first, value, count, in);
}
CUresult cuMemsetD32Async(CUdeviceptr first, unsigned value, std::size_t count, CUstream in) {
  return set_all(__func__, first, value, count, in);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace haft::test::stand_in
