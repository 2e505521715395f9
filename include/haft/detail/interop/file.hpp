// A regular file: read, mapped, or replaced whole. Errors have `errno` as their driver code, and do not name the file.
#pragma once

#include <haft/core/result.hpp>
#include <haft/detail/base/windows.hpp>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <sys/stat.h>
#if defined(_WIN32)
#include <io.h>
#else
#include <sys/mman.h>
#include <unistd.h>
#endif

namespace haft::detail {

inline error file_error(const char* action, std::error_code code) {
  return {errc::file, join("cannot ", action, " it: ", code.message()), code.value()};
}
inline error file_error(const char* action) { return file_error(action, {errno, std::generic_category()}); }

/// What differs between systems. Each call gives a negative number if it fails, and sets `errno`.
namespace file_calls {

#if defined(_WIN32)
inline int open_to_read(const std::filesystem::path& path) {
  return _wopen(path.c_str(), O_RDONLY | O_BINARY | O_NOINHERIT);
}
inline int create(const std::filesystem::path& path) {
  return _wopen(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_BINARY | O_NOINHERIT, S_IREAD | S_IWRITE);
}
inline std::int64_t seek(int fd, std::int64_t offset, int from) { return _lseeki64(fd, offset, from); }
inline std::int64_t read(int fd, char* to, unsigned bytes) { return _read(fd, to, bytes); }
inline std::int64_t write(int fd, const char* from, unsigned bytes) { return _write(fd, from, bytes); }
inline int sync(int fd) { return _commit(fd); }
inline int close(int fd) { return _close(fd); }

inline result<std::shared_ptr<const void>> map(int fd, std::size_t bytes) {
  const auto handle = reinterpret_cast<HANDLE>(_get_osfhandle(fd));
  const HANDLE section = CreateFileMappingW(handle, nullptr, PAGE_READONLY, 0, 0, nullptr);
  const void* const view = section == nullptr ? nullptr : MapViewOfFile(section, FILE_MAP_READ, 0, 0, bytes);
  const auto code = static_cast<int>(GetLastError());
  if (section != nullptr) CloseHandle(section);
  if (view == nullptr) return file_error("map", {code, std::system_category()});
  return std::shared_ptr<const void>(view, [](const void* start) { UnmapViewOfFile(start); });
}
#else
inline int open_to_read(const std::filesystem::path& path) { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }
inline int create(const std::filesystem::path& path) {
  return ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}
inline std::int64_t seek(int fd, std::int64_t offset, int from) {
  return ::lseek(fd, static_cast<off_t>(offset), from);
}
inline std::int64_t read(int fd, char* to, unsigned bytes) { return ::read(fd, to, bytes); }
inline std::int64_t write(int fd, const char* from, unsigned bytes) { return ::write(fd, from, bytes); }
inline int sync(int fd) { return ::fsync(fd); }
inline int close(int fd) { return ::close(fd); }

inline result<std::shared_ptr<const void>> map(int fd, std::size_t bytes) {
  void* const view = ::mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, fd, 0);
  if (view == MAP_FAILED) return file_error("map");
  return std::shared_ptr<const void>(view, [bytes](void* start) { ::munmap(start, bytes); });
}
#endif

}  // namespace file_calls

/// Owns a descriptor, if that is not negative.
class file {
 public:
  explicit file(int fd) noexcept : fd_(fd) {}
  file(file&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  file& operator=(file&&) = delete;
  ~file() {
    if (is_open()) file_calls::close(fd_);
  }

  /// A pipe is refused before it is opened, which would wait for a writer.
  static result<file> open(const std::filesystem::path& path) {
    std::error_code code;
    const std::filesystem::file_status status = std::filesystem::status(path, code);
    if (code) return file_error("open", code);
    if (!std::filesystem::is_regular_file(status)) return fail(errc::file, "it is no regular file");
    file opened(file_calls::open_to_read(path));
    if (!opened.is_open()) return file_error("open");
    return opened;
  }

  bool is_open() const noexcept { return fd_ >= 0; }

  result<std::uint64_t> size() const {
    const std::int64_t end = file_calls::seek(fd_, 0, SEEK_END);
    if (end < 0) return file_error("measure");
    return static_cast<std::uint64_t>(end);
  }

  result<void> read(std::uint64_t offset, std::span<char> to) const {
    if (file_calls::seek(fd_, static_cast<std::int64_t>(offset), SEEK_SET) < 0) return file_error("read");
    return transfer("read", to, file_calls::read);
  }

  result<void> write(std::span<const char> from) const { return transfer("write", from, file_calls::write); }

  /// The first so many bytes, read-only, for as long as the pointer lives.
  result<std::shared_ptr<const void>> map(std::size_t bytes) const { return file_calls::map(fd_, bytes); }

  /// Waits until what was written is on the disk.
  result<void> close() {
    if (file_calls::sync(fd_) < 0 || file_calls::close(std::exchange(fd_, -1)) < 0) return file_error("write");
    return {};
  }

 private:
  template <class Byte>
  result<void> transfer(const char* action, std::span<Byte> left, std::int64_t (*call)(int, Byte*, unsigned)) const {
    while (!left.empty()) {
      const std::int64_t done =
          call(fd_, left.data(), static_cast<unsigned>(std::min<std::size_t>(left.size(), 1U << 30)));
      if (done < 0 && errno == EINTR) continue;
      if (done < 0) return file_error(action);
      if (done == 0) return fail(errc::file, "cannot ", action, " its last ", left.size(), " bytes");
      left = left.subspan(static_cast<std::size_t>(done));
    }
    return {};
  }

  int fd_;
};

/// The file that a path names in the end, which need not exist.
inline std::filesystem::path without_links(std::filesystem::path path) {
  std::error_code code;
  for (int hops = 0; hops < 40 && std::filesystem::is_symlink(path, code); ++hops) {
    path = path.parent_path() / std::filesystem::read_symlink(path, code);
  }
  return path;
}

/// Has `fill` write a new file in the same folder, and then gives that the name, so the name never stands for half a
/// file. A link is followed, and an earlier file's permissions are kept.
template <class Fill>
result<void> replace_file(const std::filesystem::path& path, const Fill& fill) {
  namespace fs = std::filesystem;
  std::error_code code;
  const fs::file_status earlier = fs::status(path, code);
  if (!fs::status_known(earlier)) return file_error("write", code);
  if (fs::exists(earlier) && !fs::is_regular_file(earlier)) return fail(errc::file, "it is no regular file");
  if (fs::exists(earlier) && (earlier.permissions() & fs::perms::owner_write) == fs::perms::none) {
    return file_error("write", std::make_error_code(std::errc::permission_denied));
  }

  struct draft {
    fs::path path;
    ~draft() {
      std::error_code ignored;
      if (!path.empty()) fs::remove(path, ignored);
    }
  } unfinished;
  const fs::path target = without_links(path);
  for (auto number = std::chrono::steady_clock::now().time_since_epoch().count();; ++number) {
    fs::path name = target.parent_path() / join(".haft-", number, ".tmp");
    file out(file_calls::create(name));
    if (!out.is_open() && errno == EEXIST) continue;
    if (!out.is_open()) return file_error("create");
    unfinished.path = std::move(name);
    if (fs::exists(earlier)) fs::permissions(unfinished.path, earlier.permissions(), code);  // not all file systems can
    HAFT_TRY(fill(out));
    HAFT_TRY(out.close());
    break;
  }
  fs::rename(unfinished.path, target, code);
  if (code) return file_error("replace", code);
  unfinished.path.clear();
  return {};
}

}  // namespace haft::detail
