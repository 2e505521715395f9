// The device whose memory is a CUDA device's own.
#pragma once

#include <haft/access/use.hpp>
#include <haft/cuda/driver/device_base.hpp>

#include <algorithm>

namespace haft::cuda {

/// A pointer from `cudaMalloc`, `cudaMallocAsync` or their like in the driver API, for `import_memory` or `bind`. Once
/// the import has succeeded the allocation is haft's, which frees it when the binding ends.
struct adopted {
  void* pointer = nullptr;
};

/// `allocate` takes memory in the stream's order. `import_memory` and `borrow` take a device pointer, which may lie
/// anywhere in an allocation, as PyTorch's do.
///
/// So another stream has to follow the context's before it touches a new tensor. For adopted, pinned, registered and
/// shareable memory, and on a device without pools, CUDA can free only by calls that may wait for the whole device.
/// haft makes those once the stream has passed the memory's last command, in a later call if need be.
///
/// A pointer may also be to managed memory. haft asks the driver where its allocation ends, and checks the layout
/// against that. A borrowed pointer counts up to that end, so mapping it makes a `use` of any later tensor in the
/// allocation busy. An import has only the bytes that its tensor needs.
///
/// A mapping is a copy of the mapped rows in host memory, which goes back when the last mapping for writing ends.
struct buffer : detail::gpu::sharing_device<detail::cu::device_base> {
  static constexpr std::string_view name = "cuda::buffer";
  static constexpr device_capabilities capabilities{.allocates = true, .borrows = true, .imports = true, .maps = true};

  /// A plain pointer stays the caller's. When its binding ends with no release callback, that waits for the stream, so
  /// the memory can be reused right after.
  struct source {
    source(void* kept) noexcept : pointer(kept) {}
    source(adopted given) noexcept : pointer(given.pointer), adopts(true) {}

    void* pointer;
    bool adopts = false;
  };

  static result<owner> allocate(const context& in, const allocation_request& request) {
    if (wants_shareable(request)) return allocate_shareable(in, request);
    HAFT_TRY(shared_state(in).check_request(request));
    HAFT_TRY_ASSIGN(detail::gpu::owner made,
                    detail::cu::create_buffer(shared_state(in), request.bytes, sharing::none, nullptr));
    return owner(std::move(made));
  }

  /// The block runs from the pointer to the end of its allocation. A null pointer is an empty one.
  static result<reference> borrow(const context& in, void* native) {
    detail::cu::context_state& state = shared_state(in);
    if (native == nullptr) return reference({.context = &state});
    HAFT_TRY_ASSIGN(const auto facts, detail::cu::pointer_facts::of(*state.cu.context, native));
    const CUdeviceptr address = detail::cu::address_of(native);
    if (facts.type != CU_MEMORYTYPE_DEVICE && facts.is_managed == 0) {
      return detail::fail(errc::invalid_argument,
                          "the pointer is not to a CUDA device's memory; import the host's with cuda::imported_host");
    }
    if (facts.is_managed == 0 && facts.ordinal != in.device().ordinal) {
      return detail::fail(errc::invalid_argument, "the pointer is to the memory of device ", facts.ordinal,
                          ", and the context is on device ", in.device().ordinal);
    }
    if (facts.on_device != address) {
      return detail::fail(errc::invalid_argument, "the pointer belongs to another CUDA context");
    }
    const detail::gpu::native_buffer whole =
        state.cu.buffers.find(address).value_or(detail::gpu::native_buffer{detail::cu::id_of(facts.base), facts.bytes});
    const auto offset = static_cast<std::size_t>(address - detail::cu::address_of(whole.id));
    return reference(
        detail::cu::describe(state, whole, sharing::shared, "device pointer").piece(offset, whole.bytes - offset));
  }

  /// Of an allocation that stays the caller's, the block has only the bytes that the tensor needs, since others may be
  /// another tensor's.
  static result<owner> import_from(const context& in, source from, const import_request& request) {
    HAFT_TRY(in.route(memory_source::native));
    if (from.pointer == nullptr) return detail::fail(errc::invalid_argument, "the device pointer is null");
    HAFT_TRY_ASSIGN(const reference rest, borrow(in, from.pointer));
    if (!from.adopts) {
      return owner(rest.piece(0, std::min(request.bytes, rest.info.where.bytes)), detail::gpu::ending::others_bytes,
                   {shared_state(in).cu.buffers.share(rest.buffer.id)});
    }
    if (rest.start != 0) {
      return detail::fail(errc::invalid_argument, "only a whole allocation can be adopted, and this pointer is ",
                          rest.start, " bytes into one");
    }
    owner made(rest, detail::gpu::ending::callers_buffer, {});
    made.adopts = true;
    return made;
  }
};

static_assert(device<buffer>);

/// The address on the device of the element at (0, ..., 0) of a tensor that is in use, or null if it is empty.
template <class T, class Layout, std::derived_from<detail::cu::device_base> Device>
T* data(const device_use<T, Layout, Device>& used) noexcept {
  return reinterpret_cast<T*>(static_cast<std::byte*>(used.native()) + used.byte_offset());
}

}  // namespace haft::cuda
