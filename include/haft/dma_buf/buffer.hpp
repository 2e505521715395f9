// A dma-buf, or a memfd or file that stands in for one.
#pragma once

#include <haft/dma_buf/fence.hpp>
#include <haft/dma_buf/file.hpp>

#include <memory>

namespace haft {
namespace detail {
struct dma_bufs;
}

namespace dma_buf {

/// An open fd with its size and access mode. Copies share it and one mapping of it, and the last of them, or of the
/// tensors made from it, closes it. So make one for each buffer of a ring, and keep it. Access is
/// ordered among all buffers of one dma-buf, however they were made.
///
/// A memfd or file must not shrink while this lives.
///
/// A read-only fd, or a memfd that is sealed against writes, needs a const element type. A memfd or a file works on
/// `dma_buf::memory` and on PoCL, but a GPU's driver wants a real dma-buf.
///
/// Each access first waits for the commands that OpenCL contexts have queued on the buffer, if either side writes. On
/// the same condition, another device or context is busy while a `use` is open.
class buffer {
 public:
  /// Duplicates the fd. The caller keeps its own, and may close it at once.
  static result<buffer> share(int fd, caching cached = caching::write_back) {
    const auto facts = detail::inspect_file(fd);
    HAFT_TRY(facts);
    auto copy = detail::sys::unique_fd::duplicate(fd);
    HAFT_TRY(copy);
    buffer made(copy->get(), *facts, cached);  // NOLINT(misc-const-correctness): it is returned
    copy->release();
    return made;
  }

  /// Takes over the fd. If this fails, the caller still has it.
  static result<buffer> adopt(int fd, caching cached = caching::write_back) {
    const auto facts = detail::inspect_file(fd);
    HAFT_TRY(facts);
    return buffer(fd, *facts, cached);
  }

  // There is no move, so that a buffer is never left without an fd.
  buffer(const buffer&) = default;
  buffer& operator=(const buffer&) = default;
  ~buffer() = default;

  /// Borrowed.
  int fd() const noexcept { return file_->fd(); }
  /// A dma-buf's size is a whole number of pages.
  std::size_t size() const noexcept { return file_->facts.where.bytes; }
  bool writable() const noexcept { return file_->facts.writable; }
  /// False for a memfd or a file, which has no fences and needs no cache maintenance.
  bool is_dma_buf() const noexcept { return file_->facts.is_dma_buf; }

  /// Blocks until other devices' work lets the buffer be accessed so and gives true, or gives false when the time runs
  /// out. `map` and `use` wait by themselves, without a limit. A reader waits for the writers, and a writer for all.
  /// That includes the commands that haft's OpenCL contexts have queued.
  result<bool> wait(access_mode mode, std::optional<std::chrono::milliseconds> timeout = {}) const {
    return file_->wait(mode, timeout);
  }

  /// What `wait` would wait for now, as a sync file for another API. OpenCL's commands make no sync file, so it blocks
  /// until those have run. Needs Linux 6.0.
  result<fence> export_fence(access_mode mode) const { return file_->export_fence(mode); }

  /// Records that some work accesses the buffer so until `done` is signalled. Where the buffer cannot carry a fence (a
  /// memfd, or Linux before 6.0), it blocks until then.
  result<void> attach_fence(const fence& done, access_mode mode) const { return file_->attach_fence(done, mode); }

  /// Whether two are copies of one another.
  friend bool operator==(const buffer&, const buffer&) = default;

 private:
  friend detail::dma_bufs;

  /// Takes over the fd, unless it throws.
  buffer(int fd, const detail::file_facts& facts, caching cached)
      : file_(std::make_shared<detail::dma_buf_file>(fd, facts, cached)) {}

  explicit buffer(std::shared_ptr<detail::dma_buf_file> file) noexcept : file_(std::move(file)) {}

  std::shared_ptr<detail::dma_buf_file> file_;
};

}  // namespace dma_buf

namespace detail {

struct dma_bufs {
  static const std::shared_ptr<dma_buf_file>& file(const dma_buf::buffer& of) noexcept { return of.file_; }
  static dma_buf::buffer holding(dma_buf_file& file) { return dma_buf::buffer(file.shared_from_this()); }
};

/// What every import of a dma-buf checks first.
inline result<void> check_dma_buf(const dma_buf::buffer& source, const import_request& request) {
  if (request.bytes > source.size()) return too_short(request.bytes, source.size());
  if (!request.writable || source.writable()) return {};
  return fail(errc::read_only, "the dma-buf is read-only; make the tensor's element type const, or export it O_RDWR");
}

}  // namespace detail
}  // namespace haft
