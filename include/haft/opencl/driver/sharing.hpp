// Imports the memory and the semaphores that another API has exported. OpenCL cannot export memory.
#pragma once

#include <haft/detail/gpu/sharing_driver.hpp>
#include <haft/opencl/driver/programs.hpp>
#include <haft/opencl/routes.hpp>

#include <array>
#include <memory>

namespace haft::detail::cl {

/// Makes a buffer of a duplicate of the fd, by cl_khr_external_memory.
inline result<gpu::buffer> import_fd(gpu::driver& by, cl_context context, cl_ulong handle_type, int fd,
                                     cl_mem_flags flags, std::size_t bytes) {
  HAFT_TRY_ASSIGN(sys::unique_fd given, sys::unique_fd::duplicate(fd));
  const std::array<cl_ulong, 3> properties{handle_type, static_cast<cl_ulong>(given.get()), 0};
  cl_int status = CL_SUCCESS;
  gpu::buffer made(
      by, id_of(functions().clCreateBufferWithProperties(context, properties.data(), flags, bytes, nullptr, &status)));
  HAFT_TRY(check(status, "clCreateBufferWithProperties"));
  given.release();  // a successful import takes the fd
  return made;
}

class shared_imports final : public gpu::sharing_driver {
 public:
  /// Makes no driver call. All of these outlive it.
  shared_imports(gpu::driver& of, const opencl::device_info& device, const extension_functions& extensions,
                 cl_context context, cl_command_queue queue) noexcept
      : driver_(of), device_(device), extensions_(extensions), context_(context), queue_(queue) {}

  result<gpu::gpu_identity> identity() override {
    for (const char* const needed : {"cl_khr_external_memory_opaque_fd", "cl_khr_device_uuid"}) {
      if (!device_.has_extension(needed))
        return gpu::no_route(device_.name, "a GPU's memory", join("it lacks ", needed));
    }
    if (!extensions_.imports_by_khr()) {
      return gpu::no_route(device_.name, "a GPU's memory", "cl_khr_external_memory needs an OpenCL 3.0 loader");
    }
    inquiry ask(clGetDeviceInfo, device_.id);
    const gpu::gpu_identity found{ask.value<gpu::uuid>(khr_device_uuid)};
    return ask.outcome("asking for the device's UUID").transform([&] { return found; });
  }

  result<gpu::buffer> import_memory(const gpu::export_facts& facts, int fd) override {
    return import_fd(driver_, context_, khr_opaque_fd_handle, fd, CL_MEM_READ_WRITE,
                     static_cast<std::size_t>(facts.bytes));
  }

  bool imports_semaphores() const noexcept override { return extensions_.imports_semaphores(); }

  result<std::unique_ptr<gpu::semaphore>> import_semaphore(int fd) override {
    constexpr cl_ulong type = 0x203D;
    constexpr cl_ulong binary = 1;
    constexpr cl_ulong opaque_fd = 0x2055;
    HAFT_TRY_ASSIGN(sys::unique_fd given, sys::unique_fd::duplicate(fd));
    const std::array<cl_ulong, 5> properties{type, binary, opaque_fd, static_cast<cl_ulong>(given.get()), 0};
    auto made = std::make_unique<imported_semaphore>(*this);
    cl_int status = CL_SUCCESS;
    made->handle = extensions_.create_semaphore(context_, properties.data(), &status);
    HAFT_TRY(check(status, "clCreateSemaphoreWithPropertiesKHR"));
    given.release();
    return std::unique_ptr<gpu::semaphore>(std::move(made));
  }

 private:
  struct imported_semaphore final : gpu::semaphore {
    explicit imported_semaphore(const shared_imports& by) noexcept : of(by) {}
    imported_semaphore(const imported_semaphore&) = delete;
    imported_semaphore& operator=(const imported_semaphore&) = delete;
    ~imported_semaphore() override {
      if (handle != nullptr) of.extensions_.release_semaphore(handle);
    }

    result<void> signal(gpu::buffer_id /*memory*/) override {
      HAFT_TRY(check(of.extensions_.signal_semaphores(of.queue_, 1, &handle, nullptr, 0, nullptr, nullptr),
                     "clEnqueueSignalSemaphoresKHR"));
      return of.driver_.flush();
    }
    result<void> wait(gpu::buffer_id /*memory*/) override {
      return check(of.extensions_.wait_semaphores(of.queue_, 1, &handle, nullptr, 0, nullptr, nullptr),
                   "clEnqueueWaitSemaphoresKHR");
    }

    const shared_imports& of;
    void* handle = nullptr;
  };

  gpu::driver& driver_;
  const opencl::device_info& device_;
  const extension_functions& extensions_;
  cl_context context_;
  cl_command_queue queue_;
};

}  // namespace haft::detail::cl
