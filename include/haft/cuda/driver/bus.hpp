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
    HAFT_TRY_ASSIGN(const bool is_direct, on.pinned != nullptr ? true : may_go_directly(shape, address, blocks));
    result<void> sent = is_direct ? send(on.way, shape, address, on_device) : relay(on.way, shape, address, on_device);
    if (blocks) return first_error(sent, queue_.finish());

    auto done = queue_.marker();
    if (!done) return first_error(done.error(), queue_.finish());  // nothing else would keep the host's memory
    *on.last = std::move(*done);
    return sent;
  }

  /// Comes before the driver's destruction, since it releases a buffer.
  void close() noexcept { pinned_ = {}; }

 private:
  /// One that is relayed. Its rows lie side by side in the pinned memory.
  struct transfer {
    direction way;
    rectangle shape;
    std::byte* address;
    CUdeviceptr on_device;
    std::byte* pinned;
  };

  /// One that fits in the pinned memory.
  struct piece : transfer {
    explicit piece(const transfer& part) noexcept : transfer(part) {}

    std::atomic<bool> has_run = false;

    static void CUDA_CB copy_on_host(void* given) noexcept {
      auto& self = *static_cast<piece*>(given);
      const rectangle rows = self.shape.packed(&gpu::repeat::on_device);
      rows.for_each_row([&](std::int64_t on_host, std::int64_t packed, std::size_t bytes) {
        std::byte* const own = self.address + on_host;
        std::byte* const staged = self.pinned + packed;
        self.way == direction::upload ? std::memcpy(staged, own, bytes) : std::memcpy(own, staged, bytes);
      });
      self.has_run = true;
    }
  };

  /// The caller may have pinned the memory itself. CUDA refuses a transfer that starts in pinned memory and leaves it.
  result<bool> may_go_directly(const rectangle& shape, const std::byte* address, bool blocks) const {
    HAFT_TRY_ASSIGN(const pointer_facts facts, pointer_facts::of(context_, address));
    if (facts.type == 0) return blocks || queue_.stream.is_idle();
    return address_of(address) + shape.span(&gpu::repeat::on_host) <= facts.base + facts.bytes;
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
    while (!queued_.empty() && queued_.front().has_run) queued_.pop_front();
    if (!pinned_.backing) {
      HAFT_TRY_ASSIGN(pinned_, buffers_.pin(static_cast<std::size_t>(relay_bytes)));
    }
    std::list<piece> pieces;
    const result<void> has_pieces = or_out_of_memory([&] {
      cut({way, shape, address, on_device, pinned_.address}, pieces);
      return result<void>{};
    });
    // Earlier parts of the copy may have been queued, so it is better to wait than to fail.
    if (!has_pieces) return queue_.finish().and_then([&] { return send(way, shape, address, on_device); });
    while (!pieces.empty()) {
      piece& next = pieces.front();
      const auto on_bus = [&] {
        return send(way, next.shape.packed(&gpu::repeat::on_host), next.pinned, next.on_device);
      };
      if (way == direction::download) HAFT_TRY(on_bus());
      HAFT_TRY(context_.call("cuLaunchHostFunc", cuLaunchHostFunc, queue_.stream.get(), &piece::copy_on_host, &next));
      queued_.splice(queued_.end(), pieces, pieces.begin());
      if (way == direction::upload) HAFT_TRY(on_bus());
    }
    return {};
  }

  // NOLINTNEXTLINE(misc-no-recursion): each level halves the rectangle
  void cut(transfer part, std::list<piece>& into) const {
    rectangle& shape = part.shape;
    if (shape.bytes() <= relay_bytes) {
      into.emplace_back(part);
      return;
    }
    const gpu::repeat step = shape.slices.count > 1 ? shape.slices : shape.rows.count > 1 ? shape.rows : each_byte;
    std::int64_t& count = shape.slices.count > 1 ? shape.slices.count
                          : shape.rows.count > 1 ? shape.rows.count
                                                 : shape.width;
    const std::int64_t whole = std::exchange(count, count / 2);
    cut(part, into);
    part.address += count * step.on_host;
    part.on_device += static_cast<CUdeviceptr>(count * step.on_device);
    count = whole - count;
    cut(part, into);
  }

  static constexpr gpu::repeat each_byte{1, 1, 1};

  queue& queue_;
  const native_context& context_;
  buffer_table& buffers_;
  std::mutex mutex_;
  gpu::pinned_memory pinned_;
  std::list<piece> queued_;  // oldest first; a device that is lost runs none, so they cannot free themselves
};

}  // namespace haft::detail::cu
