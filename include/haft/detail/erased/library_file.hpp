// Opens and closes shared libraries. For ELF systems, such as Linux and Android.
#pragma once

#include <haft/core/result.hpp>
#include <haft/runtime/library.hpp>

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include <bit>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

namespace haft::detail {

/// The dynamic linker maps a file without looking at its length, and one that was cut short then kills the process.
inline result<void> check_library_file(const std::string& path) {
  const auto system_error = [] {
    const int code = errno;
    return error(errc::invalid_argument, std::strerror(code), code);
  };
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return system_error();
  if (!S_ISREG(status.st_mode)) return fail(errc::invalid_argument, "it is not a regular file");
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rbe"), &std::fclose);
  if (!file) return system_error();

  const auto size = static_cast<std::uint64_t>(status.st_size);
  ElfW(Ehdr) header{};
  if (std::fread(&header, sizeof header, 1, file.get()) != 1 || std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return fail(errc::invalid_argument, "its ", size, " bytes are no shared library");
  }
  if (header.e_ident[EI_CLASS] != (sizeof(void*) == 8 ? ELFCLASS64 : ELFCLASS32) ||
      header.e_ident[EI_DATA] != (std::endian::native == std::endian::little ? ELFDATA2LSB : ELFDATA2MSB)) {
    return fail(errc::unsupported, "it was built for another kind of processor");
  }
  const auto check_within = [&](std::uint64_t offset, std::uint64_t bytes) -> result<void> {
    if (offset <= size && bytes <= size - offset) return {};
    return fail(errc::too_small, "it is truncated: it has ", size, " bytes, and refers to ", bytes, " from byte ",
                offset, " on");
  };
  HAFT_TRY(check_within(header.e_phoff, std::uint64_t{header.e_phnum} * sizeof(ElfW(Phdr))));
  HAFT_TRY(check_within(header.e_shoff, std::uint64_t{header.e_shnum} * header.e_shentsize));
  if (std::fseek(file.get(), static_cast<long>(header.e_phoff), SEEK_SET) != 0) return system_error();
  for (int index = 0; index < header.e_phnum; ++index) {
    ElfW(Phdr) segment{};
    if (std::fread(&segment, sizeof segment, 1, file.get()) != 1) return fail(errc::too_small, "it is truncated");
    HAFT_TRY(check_within(segment.p_offset, segment.p_filesz));
  }
  return {};
}

/// Libraries that nothing holds any more, but that a callback may still be returning through.
class retired_libraries {
 public:
  /// A library is retired in a destructor, which must not allocate. So it gets its node of this list when it is opened.
  using list = std::list<void*>;

  void add(list& taken) noexcept {
    const std::lock_guard lock(mutex_);
    handles_.splice(handles_.end(), taken);
  }

  std::size_t close_all() {
    list taken;
    {
      const std::lock_guard lock(mutex_);
      taken.swap(handles_);
    }
    for (void* const handle : taken) ::dlclose(handle);
    return taken.size();
  }

 private:
  std::mutex mutex_;
  list handles_;
};

class open_library : public library_state {
 public:
  static result<std::shared_ptr<open_library>> open(const std::string& path,
                                                    std::shared_ptr<retired_libraries> retired) {
    HAFT_TRY(check_library_file(path));
    auto made = std::make_shared<open_library>(std::move(retired));
    made->handle_.front() = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (made->handle_.front() != nullptr) return made;
    const char* const why = ::dlerror();
    return fail(errc::driver, why != nullptr ? why : "dlopen failed");
  }

  explicit open_library(std::shared_ptr<retired_libraries> retired) : retired_(std::move(retired)) {
    tie = tie_object;
    guard = guard_callback;
  }
  open_library(const open_library&) = delete;
  open_library& operator=(const open_library&) = delete;
  ~open_library() {
    if (may_run_later) {
      retired_->add(handle_);
    } else if (handle_.front() != nullptr) {
      ::dlclose(handle_.front());
    }
  }

  /// Null unless the file itself defines it: dlsym also looks in the libraries that the file links to.
  void* find(const char* symbol) const noexcept {
    void* const found = ::dlsym(handle_.front(), symbol);
    Dl_info place{};
    if (found == nullptr || ::dladdr(found, &place) == 0) return nullptr;
    void* const home = ::dlopen(place.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    if (home != nullptr) ::dlclose(home);
    return home == handle_.front() ? found : nullptr;
  }

 private:
  /// Members are destroyed last to first, and by the code of the program that has the loader.
  struct tied {
    pointer code;
    std::shared_ptr<const void> object;
  };

  /// The library's own code runs a callback and goes on afterwards. That is safe within a call on a handle, which holds
  /// the library too. On another thread, or with no other holder, nothing tells when that code has returned.
  struct pending {
    pending(pointer of, release_callback given) noexcept : code(std::move(of)), callback(std::move(given)) {}
    pending(const pending&) = delete;
    pending& operator=(const pending&) = delete;
    ~pending() {
      if (thread != std::this_thread::get_id() || code.use_count() == 1) {
        code->may_run_later = true;
      }
    }

    pointer code;
    release_callback callback;
    std::thread::id thread = std::this_thread::get_id();
  };

  static std::shared_ptr<const void> tie_object(const pointer& self, std::shared_ptr<const void> object) {
    return std::make_shared<tied>(tied{self, std::move(object)});
  }

  static release_callback guard_callback(const pointer& self, release_callback callback) {
    return [held = std::make_unique<pending>(self, std::move(callback))] { held->callback.run_once(); };
  }

  retired_libraries::list handle_{nullptr};  // of one
  std::shared_ptr<retired_libraries> retired_;
};

}  // namespace haft::detail
