// Host memory that the driver has locked in place, so that the device reads and writes it directly.
#pragma once

#include <haft/detail/base/alignment.hpp>
#include <haft/detail/base/out_of_memory.hpp>
#include <haft/detail/gpu/driver.hpp>

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>

namespace haft::detail::gpu {

/// A memory resource. It keeps the driver alive, so its memory may outlive the context. Where the driver cannot pin
/// memory, it gives ordinary memory.
class pinned_pool {
 public:
  explicit pinned_pool(std::shared_ptr<driver> of) noexcept : driver_(std::move(of)) {}
  pinned_pool(const pinned_pool&) = delete;
  pinned_pool& operator=(const pinned_pool&) = delete;
  ~pinned_pool() { unpin_freed(); }

  result<void*> try_allocate(std::size_t bytes, std::size_t alignment) {
    unpin_freed();
    auto record = or_out_of_memory([] {  // first, so that nothing can fail once the memory is pinned
      block_map one;
      return result<block_map::node_type>(one.extract(one.try_emplace(0).first));
    });
    HAFT_TRY(record);
    const std::size_t padded = bytes + alignment - 1;
    if (padded < bytes) return fail(errc::overflow, bytes, " bytes are more than can be addressed");
    HAFT_TRY_ASSIGN(pinned_memory pinned, driver_->pin(padded));
    if (!pinned.backing) pinned.address = static_cast<std::byte*>(::operator new(padded, std::nothrow));
    if (pinned.address == nullptr) return fail(errc::out_of_memory, "the host has no ", padded, " bytes to spare");
    const std::uintptr_t start = address_of(pinned.address);
    std::byte* const aligned = pinned.address + (align_up(start, alignment) - start);
    record->key() = address_of(aligned) + bytes;
    record->mapped() = std::move(pinned);
    const std::lock_guard lock(mutex_);  // not earlier: `pin` may need a driver's thread that is in `deallocate`
    blocks_.insert(std::move(*record));
    return static_cast<void*>(aligned);
  }

  void* allocate(std::size_t bytes, std::size_t alignment) noexcept {
    return try_allocate(bytes, alignment).value_or(nullptr);
  }

  /// Makes no blocking call, since a thread of the driver may be the last to hold the memory.
  void deallocate(void* memory, std::size_t bytes, std::size_t /*alignment*/) noexcept {
    std::unique_lock lock(mutex_);
    freed_.insert(blocks_.extract(address_of(memory) + bytes));
    lock.unlock();
    unpin_freed();
  }

  /// A block that fails to unpin stays until the next call.
  void unpin_freed() noexcept {
    std::unique_lock lock(mutex_);
    block_map taken;
    taken.swap(freed_);
    lock.unlock();
    if (taken.empty()) return;
    std::erase_if(taken, [this](const auto& one) {
      if (!one.second.backing) ::operator delete(one.second.address);
      return !one.second.backing || driver_->unpin(one.second).has_value();
    });
    lock.lock();
    freed_.merge(taken);
  }

  /// The pinned memory that has this address, or null. It lasts for as long as the address does.
  const pinned_memory* find(std::uintptr_t address) const {
    const std::lock_guard lock(mutex_);
    const auto found = blocks_.upper_bound(address);
    const bool has_it = found != blocks_.end() && address_of(found->second.address) <= address;
    return has_it && found->second.backing ? &found->second : nullptr;
  }

 private:
  using block_map = std::map<std::uintptr_t, pinned_memory>;  // by the address of their end

  static std::uintptr_t address_of(const void* memory) noexcept { return reinterpret_cast<std::uintptr_t>(memory); }

  std::shared_ptr<driver> driver_;
  mutable std::mutex mutex_;
  block_map blocks_;
  block_map freed_;
};

}  // namespace haft::detail::gpu
