// The GPU core's calls for memory and commands, on one Vulkan queue.
#pragma once

#include <haft/vulkan/driver/events.hpp>
#include <haft/vulkan/driver/mappings.hpp>
#include <haft/vulkan/driver/programs.hpp>
#include <haft/vulkan/driver/sharing.hpp>
#include <haft/vulkan/driver/transfers.hpp>

#include <algorithm>
#include <cstring>

namespace haft::detail::vk {

inline gpu::driver_traits traits_of(const logical_device& device) {
  // A piece starts where a descriptor can, and shares no atom of the host's caches with its neighbour.
  const std::size_t atom = device.info.maps_directly ? static_cast<std::size_t>(device.limits.nonCoherentAtomSize) : 1;
  const std::size_t piece = std::max({device.info.offset_alignment, atom, std::size_t{4}});
  return {.name = device.info.name,
          .buffer_alignment = memory_heap::least_alignment,
          .piece_alignment = piece,
          .max_allocation = device.info.max_allocation,
          .unified_memory = device.is_unified,
          .maps_buffers = true,
          .gap_to_read = 1024,  // about what one more region of a copy costs
          .gap_to_write = 1024,
          .long_row = 4096,
          .long_pinned_row = 4096,
          // NVIDIA's driver gives vkCmdCopyBuffer to a copy engine, which has a fraction of the memory's speed.
          .kernel_copies_from = device.info.vendor == "NVIDIA" ? std::size_t{4} << 20 : SIZE_MAX};
}

class driver final : public ordering_driver {
 public:
  explicit driver(logical_device&& of) : ordering_driver(traits_of(of), std::move(of)) {}
  ~driver() override { queue.close(); }

  const logical_device& device = queue.device;
  buffer_store store{queue};
  mappings maps{store};
  transfers bus{store};

  result<gpu::buffer> allocate(std::size_t bytes) override {
    return store.enter(*this, store.allocate(bytes, memory_use::tensors));
  }

  using ordering_driver::release;
  using ordering_driver::share;
  result<gpu::buffer> share(buffer_id id) override { return store.retain(id) ? gpu::buffer(*this, id) : gpu::buffer{}; }
  void release(buffer_id id) noexcept override { store.release(id); }

  /// The host treats pinned memory as ordinary, so only memory that is both cached and coherent will do.
  result<gpu::pinned_memory> pin(std::size_t bytes) override {
    if (bytes > traits.max_allocation) return gpu::pinned_memory{};
    auto made = store.allocate(bytes, memory_use::pinned);
    if (!made && made.error().code() == errc::unsupported) return gpu::pinned_memory{};
    std::byte* const address = made ? (*made)->address : nullptr;
    HAFT_TRY_ASSIGN(gpu::buffer backing, store.enter(*this, std::move(made)));
    return gpu::pinned_memory{std::move(backing), address};
  }

  result<gpu::host_access> map(const gpu::block& memory, const map_request& request) override {
    bound_buffer& buffer = *store.find(memory.buffer.id);
    auto ready = event_for(maps.begin(buffer, memory.bytes(), writes(request.mode)));
    if (ready) return gpu::host_access{buffer.address + memory.start, std::move(*ready)};
    maps.forget(buffer, memory.bytes());
    return ready.error();
  }
  result<void> publish(const gpu::block& memory) override {
    return maps.publish(*store.find(memory.buffer.id), memory.bytes());
  }

  result<void> acquire_external(buffer_id id) override { return change_owner(store, *store.find(id), true); }
  result<void> release_external(buffer_id id) override { return change_owner(store, *store.find(id), false); }

  result<void> move(const gpu::bus& on, const gpu::rectangle& shape, std::byte* address, std::int64_t offset) override {
    if (on.last == nullptr && on.pinned == nullptr) {
      bound_buffer* const buffer = store.find(on.on_device.id);
      if (buffer != nullptr && traits.unified_memory && buffer->address != nullptr && !maps.needs_flushing(*buffer)) {
        return move_in_place(on.way, shape, address, buffer->address + offset);
      }
    }
    ticket last = 0;
    result<void> sent = bus.move(on, shape, address, offset, last);
    if (last == 0) return sent;
    if (on.last != nullptr) {
      if (auto done = event_for(last)) {
        *on.last = std::move(*done);
        return sent;
      }
    }
    return first_error(sent, queue.wait(last));
  }

  result<void> copy(buffer_id from, byte_range run, buffer_id to, std::size_t offset) override {
    const std::array<VkBufferCopy, 1> region{{{run.begin, offset, run.size()}}};
    return submit_copy(store, {.uses = {store.find(from), store.find(to)}}, buffer_of(from), buffer_of(to), region)
        .transform([](ticket /*any*/) {});
  }

  bool can_fill(byte_range run, std::size_t pattern_bytes) const noexcept override {
    return run.begin % 4 == 0 && run.end % 4 == 0 && 4 % pattern_bytes == 0;
  }
  result<void> fill(buffer_id id, byte_range run, std::span<const std::byte> pattern) override {
    std::array<std::byte, 4> word{};
    for (std::size_t i = 0; i < word.size(); ++i) word[i] = pattern[i % pattern.size()];
    const auto record = [&](VkCommandBuffer in, std::size_t /*slot*/) {
      device.vkCmdFillBuffer(in, buffer_of(id), run.begin, run.size(), std::bit_cast<std::uint32_t>(word));
      return result<void>{};
    };
    return queue.submit({VK_PIPELINE_STAGE_TRANSFER_BIT, 0, VK_ACCESS_TRANSFER_WRITE_BIT, {store.find(id)}}, record)
        .transform([](ticket /*any*/) {});
  }

  gpu::kernel_driver& kernels() noexcept override { return programs_; }
  std::string_view lack_of_kernels() const override { return {}; }
  gpu::sharing_driver* sharing() noexcept override { return &shared_; }

 private:
  /// Where the host reaches the buffer as fast as its own memory, staging would only add a pass.
  result<void> move_in_place(gpu::direction way, const gpu::rectangle& shape, std::byte* on_host,
                             std::byte* on_device) {
    HAFT_TRY(queue.finish());
    shape.for_each_row([&](std::int64_t here, std::int64_t there, std::size_t bytes) {
      if (way == gpu::direction::upload) {
        std::memcpy(on_device + there, on_host + here, bytes);
      } else {
        std::memcpy(on_host + here, on_device + there, bytes);
      }
    });
    return {};
  }

  programs programs_{*this, store};
  shared_objects shared_{*this, store};
};

}  // namespace haft::detail::vk
