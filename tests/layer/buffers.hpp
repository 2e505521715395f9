// Making, describing and releasing buffers and sub-buffers.
#pragma once

#include "journal.hpp"
#include "objects.hpp"

#include <bit>

namespace haft::test::layer {

inline constexpr cl_mem_flags device_access_flags = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
inline constexpr cl_mem_flags host_access_flags =
    CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
inline constexpr cl_mem_flags host_pointer_flags = CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;

/// Access flags are always allowed, one of each kind.
inline void require_flags_and_size(cl_mem_flags flags, cl_mem_flags also_allowed, std::size_t size) {
  const cl_mem_flags stray = flags & ~(device_access_flags | host_access_flags | also_allowed);
  require(stray == 0, CL_INVALID_VALUE, "the flags ", stray, " are not allowed here");
  require(std::popcount(flags & device_access_flags) <= 1 && std::popcount(flags & host_access_flags) <= 1,
          CL_INVALID_VALUE, "the access flags contradict each other");
  require(size != 0, CL_INVALID_BUFFER_SIZE, "the size is zero");
}

/// Makes the driver's buffer. It gets no host access flags: the layer enforces them, and must itself read and write.
inline cl_mem make_buffer(cl_context context, cl_mem_flags flags, std::size_t size, const allocation& memory,
                          cl_mem_flags driver_pointer_flags, void* driver_pointer) {
  cl_int code = CL_SUCCESS;
  buffer_state state;
  state.handle =
      driver.clCreateBuffer(context, (flags & device_access_flags) | driver_pointer_flags, size, driver_pointer, &code);
  decline_unless(code != CL_INVALID_BUFFER_SIZE, code, size, " bytes are more than the device can allocate");
  require_accepted(code);
  state.flags = flags;
  state.range.size = size;
  state.memory = std::make_shared<allocation>(memory);
  locked()->buffers.emplace(state.handle, state);
  return state.handle;
}

inline bool shares(byte_range host) {
  if (played().use_host_ptr != host_pointers::shared_if_aligned) return played().use_host_ptr == host_pointers::shared;
  return host.offset % cache_line == 0 && host.size % cache_line == 0;
}

inline cl_mem create_core_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host) {
  require_flags_and_size(flags, host_pointer_flags, size);
  require((host != nullptr) == ((flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)) != 0), CL_INVALID_HOST_PTR,
          "the host pointer does not agree with the flags");
  allocation memory;
  cl_mem_flags pointer_flags = flags & host_pointer_flags;
  if ((flags & CL_MEM_USE_HOST_PTR) != 0) {
    require(pointer_flags == CL_MEM_USE_HOST_PTR, CL_INVALID_VALUE, "USE_HOST_PTR excludes ALLOC and COPY_HOST_PTR");
    memory.host = static_cast<std::byte*>(host);
    memory.host_range = addresses(host, size);
    memory.aliased = shares(memory.host_range);
    if (!memory.aliased) pointer_flags = CL_MEM_COPY_HOST_PTR;
  }
  return make_buffer(context, flags, size, memory, pointer_flags, host);
}

/// The strictest alignment, in bytes, that a device of the buffer's context asks of sub-buffers.
inline std::size_t sub_buffer_alignment(cl_mem buffer) {
  auto* const context = ask<cl_context>(driver.clGetMemObjectInfo, buffer, CL_MEM_CONTEXT);
  cl_uint bits = 8;
  for (cl_device_id device : ask_list<cl_device_id>(driver.clGetContextInfo, context, CL_CONTEXT_DEVICES)) {
    bits = std::max(bits, ask<cl_uint>(get_device_info, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN));
  }
  return bits / 8;
}

/// A sub-buffer's flags of one kind: its own, which may only narrow its parent's, or else the parent's.
inline cl_mem_flags narrowed(cl_mem_flags parent, cl_mem_flags own) {
  require(own == 0 || own == parent || parent == 0 || parent == CL_MEM_READ_WRITE || own == CL_MEM_HOST_NO_ACCESS,
          CL_INVALID_VALUE, "a sub-buffer can't widen its parent's access");
  return own != 0 ? own : parent;
}

inline void require_inside(const buffer_state& buffer, byte_range part) {
  require(part.size != 0, CL_INVALID_VALUE, "the size is zero");
  require(part.offset <= buffer.range.size && part.size <= buffer.range.size - part.offset, CL_INVALID_VALUE,
          "the bytes ", part.described(), " are outside a buffer of ", buffer.range.size);
}

inline cl_mem create_sub_buffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void* info,
                                cl_int* error) {
  require(type == CL_BUFFER_CREATE_TYPE_REGION && info != nullptr, CL_INVALID_VALUE, "there is no region");
  const auto& region = *static_cast<const cl_buffer_region*>(info);
  const byte_range part{region.origin, region.size};
  log_arguments(flags, part);

  const buffer_state whole = locked()->at(parent);
  require(whole.parent == nullptr, CL_INVALID_MEM_OBJECT, "sub-buffers can't nest");
  require_flags_and_size(flags, 0, part.size);
  require_inside(whole, part);
  const std::size_t alignment = sub_buffer_alignment(parent);
  require(part.offset % alignment == 0, CL_MISALIGNED_SUB_BUFFER_OFFSET, "the origin ", part.offset,
          " is not a multiple of ", alignment);

  buffer_state state;
  state.flags = narrowed(whole.flags & device_access_flags, flags & device_access_flags) |
                narrowed(whole.flags & host_access_flags, flags & host_access_flags) |
                (whole.flags & host_pointer_flags);
  state.handle = driver.clCreateSubBuffer(parent, flags & device_access_flags, type, info, error);
  require_accepted(*error);
  state.parent = parent;
  state.range = part;
  state.memory = whole.memory;

  const locked objects;
  ++objects->at(parent).sub_buffers;
  objects->buffers.emplace(state.handle, state);
  return state.handle;
}

inline cl_int get_buffer_info(cl_mem buffer, cl_mem_info name, std::size_t capacity, void* value, std::size_t* size) {
  const reply out{capacity, value, size};
  const buffer_state state = locked()->at(buffer);
  switch (name) {
    case CL_MEM_FLAGS:
      return out.value(state.flags);
    case CL_MEM_REFERENCE_COUNT:
      return out.value(static_cast<cl_uint>(state.references));
    case CL_MEM_PROPERTIES:
      return out.list(state.parent == nullptr ? state.memory->properties : std::vector<cl_mem_properties>{});
    case CL_MEM_HOST_PTR: {
      const bool has_one = (state.flags & CL_MEM_USE_HOST_PTR) != 0 && state.memory->host != nullptr;
      return out.value<void*>(has_one ? state.memory->host + state.range.offset : nullptr);
    }
    case CL_MEM_MAP_COUNT: {
      const locked objects;
      cl_uint count = 0;
      for (const mapping_state& mapping : objects->mappings) count += mapping.shown.buffer == buffer ? 1 : 0;
      return out.value(count);
    }
    default:
      return driver.clGetMemObjectInfo(buffer, name, capacity, value, size);
  }
}

/// Called when the last buffer over an allocation is released.
inline void end_import(const allocation& memory) {
  if (memory.acquired) report("the buffer is still acquired");
  if (!memory.file) return;
  const bool taken = memory.route == import_route::khr;
  if (!memory.file->still_open()) {
    report(text("fd ", memory.file->fd, " was closed, though ",
                taken ? "the import took it" : "it must stay open for as long as its buffer"));
  } else if (taken) {
    close(memory.file->fd);
  }
}

/// Drops a buffer that nothing refers to any more, and then its parent, if that waited only for this.
inline void forget_if_unreachable(known_objects& objects, cl_mem buffer) {
  while (buffer != nullptr) {
    const buffer_state state = objects.at(buffer);
    if (state.references != 0 || state.sub_buffers != 0) return;
    for (auto next = objects.mappings.begin(); next != objects.mappings.end();) {
      const auto mapping = next++;
      if (mapping->shown.buffer != buffer) continue;
      report(text("the buffer is still mapped at ", mapping->part().described()));
      mapping->memory = nullptr;
      objects.ended_mappings.splice(objects.ended_mappings.end(), objects.mappings, mapping);
    }
    objects.buffers.erase(buffer);
    if (state.parent != nullptr) {
      --objects.at(state.parent).sub_buffers;
    } else {
      end_import(*state.memory);
    }
    buffer = state.parent;
  }
}

/// Intel's driver waits for a buffer's commands before it runs a destructor callback, in the call that releases it.
inline void check_release_stalls(cl_mem buffer) {
  std::vector<shared_event> commands;
  if (const locked objects;
      objects->at(buffer).references == 1 && objects->at(buffer).memory->has_destructor_callback) {
    for (const access_record& one : objects->at(buffer).memory->accesses) commands.push_back(one.done);
  }
  const auto is_pending = [](const shared_event& done) {
    return ask<cl_int>(driver.clGetEventInfo, done.get(), CL_EVENT_COMMAND_EXECUTION_STATUS) > CL_COMPLETE;
  };
  if (std::any_of(commands.begin(), commands.end(), is_pending)) {
    report("Intel's driver would wait for the GPU here, since the buffer has a destructor callback");
  }
}

inline cl_int release_buffer(cl_mem buffer) {
  check_release_beside_user_events();
  if (played().name == "intel") check_release_stalls(buffer);
  std::shared_ptr<allocation> memory;  // It holds events, so it must not die under the lock.
  {
    const locked objects;
    buffer_state& state = objects->at(buffer);
    require(state.references != 0, CL_INVALID_MEM_OBJECT, "the buffer has been released already");
    --state.references;
    memory = state.memory;
    forget_if_unreachable(*objects, buffer);
  }
  return driver.clReleaseMemObject(buffer);
}

}  // namespace haft::test::layer
