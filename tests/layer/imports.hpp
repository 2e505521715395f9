// The import extensions of Arm, Khronos and Qualcomm. Each is played by CL_MEM_USE_HOST_PTR, which PoCL shares.
#pragma once

#include "submit.hpp"

#include <set>

namespace haft::test::layer {

/// Makes a buffer over the first `size` bytes of `memory.file`, mapped until the driver is done with them.
inline cl_mem import_file(cl_context context, cl_mem_flags flags, std::size_t size, allocation memory) {
  require(size <= memory.file->size, CL_INVALID_BUFFER_SIZE, size, " bytes are more than the file's ",
          memory.file->size);
  memory.aliased = true;
  memory.writable = memory.file->writable;
  auto mapping = std::make_unique<file_mapping>(*memory.file, size);
  cl_mem buffer = make_buffer(context, flags, size, memory, CL_MEM_USE_HOST_PTR, mapping->address());
  const auto unmap_file = [](cl_mem, void* owned) { delete static_cast<file_mapping*>(owned); };
  require_accepted(driver.clSetMemObjectDestructorCallback(buffer, unmap_file, mapping.release()));
  return buffer;
}

// cl_arm_import_memory

inline byte_range whole_pages(byte_range range) {
  const std::size_t page_size = played().page_size;
  const std::size_t begin = range.offset / page_size * page_size;
  return {begin, (range.end() + page_size - 1) / page_size * page_size - begin};
}

inline bool shares_a_page_with_an_import(byte_range range) {
  const auto unaligned = [](byte_range imported) { return whole_pages(imported).size != imported.size; };
  const locked objects;
  return unaligned(range) && std::any_of(objects->buffers.begin(), objects->buffers.end(), [&](const auto& entry) {
           const allocation& other = *entry.second.memory;
           return other.route == import_route::arm && unaligned(other.host_range) &&
                  whole_pages(other.host_range).overlaps(whole_pages(range));
         });
}

inline cl_mem import_arm_host(cl_context context, cl_mem_flags flags, void* host, std::size_t size) {
  allocation memory;
  memory.route = import_route::arm;
  memory.host = static_cast<std::byte*>(host);
  memory.host_range = addresses(host, size);
  memory.aliased = true;

  const host_pages pages = examine_pages(memory.host_range);
  decline_unless(pages.mapped, CL_INVALID_OPERATION, "some of the pages are not mapped");
  require(!pages.of_dma_buf, CL_INVALID_OPERATION, "a CPU mapping of a dma-buf is imported as host memory");
  require(memory.host_range.offset % cache_line == 0, CL_INVALID_VALUE, "the address is not aligned to a cache line");
  require(size % cache_line == 0, CL_INVALID_VALUE, "the size is not a whole number of cache lines");
  decline_unless(!shares_a_page_with_an_import(memory.host_range), CL_INVALID_OPERATION,
                 "it shares a page with another import, and neither is whole pages");
  memory.writable = pages.writable;
  return make_buffer(context, flags, size, memory, CL_MEM_USE_HOST_PTR, host);
}

struct arm_properties {
  bool is_dma_buf = false;
  bool is_protected = false;
};

inline arm_properties parse_arm_properties(const cl_import_properties_arm* list) {
  arm_properties parsed;
  std::set<cl_import_properties_arm> seen;
  for (; list != nullptr && list[0] != 0; list += 2) {
    const cl_import_properties_arm name = list[0];
    const cl_import_properties_arm value = list[1];
    this_call->properties.insert(this_call->properties.end(), {name, value});
    require(seen.insert(name).second, CL_INVALID_PROPERTY, "the property ", name, " is given twice");
    const bool is_type =
        name == CL_IMPORT_TYPE_ARM && (value == CL_IMPORT_TYPE_HOST_ARM || value == CL_IMPORT_TYPE_DMA_BUF_ARM);
    const bool is_switch =
        (name == CL_IMPORT_TYPE_PROTECTED_ARM || name == CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM) &&
        (value == CL_TRUE || value == CL_FALSE);
    require(is_type || is_switch, CL_INVALID_PROPERTY, "the property ", name, " with value ", value, " is not valid");
    if (is_type) parsed.is_dma_buf = value == CL_IMPORT_TYPE_DMA_BUF_ARM;
    if (name == CL_IMPORT_TYPE_PROTECTED_ARM) parsed.is_protected = value == CL_TRUE;
  }
  require(
      parsed.is_dma_buf || (!parsed.is_protected && !seen.contains(CL_IMPORT_DMA_BUF_DATA_CONSISTENCY_WITH_HOST_ARM)),
      CL_INVALID_PROPERTY, "protection and data consistency are properties of a dma-buf only");
  return parsed;
}

inline cl_mem import_arm(cl_context context, cl_mem_flags flags, const cl_import_properties_arm* properties,
                         void* source, std::size_t size, cl_int*) {
  log_arguments(flags, {0, size});
  const arm_properties parsed = parse_arm_properties(properties);
  require_flags_and_size(flags, CL_MEM_USE_HOST_PTR, size);
  require(source != nullptr, CL_INVALID_VALUE, "the memory is null");
  flags &= ~cl_mem_flags{CL_MEM_USE_HOST_PTR};
  if (!parsed.is_dma_buf) return import_arm_host(context, flags, source, size);

  require(examine_pages(addresses(source, sizeof(int))).mapped, CL_INVALID_VALUE,
          "the memory must be the address of the fd, not its value");
  allocation memory;
  memory.route = import_route::arm;
  memory.is_protected = parsed.is_protected;
  memory.file = examine_file(*static_cast<const int*>(source), CL_INVALID_VALUE);
  return import_file(context, flags, size == CL_IMPORT_MEMORY_WHOLE_ALLOCATION_ARM ? memory.file->size : size, memory);
}

// cl_qcom_ion_host_ptr, and cl_qcom_dmabuf_host_ptr, which is in no Khronos header and has the same layout.

inline constexpr cl_uint qcom_dma_buf_type = 0x411D;

inline cl_mem import_qcom(cl_context context, cl_mem_flags flags, std::size_t size, const void* description) {
  require_flags_and_size(flags, CL_MEM_USE_HOST_PTR | CL_MEM_EXT_HOST_PTR_QCOM, size);
  require((flags & CL_MEM_USE_HOST_PTR) != 0, CL_INVALID_VALUE, "EXT_HOST_PTR_QCOM needs USE_HOST_PTR");
  require(description != nullptr, CL_INVALID_HOST_PTR, "the host pointer is null");
  const auto& [header, fd, host] = *static_cast<const cl_mem_ion_host_ptr*>(description);
  this_call->properties = {header.allocation_type, header.host_cache_policy, fd};
  require(header.allocation_type == (played().name == "qcom-ion" ? CL_MEM_ION_HOST_PTR_QCOM : qcom_dma_buf_type),
          CL_INVALID_VALUE, "the device does not offer this allocation type");
  require(
      header.host_cache_policy == CL_MEM_HOST_WRITEBACK_QCOM || header.host_cache_policy == CL_MEM_HOST_IOCOHERENT_QCOM,
      CL_INVALID_VALUE, "the memory is cached, so its cache policy must be write-back or IO-coherent");

  allocation memory;
  memory.route = import_route::qcom;
  memory.host = static_cast<std::byte*>(host);
  memory.file = examine_file(fd, CL_INVALID_VALUE);
  require(size <= memory.file->size && memory.file->size - size >= qcom_end_padding, CL_INVALID_BUFFER_SIZE, size,
          " bytes and the padding of ", qcom_end_padding, " are more than the file's ", memory.file->size);
  if (host != nullptr) {
    const byte_range range = addresses(host, size);
    require(range.offset % played().page_size == 0, CL_INVALID_VALUE, "the address is not aligned to a page");
    const host_pages pages = examine_pages(range);
    // Some exporters, vgem among them, give the start of a file an offset other than 0.
    const file_mapping own(*memory.file, 1);
    const host_pages start = examine_pages(addresses(own.address(), 1));
    require(pages.mapped && pages.inode == start.inode && pages.file_offset == start.file_offset, CL_INVALID_VALUE,
            "the address is not a mapping of the fd from its start");
  }
  return import_file(context, flags, size, memory);
}

inline cl_mem create_buffer(cl_context context, cl_mem_flags flags, std::size_t size, void* host, cl_int*) {
  log_arguments(flags, {0, size});
  const bool is_external = played().route == import_route::qcom && (flags & CL_MEM_EXT_HOST_PTR_QCOM) != 0;
  return is_external ? import_qcom(context, flags, size, host) : create_core_buffer(context, flags, size, host);
}

// cl_khr_external_memory, with dma-bufs or opaque fds

inline constexpr cl_mem_properties khr_device_list = 0x2051;  // Its name differs between versions of the headers.

/// Returns the position of the list's final 0.
inline const cl_mem_properties* skip_device_list(cl_context context, const cl_mem_properties* list) {
  const auto devices = ask_list<std::uintptr_t>(driver.clGetContextInfo, context, CL_CONTEXT_DEVICES);
  for (; *list != 0; ++list) {
    require(std::find(devices.begin(), devices.end(), *list) != devices.end(), CL_INVALID_DEVICE,
            "a listed device is not in the context");
  }
  return list;
}

inline cl_mem create_buffer_with_properties(cl_context context, const cl_mem_properties* properties, cl_mem_flags flags,
                                            std::size_t size, void* host, cl_int* error) {
  if (properties == nullptr || properties[0] == 0) return create_buffer(context, flags, size, host, error);
  log_arguments(flags, {0, size});
  require(played().route == import_route::khr, CL_INVALID_PROPERTY, "the device offers no buffer properties");

  std::optional<int> fd;
  const cl_mem_properties* end = properties;
  for (; *end != 0; ++end) {
    if (*end == khr_device_list) {
      end = skip_device_list(context, end + 1);
    } else {
      require(*end == played().handle_type && !fd, CL_INVALID_PROPERTY, "the property ", *end,
              " is not offered, or is given twice");
      fd = static_cast<int>(*++end);
    }
  }
  this_call->properties.assign(properties, end);
  require(fd.has_value(), CL_INVALID_PROPERTY, "there is a device list but no handle");
  require(*fd != 0 || played().name != "intel", CL_INVALID_PROPERTY, "Intel's driver takes fd 0 for no handle");
  require_flags_and_size(flags, 0, size);
  require(host == nullptr, CL_INVALID_HOST_PTR, "external memory takes no host pointer");

  allocation memory;
  memory.route = import_route::khr;
  memory.properties.assign(properties, end + 1);
  memory.file = examine_file(*fd, CL_INVALID_PROPERTY);
  for (const locked objects; const auto& [handle, other] : objects->buffers) {
    require(!other.memory->file || other.memory->file->fd != *fd, CL_INVALID_PROPERTY, "an earlier import took fd ",
            *fd);
  }
  return import_file(context, flags, size, memory);
}

/// clEnqueueAcquireExternalMemObjectsKHR, or clEnqueueReleaseExternalMemObjectsKHR.
template <bool Acquire>
cl_int hand_over(cl_command_queue queue, cl_uint count, const cl_mem* buffers, cl_uint wait_count,
                 const cl_event* wait_list, cl_event* event) {
  require((count == 0) == (buffers == nullptr), CL_INVALID_VALUE, "the count does not agree with the list of buffers");
  if (count != 0) this_call->buffer = buffers[0];
  for (const locked objects; cl_mem handle : std::span(buffers, count)) {
    const buffer_state& buffer = objects->at(handle);
    require(buffer.memory->route == import_route::khr && buffer.parent == nullptr, CL_INVALID_MEM_OBJECT,
            "the buffer was not made from an external handle");
    require(buffer.memory->acquired != Acquire, CL_INVALID_OPERATION, "the external memory ",
            Acquire ? "is acquired already" : "has not been acquired");
    require_unmapped(*objects, buffer, true);
  }
  command next{queue, wait_count, wait_list, event};
  next.reported_type =
      Acquire ? CL_COMMAND_ACQUIRE_EXTERNAL_MEM_OBJECTS_KHR : CL_COMMAND_RELEASE_EXTERNAL_MEM_OBJECTS_KHR;
  // Unlike a marker, a migration keeps its buffers alive until it has run, as the real commands do.
  if (count != 0) {
    submit_call(next, driver.clEnqueueMigrateMemObjects, count, buffers, cl_mem_migration_flags{0});
  } else {
    submit_call(next, driver.clEnqueueMarkerWithWaitList);
  }
  for (const locked objects; cl_mem handle : std::span(buffers, count)) objects->at(handle).memory->acquired = Acquire;
  return CL_SUCCESS;
}

}  // namespace haft::test::layer
