// Moves rows of bytes between the host and a buffer. Vulkan copies only between buffers, so ordinary memory is staged.
#pragma once

#include <haft/vulkan/driver/buffers.hpp>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>
#include <vector>

namespace haft::detail::vk {

/// Submits one copy between two buffers.
inline result<ticket> submit_copy(buffer_store& store, command described, VkBuffer from, VkBuffer to,
                                  std::span<const VkBufferCopy> regions) {
  described.stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
  described.reads = VK_ACCESS_TRANSFER_READ_BIT;
  described.writes = VK_ACCESS_TRANSFER_WRITE_BIT;
  return store.queue.submit(described, [&](VkCommandBuffer in, std::size_t /*slot*/) {
    store.device.vkCmdCopyBuffer(in, from, to, static_cast<std::uint32_t>(regions.size()), regions.data());
    return result<void>{};
  });
}

/// Any thread may call it.
class transfers {
 public:
  explicit transfers(buffer_store& of) noexcept : store_(of) {}

  /// The most that one command stages. Tests lower it.
  std::size_t chunk_bytes = std::size_t{8} << 20;

  /// Sets `last` to the ticket after which the host's memory is free, if that is not so on return, even if it fails.
  result<void> move(const gpu::bus& on, const gpu::rectangle& shape, std::byte* address, std::int64_t offset,
                    ticket& last) {
    const bool is_staged = on.pinned == nullptr;
    const auto first = reinterpret_cast<std::uintptr_t>(address);
    const byte_range touched{first, first + shape.span(&gpu::repeat::on_host)};
    const bool uploads = on.way == gpu::direction::upload;
    // The host reads and writes staged bytes outside the queue's order, so it waits where that order matters.
    const bool is_imported = is_staged && store_.has_imported(touched);
    if (is_staged && uploads) {
      HAFT_TRY(is_imported && on.follows_writers ? store_.queue.finish() : store_.queue.wait(newest_download(touched)));
    }

    batch rows{*this, on, address, last};
    result<void> sent = or_out_of_memory([&] {
      result<void> outcome;
      shape.for_each_row([&](std::int64_t on_host, std::int64_t on_device, std::size_t bytes) {
        if (outcome)
          outcome = rows.add(static_cast<std::size_t>(on_host), static_cast<std::size_t>(offset + on_device), bytes);
      });
      return outcome ? rows.send() : outcome;
    });
    if (is_staged && last != 0 && (is_imported || !note_download(touched, last))) {
      sent = first_error(sent, store_.queue.wait(std::exchange(last, 0)));
    }
    return sent;
  }

 private:
  static constexpr std::size_t most_rows = 16384;  // of one command

  struct row {
    std::size_t on_host;
    std::size_t on_device;
    std::size_t bytes;
  };

  /// Takes a download from its staging buffer to the caller's memory.
  class delivery final : public completion {
   public:
    delivery(const memory_heap& in, const bound_buffer& from, std::byte* to, std::vector<row> rows) noexcept
        : heap_(in), staged_(from), to_(to), rows_(std::move(rows)) {}

    VkResult run() noexcept override {
      if (const VkResult status = heap_.invalidate(staged_.memory, {0, staged_.bytes}); status != VK_SUCCESS) {
        return status;
      }
      const std::byte* next = staged_.address;
      for (const row& each : rows_) {
        std::memcpy(to_ + each.on_host, next, each.bytes);
        next += each.bytes;
      }
      return VK_SUCCESS;
    }

   private:
    const memory_heap& heap_;
    const bound_buffer& staged_;
    std::byte* to_;
    std::vector<row> rows_;
  };

  /// Gathers the rows of one rectangle into commands.
  struct batch {
    transfers& of;
    const gpu::bus& on;
    std::byte* address;
    ticket& last;
    std::vector<row> rows{};
    std::size_t bytes = 0;
    std::array<ticket, 4> under_way{};  ///< The newest chunks, oldest first. They bound the staging memory.

    result<void> add(std::size_t on_host, std::size_t on_device, std::size_t length) {
      const std::size_t room = on.pinned == nullptr ? of.chunk_bytes : SIZE_MAX;
      for (std::size_t done = 0; done < length;) {
        if (bytes == room || rows.size() == most_rows) HAFT_TRY(send());
        const std::size_t taken = std::min(length - done, room - bytes);
        rows.push_back({on_host + done, on_device + done, taken});
        bytes += taken;
        done += taken;
      }
      return {};
    }

    result<void> send() {
      HAFT_TRY(on.pinned != nullptr ? send_pinned() : send_staged());
      rows.clear();
      bytes = 0;
      return {};
    }

    bool uploads() const noexcept { return on.way == gpu::direction::upload; }

    /// `place(row)` gives a row's offset in the buffer on the host's side. Rows that touch on both sides are joined.
    std::vector<VkBufferCopy> regions(auto place) const {
      std::vector<VkBufferCopy> made;
      for (const row& each : rows) {
        const VkDeviceSize here = place(each);
        const VkBufferCopy next{uploads() ? here : each.on_device, uploads() ? each.on_device : here, each.bytes};
        if (!made.empty() && made.back().srcOffset + made.back().size == next.srcOffset &&
            made.back().dstOffset + made.back().size == next.dstOffset) {
          made.back().size += next.size;
        } else {
          made.push_back(next);
        }
      }
      return made;
    }

    result<ticket> submit(bound_buffer& on_host, std::span<const VkBufferCopy> all, completion* then) const {
      const command described{.uses = {&on_host, of.store_.find(on.on_device.id)}, .then = then};
      VkBuffer on_device = buffer_of(on.on_device.id);
      return uploads() ? submit_copy(of.store_, described, on_host.get(), on_device, all)
                       : submit_copy(of.store_, described, on_device, on_host.get(), all);
    }

    result<void> send_pinned() {
      const auto start = static_cast<std::size_t>(address - on.pinned->address);
      const auto all = regions([&](const row& each) { return start + each.on_host; });
      HAFT_TRY_ASSIGN(last, submit(*of.store_.find(on.pinned->backing.get()), all, nullptr));
      return {};
    }

    result<void> send_staged() {
      buffer_store& store = of.store_;
      HAFT_TRY(store.queue.wait(under_way.front()));
      HAFT_TRY_ASSIGN(const retiring<bound_buffer> staged, store.allocate(bytes, memory_use::staging));
      std::size_t packed = 0;
      const auto all = regions([&](const row& each) {
        if (uploads()) std::memcpy(staged->address + packed, address + each.on_host, each.bytes);
        return std::exchange(packed, packed + each.bytes);
      });
      retiring<delivery> then;
      if (uploads()) {
        HAFT_TRY(store.heap.flush(staged->memory, {0, bytes}));
      } else {
        HAFT_TRY_ASSIGN(then, make_retiring<delivery>(store.queue, store.heap, *staged, address, std::move(rows)));
      }
      HAFT_TRY_ASSIGN(under_way.front(), submit(*staged, all, then.get()));
      if (!uploads()) last = under_way.front();
      std::ranges::rotate(under_way, under_way.begin() + 1);
      return {};
    }
  };

  struct download {
    byte_range addresses;
    ticket number;
  };

  /// Gives false if there is no memory for the note.
  bool note_download(byte_range addresses, ticket number) noexcept {
    const std::lock_guard lock(mutex_);
    const ticket passed = store_.queue.passed();
    std::erase_if(downloads_, [&](const download& one) { return one.number <= passed; });
    if (!make_room(downloads_)) return false;
    downloads_.push_back({addresses, number});
    return true;
  }

  /// Of those into any of these addresses, or else 0.
  ticket newest_download(byte_range addresses) noexcept {
    const std::lock_guard lock(mutex_);
    ticket newest = 0;
    for (const download& one : downloads_)
      newest = std::max(newest, one.addresses.overlaps(addresses) ? one.number : 0);
    return newest;
  }

  buffer_store& store_;
  std::mutex mutex_;
  std::vector<download> downloads_;  // that may not have been delivered yet
};

}  // namespace haft::detail::vk
