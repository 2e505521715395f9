// Moves rectangles between the host and the device.
#pragma once

#include <haft/cuda/driver/memory.hpp>

#include <atomic>
#include <cstring>
#include <list>
#include <mutex>

namespace haft::detail::cu {

using gpu::direction;
using gpu::rectangle;

/// CUDA queues a transfer only if the host's memory is pinned. Given pageable memory, it may read that at once, ahead
/// of the commands that write it, and may wait for the stream. So it gets pageable memory only when the stream is idle.
/// Otherwise the bytes pass through pinned memory, and a host function in the stream copies them to or from there.
class bus {
 public:
  /// Makes no driver call. Both outlive it.
  bus(queue& on, buffer_table& buffers) noexcept : queue_(on), context_(*on.context), buffers_(buffers) {}

  /// The most that passes through pinned memory at a time. Tests lower it.
  std::int64_t relay_bytes = std::int64_t{4} << 20;

  result<void> move(const gpu::bus& on, const rectangle& shape, std::byte* address, std::int64_t offset) {
    HAFT_TRY(queue_.stream.check_not_captured());
    const CUdeviceptr on_device = address_of(on.on_device.id, static_cast<std::size_t>(offset));
    const bool blocks = on.last == nullptr;
    if (blocks && on.pinned == nullptr && on.way == direction::upload) HAFT_TRY(queue_.finish());
    HAFT_TRY_ASSIGN(const bool is_direct, blocks || on.pinned != nullptr ? true : may_go_directly(shape, address));
    const result<void> sent =
        is_direct ? send(on.way, shape, address, on_device) : relay(on.way, shape, address, on_device);
    if (blocks) return first_error(sent, queue_.finish());

    auto done = queue_.marker();
    if (!done) return first_error(done.error(), queue_.finish());  // nothing else would keep the host's memory
    *on.last = std::move(*done);
    return sent;
  }

  /// Comes before the driver's destruction, since it releases a buffer.
  void close() noexcept { pinned_ = {}; }

 private:
  /// The host's part in one piece of a relayed transfer. The pinned memory is the rectangle's side for the device.
  struct host_pass {
    direction way;
    rectangle shape;
    std::byte* address;
    std::byte* pinned;
    std::atomic<bool> has_run = false;

    static void CUDA_CB run(void* given) noexcept {
      auto& pass = *static_cast<host_pass*>(given);
      pass.shape.for_each_row([&](std::int64_t on_host, std::int64_t packed, std::size_t bytes) {
        std::byte* const own = pass.address + on_host;
        std::byte* const staged = pass.pinned + packed;
        pass.way == direction::upload ? std::memcpy(staged, own, bytes) : std::memcpy(own, staged, bytes);
      });
      pass.has_run = true;
    }
  };

  /// The caller may have pinned the memory itself.
  result<bool> may_go_directly(const rectangle& shape, const std::byte* address) const {
    if (queue_.stream.is_idle()) return true;
    HAFT_TRY_ASSIGN(const pointer_facts facts, pointer_facts::of(context_, address));
    return facts.type != 0 && address_of(address) + shape.span(&gpu::repeat::on_host) <= facts.base + facts.bytes;
  }

  result<void> send(direction way, const rectangle& shape, std::byte* address, CUdeviceptr on_device) const {
    const auto width = static_cast<std::size_t>(shape.width);
    CUstream stream = queue_.stream.get();
    if (shape.runs() == 1) {
      return way == direction::upload
                 ? context_.call("cuMemcpyHtoDAsync", cuMemcpyHtoDAsync, on_device, address, width, stream)
                 : context_.call("cuMemcpyDtoHAsync", cuMemcpyDtoHAsync, address, on_device, width, stream);
    }
    const auto pitch = [&](std::int64_t gpu::repeat::* side) { return static_cast<std::size_t>(shape.rows.*side); };
    const auto height = [&](std::int64_t gpu::repeat::* side) {
      return static_cast<std::size_t>(shape.slices.count > 1 ? shape.slices.*side / shape.rows.*side
                                                             : shape.rows.count);
    };
    const bool uploads = way == direction::upload;
    const auto from = uploads ? &gpu::repeat::on_host : &gpu::repeat::on_device;
    const auto to = uploads ? &gpu::repeat::on_device : &gpu::repeat::on_host;
    CUDA_MEMCPY3D copy{};  // of each side's two addresses, the driver reads the one for its type
    copy.srcMemoryType = uploads ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
    copy.dstMemoryType = uploads ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    copy.srcHost = copy.dstHost = address;
    copy.srcDevice = copy.dstDevice = on_device;
    copy.srcPitch = pitch(from);
    copy.srcHeight = height(from);
    copy.dstPitch = pitch(to);
    copy.dstHeight = height(to);
    copy.WidthInBytes = width;
    copy.Height = static_cast<std::size_t>(shape.rows.count);
    copy.Depth = static_cast<std::size_t>(shape.slices.count);
    return context_.call("cuMemcpy3DAsync", cuMemcpy3DAsync, &copy, stream);
  }

  /// All pieces use the same pinned memory, one after the other, so no other thread may queue between their halves.
  result<void> relay(direction way, const rectangle& shape, std::byte* address, CUdeviceptr on_device) {
    const std::lock_guard lock(mutex_);
    while (!passes_.empty() && passes_.front().has_run) passes_.pop_front();
    if (!pinned_.backing) {
      HAFT_TRY_ASSIGN(pinned_, buffers_.pin(static_cast<std::size_t>(relay_bytes)));
    }
    return relay_in_pieces(way, shape, address, on_device);
  }

  // NOLINTNEXTLINE(misc-no-recursion): each level halves the rectangle
  result<void> relay_in_pieces(direction way, rectangle shape, std::byte* address, CUdeviceptr on_device) {
    if (shape.bytes() <= relay_bytes) return relay_piece(way, shape, address, on_device);
    const gpu::repeat step = shape.slices.count > 1 ? shape.slices : shape.rows.count > 1 ? shape.rows : each_byte;
    std::int64_t& count = shape.slices.count > 1 ? shape.slices.count
                          : shape.rows.count > 1 ? shape.rows.count
                                                 : shape.width;
    const std::int64_t whole = std::exchange(count, count / 2);
    HAFT_TRY(relay_in_pieces(way, shape, address, on_device));
    const std::int64_t done = std::exchange(count, whole - count);
    return relay_in_pieces(way, shape, address + (done * step.on_host),
                           on_device + static_cast<CUdeviceptr>(done * step.on_device));
  }

  result<void> relay_piece(direction way, const rectangle& shape, std::byte* address, CUdeviceptr on_device) {
    const auto on_bus = [&] { return send(way, shape.packed(&gpu::repeat::on_host), pinned_.address, on_device); };
    if (way == direction::download) HAFT_TRY(on_bus());
    HAFT_TRY(or_out_of_memory([&] {
      std::list<host_pass> next(1);
      host_pass& pass = next.front();
      pass.way = way;
      pass.shape = shape.packed(&gpu::repeat::on_device);
      pass.address = address;
      pass.pinned = pinned_.address;
      result<void> queued =
          context_.call("cuLaunchHostFunc", cuLaunchHostFunc, queue_.stream.get(), &host_pass::run, &pass);
      if (queued) passes_.splice(passes_.end(), next);
      return queued;
    }));
    return way == direction::upload ? on_bus() : result<void>{};
  }

  static constexpr gpu::repeat each_byte{1, 1, 1};

  queue& queue_;
  const native_context& context_;
  buffer_table& buffers_;
  std::mutex mutex_;
  gpu::pinned_memory pinned_;
  std::list<host_pass> passes_;  // oldest first; a device that is lost runs none, so they cannot free themselves
};

}  // namespace haft::detail::cu
