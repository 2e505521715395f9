// What Vulkan would give CUDA, as the stand-in takes it.
#pragma once

#include "fixture.hpp"

#include <sys/eventfd.h>
#include <sys/mman.h>

#include <filesystem>

namespace haft::test::on_cuda {

/// An opaque fd of memory on this context's GPU.
inline result<shareable_memory> opaque_memory(const cuda::context& gpu, std::size_t bytes) {
  const detail::sys::unique_fd file(::memfd_create("another API's memory", MFD_CLOEXEC));
  if (::ftruncate(file.get(), static_cast<off_t>(bytes)) != 0) return detail::sys::last_error("ftruncate");
  shareable_memory::description sent{.bytes = bytes, .writable = 1};
  sent.allocation.gpu.device = gpu.device().uuid;
  sent.allocation.bytes = sent.allocation.used_bytes = bytes;
  return shareable_memory::share(file.get(), sent);
}

/// It makes the binary semaphores that CUDA can only import.
class semaphore_maker final : public detail::gpu::sharing_driver {
 public:
  result<detail::sys::unique_fd> make_semaphore() override { return detail::sys::unique_fd(::eventfd(0, EFD_CLOEXEC)); }
  result<detail::gpu::gpu_identity> identity() override { return detail::gpu::gpu_identity{}; }
  result<detail::gpu::buffer> import_memory(const detail::gpu::export_facts& /*facts*/, int /*fd*/) override {
    return error(errc::unsupported, "it has no memory");
  }
};

inline std::ptrdiff_t open_fds() { return std::ranges::distance(std::filesystem::directory_iterator("/proc/self/fd")); }

}  // namespace haft::test::on_cuda
