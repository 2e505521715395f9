// Mapping and unmapping. Every step is a command in the application's queue, so nothing happens before its wait list
// allows, and a call that is not to block doesn't.
#pragma once

#include "submit.hpp"

namespace haft::test::layer {

using mapping_position = std::list<mapping_state>::iterator;

/// Whether the driver's own mapping serves. Otherwise the application gets a copy.
inline bool maps_in_place(const allocation& memory) {
  return memory.aliased || (memory.host == nullptr && !played().maps_move);
}

inline void require_mappable(const known_objects& objects, const buffer_state& buffer, const mapping_state& wanted) {
  const cl_map_flags flags = wanted.shown.flags;
  require(flags == CL_MAP_WRITE_INVALIDATE_REGION || (flags != 0 && flags <= (CL_MAP_READ | CL_MAP_WRITE)),
          CL_INVALID_VALUE, "the map flags ", flags, " are not valid");
  require_inside(buffer, wanted.part());
  require_host_access(buffer, (flags & CL_MAP_READ) != 0, wanted.writes());
  for (const mapping_state& other : objects.mappings) {
    if (other.memory != wanted.memory || !other.bytes().overlaps(wanted.bytes())) continue;
    require(!other.writes() && !wanted.writes(), CL_INVALID_OPERATION, "the bytes ", wanted.bytes().described(),
            " overlap the mapping of ", other.bytes().described(), ", and one of the two is for writing");
  }
}

/// Enters the mapping before the driver sees it, so that of two threads that clash one is always caught.
inline mapping_position reserve_mapping(const active_map& wanted) {
  const locked objects;
  const buffer_state& buffer = objects->at(wanted.buffer);
  mapping_state mapping;
  mapping.shown = wanted;
  mapping.memory = buffer.memory;
  mapping.object = buffer.range;
  require_mappable(*objects, buffer, mapping);
  return objects->mappings.insert(objects->mappings.end(), std::move(mapping));
}

/// Moves a mapping to the ended ones, and frees the oldest of those that the driver is done with.
inline void retire(mapping_position mapping) {
  constexpr std::size_t kept = 8;
  const locked objects;
  auto& ended = objects->ended_mappings;
  for (auto old = ended.begin(); old != ended.end() && ended.size() >= kept;) {
    old = old->finished ? ended.erase(old) : std::next(old);
  }
  mapping->memory = nullptr;
  ended.splice(ended.end(), objects->mappings, mapping);
}

/// Poisoned memory, aligned as a driver's is: the address agrees with the offset, modulo 128.
inline void* allocate_copy(mapping_state& mapping) {
  constexpr std::size_t alignment = 128;
  mapping.storage.assign(mapping.shown.size + alignment, std::byte{poison});
  const std::size_t start = addresses(mapping.storage.data(), 0).offset;
  return mapping.storage.data() + (mapping.shown.offset - start) % alignment;
}

/// The argument of a native kernel, which the driver copies.
struct mapping_task {
  mapping_state* mapping;
  void* address;
};

/// Has `run` called on the host when the queue comes to it.
inline void enqueue_task(chain& steps, void (*run)(void*), mapping_state& mapping, void* address) {
  mapping_task task{&mapping, address};
  steps.then(driver.clEnqueueNativeKernel, run, &task, sizeof task, cl_uint{0}, nullptr, nullptr);
}

inline void keep_original(void* argument) {
  const mapping_task& task = *static_cast<const mapping_task*>(argument);
  const auto* const bytes = static_cast<const std::byte*>(task.address);
  const locked objects;
  task.mapping->original.assign(bytes, bytes + task.mapping->shown.size);
}

inline void end_mapping(void* argument) {
  const mapping_task& task = *static_cast<const mapping_task*>(argument);
  mapping_state& mapping = *task.mapping;
  const locked objects;
  if (!mapping.original.empty() && std::memcmp(mapping.original.data(), task.address, mapping.original.size()) != 0) {
    records().add_violation("clEnqueueUnmapMemObject",
                            text("the read-only mapping of ", mapping.part().described(), " was written to"));
  }
  mapping.original = std::vector<std::byte>();
  std::fill(mapping.storage.begin(), mapping.storage.end(), std::byte{poison});
  mapping.finished = true;
}

/// Returns the address that the application gets.
inline void* enqueue_map(chain& steps, mapping_state& mapping) {
  const active_map shown = mapping.shown;
  const allocation& memory = *mapping.memory;
  if (shown.flags == CL_MAP_WRITE_INVALIDATE_REGION) {
    steps.then(driver.clEnqueueFillBuffer, shown.buffer, &poison, sizeof poison, shown.offset, shown.size);
  }

  void* address = memory.host != nullptr ? memory.host + mapping.bytes().offset : nullptr;
  if (maps_in_place(memory)) {
    steps.then([&](cl_command_queue queue, cl_uint count, const cl_event* list, cl_event* event) {
      cl_int code = CL_SUCCESS;
      mapping.driver_address = driver.clEnqueueMapBuffer(queue, shown.buffer, CL_FALSE, shown.flags, shown.offset,
                                                         shown.size, count, list, event, &code);
      return code;
    });
    if (address == nullptr) address = mapping.driver_address;
  } else {
    if (address == nullptr) address = allocate_copy(mapping);
    steps.then(driver.clEnqueueReadBuffer, shown.buffer, cl_bool{CL_FALSE}, shown.offset, shown.size, address);
  }

  // Aliased memory may change by other routes while it is mapped, so a change there proves nothing.
  if (!mapping.writes() && !memory.aliased) enqueue_task(steps, keep_original, mapping, address);
  return address;
}

inline void count_traffic(const active_map& mapped, bool is_upload) {
  if ((locked()->at(mapped.buffer).flags & CL_MEM_ALLOC_HOST_PTR) == 0) records().add_traffic(is_upload, mapped.size);
}

inline void* map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, std::size_t offset,
                        std::size_t size, cl_uint wait_count, const cl_event* wait_list, cl_event* event, cl_int*) {
  log_arguments(flags, {offset, size});
  const auto mapping = reserve_mapping({buffer, flags, offset, size, nullptr});
  const use used{buffer, access_kind::mapping, mapping->writes(), mapping->part()};
  if (flags != CL_MAP_WRITE_INVALIDATE_REGION) count_traffic(mapping->shown, false);
  void* address = nullptr;
  try {
    submit({queue, wait_count, wait_list, event, {used}, blocking != CL_FALSE, CL_COMMAND_MAP_BUFFER},
           [&](chain& steps) { address = enqueue_map(steps, *mapping); });
  } catch (const refusal&) {
    mapping->finished = true;
    retire(mapping);
    throw;
  }
  const locked objects;
  mapping->shown.address = address;
  return address;
}

/// Takes the address off the mapping, so that no other unmap finds it.
inline mapping_position claim_mapping(cl_mem buffer, const void* address) {
  const locked objects;
  const auto found = std::find_if(objects->mappings.begin(), objects->mappings.end(), [&](const mapping_state& open) {
    return open.shown.buffer == buffer && open.shown.address == address;
  });
  require(address != nullptr && found != objects->mappings.end(), CL_INVALID_VALUE,
          "the buffer is not mapped at this address");
  found->shown.address = nullptr;
  return found;
}

inline void enqueue_unmap(chain& steps, mapping_position mapping, void* address) {
  const active_map shown = mapping->shown;
  void* const driver_address = mapping->driver_address;
  if (driver_address == nullptr && mapping->writes()) {
    steps.then(driver.clEnqueueWriteBuffer, shown.buffer, cl_bool{CL_FALSE}, shown.offset, shown.size, address);
  }
  enqueue_task(steps, end_mapping, *mapping, address);
  if (driver_address != nullptr) {
    steps.then(driver.clEnqueueUnmapMemObject, shown.buffer, driver_address);
  } else {
    // Keeps the buffer, and so the application's memory, alive until the steps above have run.
    steps.then(driver.clEnqueueMigrateMemObjects, cl_uint{1}, &shown.buffer, cl_mem_migration_flags{0});
  }
}

inline cl_int unmap(cl_command_queue queue, cl_mem buffer, void* address, cl_uint wait_count, const cl_event* wait_list,
                    cl_event* event) {
  const auto mapping = claim_mapping(buffer, address);
  log_arguments(mapping->shown.flags, mapping->part());
  const use used{buffer, access_kind::mapping, mapping->writes(), mapping->part()};
  if (mapping->writes()) count_traffic(mapping->shown, true);
  try {
    submit({queue, wait_count, wait_list, event, {used}, false, CL_COMMAND_UNMAP_MEM_OBJECT},
           [&](chain& steps) { enqueue_unmap(steps, mapping, address); });
  } catch (const refusal&) {
    const locked objects;
    mapping->shown.address = address;
    throw;
  }
  retire(mapping);
  return CL_SUCCESS;
}

}  // namespace haft::test::layer
