// Reads, writes, copies, fills, and the commands that only order others.
#pragma once

#include "submit.hpp"

namespace haft::test::layer {

inline use checked_use(cl_mem buffer, access_kind kind, bool writes, byte_range part) {
  require_inside(locked()->at(buffer), part);
  return {buffer, kind, writes, part};
}

/// NVIDIA's driver reads a run of up to 64 KiB of memory that is not pinned before the commands ahead of it have run.
inline bool is_read_early(const void* host, std::size_t size) {
  if (played().name != "discrete" || size > 65536) return false;
  const locked objects;
  return std::none_of(objects->mappings.begin(), objects->mappings.end(), [&](const mapping_state& mapping) {
    return (objects->at(mapping.shown.buffer).flags & CL_MEM_ALLOC_HOST_PTR) != 0 &&
           addresses(mapping.shown.address, mapping.shown.size).overlaps(addresses(host, size));
  });
}

/// Uploads what the host's memory holds now.
inline cl_int upload_early(const command& next, cl_mem buffer, byte_range part, const void* host) {
  return submit(next, [&](chain& steps) {
    using bytes = std::vector<std::byte>;
    const auto* const first = static_cast<const std::byte*>(host);
    auto snapshot = std::make_unique<bytes>(first, first + part.size);
    steps.then(driver.clEnqueueWriteBuffer, buffer, cl_bool{CL_FALSE}, part.offset, part.size, snapshot->data());
    const auto drop = [](cl_event, cl_int, void* owned) { delete static_cast<bytes*>(owned); };
    require_accepted(driver.clSetEventCallback(steps.last().get(), CL_COMPLETE, drop, snapshot.release()));
  });
}

/// clEnqueueReadBuffer for `void`, clEnqueueWriteBuffer for `const void`.
template <class Host, auto Enqueue>
cl_int transfer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, std::size_t offset, std::size_t size,
                Host* host, cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  log_arguments(0, {offset, size});
  const use used = checked_use(buffer, access_kind::host_transfer, std::is_const_v<Host>, {offset, size});
  records().add_traffic(std::is_const_v<Host>, size);
  const command next{queue, wait_count, wait_list, event, {used}, blocking != CL_FALSE};
  if (std::is_const_v<Host> && is_read_early(host, size)) return upload_early(next, buffer, {offset, size}, host);
  return submit_call(next, driver.*Enqueue, buffer, cl_bool{CL_FALSE}, offset, size, host);
}

inline cl_int copy_buffer(cl_command_queue queue, cl_mem source, cl_mem destination, std::size_t source_offset,
                          std::size_t destination_offset, std::size_t size, cl_uint wait_count,
                          const cl_event* wait_list, cl_event* event) {
  log_arguments(0, {source_offset, size});
  const use read = checked_use(source, access_kind::device_transfer, false, {source_offset, size});
  const use written = checked_use(destination, access_kind::device_transfer, true, {destination_offset, size});
  const buffer_state from = locked()->at(source);
  const buffer_state to = locked()->at(destination);
  require(from.memory != to.memory || !from.in_allocation(read.part).overlaps(to.in_allocation(written.part)),
          CL_MEM_COPY_OVERLAP, "the source and the destination overlap");
  return submit_call({queue, wait_count, wait_list, event, {read, written}}, driver.clEnqueueCopyBuffer, source,
                     destination, source_offset, destination_offset, size);
}

inline cl_int fill_buffer(cl_command_queue queue, cl_mem buffer, const void* pattern, std::size_t pattern_size,
                          std::size_t offset, std::size_t size, cl_uint wait_count, const cl_event* wait_list,
                          cl_event* event) {
  log_arguments(0, {offset, size});
  const use written = checked_use(buffer, access_kind::device_transfer, true, {offset, size});
  return submit_call({queue, wait_count, wait_list, event, {written}}, driver.clEnqueueFillBuffer, buffer, pattern,
                     pattern_size, offset, size);
}

/// From the first to the last byte of one side of a rectangular transfer.
inline byte_range span_of(const std::size_t* origin, const std::size_t* region, std::size_t row, std::size_t slice) {
  require(origin != nullptr && region != nullptr, CL_INVALID_VALUE, "an origin or the region is null");
  require(region[0] != 0 && region[1] != 0 && region[2] != 0, CL_INVALID_VALUE, "a size of the region is zero");
  if (row == 0) row = region[0];
  if (slice == 0) slice = region[1] * row;
  require(row >= region[0], CL_INVALID_VALUE, "the row pitch ", row, " is less than the width ", region[0]);
  require(slice >= region[1] * row && slice % row == 0, CL_INVALID_VALUE, "the slice pitch ", slice, " is not ",
          region[1], " or more whole rows of ", row);
  return {origin[2] * slice + origin[1] * row + origin[0], (region[2] - 1) * slice + (region[1] - 1) * row + region[0]};
}

/// clEnqueueReadBufferRect for `void`, clEnqueueWriteBufferRect for `const void`.
template <class Host, auto Enqueue>
cl_int transfer_rect(cl_command_queue queue, cl_mem buffer, cl_bool blocking, const std::size_t* origin,
                     const std::size_t* host_origin, const std::size_t* region, std::size_t row, std::size_t slice,
                     std::size_t host_row, std::size_t host_slice, Host* host, cl_uint wait_count,
                     const cl_event* wait_list, cl_event* event) {
  const byte_range span = span_of(origin, region, row, slice);
  const byte_range on_host = span_of(host_origin, region, host_row, host_slice);
  log_arguments(0, span);
  const buffer_state whole = locked()->at(buffer);
  require_inside(whole, span);
  const std::size_t padded = region[2] * (slice != 0 ? slice : region[1] * (row != 0 ? row : region[0]));
  require(played().name != "discrete" || padded <= whole.range.size, CL_INVALID_VALUE, "NVIDIA's driver wants ", padded,
          " bytes for this rectangle, with its last padding");
  const use used{buffer, access_kind::host_transfer, std::is_const_v<Host>};
  records().add_traffic(std::is_const_v<Host>, region[0] * region[1] * region[2]);
  const command next{queue, wait_count, wait_list, event, {used}, blocking != CL_FALSE};
  const void* const first = static_cast<const std::byte*>(host) + on_host.offset;
  if (std::is_const_v<Host> && region[1] * region[2] == 1 && is_read_early(first, span.size)) {
    return upload_early(next, buffer, span, first);
  }
  return submit_call(next, driver.*Enqueue, buffer, cl_bool{CL_FALSE}, origin, host_origin, region, row, slice,
                     host_row, host_slice, host);
}

inline cl_int copy_rect(cl_command_queue queue, cl_mem source, cl_mem destination, const std::size_t* source_origin,
                        const std::size_t* destination_origin, const std::size_t* region, std::size_t source_row,
                        std::size_t source_slice, std::size_t destination_row, std::size_t destination_slice,
                        cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  const byte_range source_span = span_of(source_origin, region, source_row, source_slice);
  log_arguments(0, source_span);
  const buffer_state from = locked()->at(source);
  const buffer_state to = locked()->at(destination);
  require_inside(from, source_span);
  require_inside(to, span_of(destination_origin, region, destination_row, destination_slice));
  require(from.parent == nullptr && to.parent == nullptr, CL_INVALID_OPERATION,
          "a sub-buffer here crashes PoCL 3.1; use its parent and an origin");
  const use read{source, access_kind::device_transfer, false};
  const use written{destination, access_kind::device_transfer, true};
  return submit_call({queue, wait_count, wait_list, event, {read, written}}, driver.clEnqueueCopyBufferRect, source,
                     destination, source_origin, destination_origin, region, source_row, source_slice, destination_row,
                     destination_slice);
}

inline cl_int migrate(cl_command_queue queue, cl_uint count, const cl_mem* buffers, cl_mem_migration_flags flags,
                      cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  require(count != 0 && buffers != nullptr, CL_INVALID_VALUE, "there are no buffers");
  command next{queue, wait_count, wait_list, event};
  const bool discards = (flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED) != 0;
  for (cl_mem buffer : std::span(buffers, count)) next.uses.push_back({buffer, access_kind::kernel, discards});
  return submit_call(next, driver.clEnqueueMigrateMemObjects, count, buffers, flags);
}

/// A marker or a barrier.
template <auto Enqueue>
cl_int order(cl_command_queue queue, cl_uint wait_count, const cl_event* wait_list, cl_event* event) {
  return submit_call({queue, wait_count, wait_list, event}, driver.*Enqueue);
}

}  // namespace haft::test::layer
