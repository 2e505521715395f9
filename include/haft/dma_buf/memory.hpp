// The device whose memory is a Linux dma-buf.
#pragma once

#include <haft/detail/base/alignment.hpp>
#include <haft/dma_buf/buffer.hpp>
#include <haft/dma_buf/heap.hpp>

#include <memory>

namespace haft {
namespace detail {

inline constexpr std::size_t dma_buf_alignment = 4096;  // a mapping starts on a page, and no page is smaller

inline result<void> check_dma_buf_request(const allocation_request& request) {
  if (!request.allocator.is_default()) {
    return fail(errc::unsupported, "a dma-buf comes from a dma_buf::heap, and takes no allocator");
  }
  if (request.alignment <= dma_buf_alignment) return {};
  return fail(errc::unsupported, "a dma-buf is aligned to ", dma_buf_alignment, " bytes, and ", request.alignment,
              " were asked for");
}

struct dma_buf_reference {
  dma_buf_file* file = nullptr;
  block_info info{};  // `where.start` is the offset in the file

  int native() const noexcept { return file != nullptr ? file->fd() : -1; }
  std::size_t native_offset() const noexcept { return static_cast<std::size_t>(info.where.start); }
  friend bool operator==(const dma_buf_reference&, const dma_buf_reference&) = default;
};

class dma_buf_owner {
 public:
  /// A piece, whose arena keeps the file.
  explicit dma_buf_owner(const dma_buf_reference& piece) noexcept : reference_(piece) {}

  dma_buf_owner(const dma_buf::buffer& source, std::size_t bytes, sharing kind, bool writable) noexcept
      : file_(dma_bufs::file(source)),
        reference_{file_.get(),
                   {.where = file_->facts.where.piece(0, bytes),
                    .alignment = dma_buf_alignment,
                    .writable = writable,
                    .sharing = kind,
                    .route = source.is_dma_buf() ? "dma-buf" : "memfd"}} {}

  const dma_buf_reference& get() const noexcept { return reference_; }

  result<void> on_release(release_callback callback) {
    if (!callback) return {};
    released_ = release_guard([file = std::move(file_), callback = std::move(callback)]() mutable {
      if (file) file->wait_for_own_work();
      file.reset();  // the callback may give the buffer back to an exporter that wants it unmapped and closed
      callback.run_once();
    });
    return {};
  }

 private:
  std::shared_ptr<dma_buf_file> file_;
  dma_buf_reference reference_;
  release_guard released_;
};

}  // namespace detail

namespace dma_buf {

/// Its context is the `heap` that `allocate` draws on; for an import, `{}` does. A mapping is bracketed by the sync
/// ioctl. `use` waits for the buffer's fences and gives the fd, and can end with a `fence`, which a release callback
/// then waits for. A mapping that writes a part of the buffer syncs for reading too, or a stale cache line could go
/// back over its neighbours.
struct memory {
  static constexpr std::string_view name = "dma_buf::memory";
  static constexpr device_capabilities capabilities{.allocates = true, .imports = true, .maps = true};

  using context = heap;
  using event = fence;
  using source = buffer;
  using reference = detail::dma_buf_reference;
  using owner = detail::dma_buf_owner;

  static result<owner> allocate(const heap& from, const allocation_request& request) {
    HAFT_TRY(detail::check_dma_buf_request(request));
    const auto made = from.allocate(request.bytes);
    HAFT_TRY(made);
    return owner(*made, request.bytes, sharing::none, true);
  }

  static result<owner> carve(const reference& arena, std::size_t offset, std::size_t bytes) {
    return owner({arena.file, arena.info.piece(offset, bytes)});
  }

  static arena_limits limits(const heap& /*any*/) noexcept { return {}; }

  static result<owner> import_from(const heap& /*unused*/, const buffer& from, const import_request& request) {
    HAFT_TRY(detail::check_dma_buf(from, request));
    return owner(from, from.size(), sharing::shared, request.writable);
  }

  static buffer export_memory(const reference& block) { return detail::dma_bufs::holding(*block.file); }

  static result<std::byte*> map(const reference& block, map_request request) {
    const bool is_all = request.discard && block.info.where.bytes == block.file->facts.where.bytes;
    const auto share = is_all ? detail::overwrites::all : detail::overwrites::some;
    return block.file->begin_host(request.mode, share).transform([&](std::byte* whole) {
      return whole + block.native_offset();
    });
  }

  static result<void> unmap(const reference& block, access_mode mode) { return block.file->end_host(mode); }

  static result<void> begin_use(const reference& block, access_mode mode) {
    return block.file->begin_device(mode, {.mode = mode});
  }

  static result<void> end_use(const reference& block, access_mode mode, const fence& done) {
    auto attached = block.file->add_own_fence(done, mode);
    block.file->end_device({.mode = mode});
    return attached;
  }
};

static_assert(device<memory>);

}  // namespace dma_buf
}  // namespace haft
