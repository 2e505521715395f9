// Imports the memory and the semaphores that another API has exported. GL can export neither.
#pragma once

#include <haft/detail/gpu/imports.hpp>
#include <haft/detail/gpu/sharing_driver.hpp>
#include <haft/gles/driver/queue.hpp>

#include <memory>
#include <mutex>

namespace haft::detail::gl {

class shared_imports final : public gpu::sharing_driver {
 public:
  /// The context is current.
  explicit shared_imports(queue& of) : queue_(of), identity_(of.guarded([this] { return ask_identity(); })) {}

  result<gpu::gpu_identity> identity() override { return identity_; }

  result<gpu::buffer> import_memory(const gpu::export_facts& facts, int fd) override {
    return queue_.guarded([&]() -> result<gpu::buffer> {
      gpu::buffer made = queue_.new_buffer_name();
      GLuint memory = 0;
      egl_function<void(GL_APIENTRYP)(GLsizei, GLuint*)>("glCreateMemoryObjectsEXT")(1, &memory);
      queue_.delete_with(made.get(), memory_id{memory});
      HAFT_TRY(check("glCreateMemoryObjectsEXT"));
      HAFT_TRY(import_fd("glImportMemoryFdEXT", fd, memory, GLuint64{facts.bytes}));
      const bound_to_write bound(buffer_of(made.get()));
      egl_function<void(GL_APIENTRYP)(GLenum, GLsizeiptr, GLuint, GLuint64)>("glBufferStorageMemEXT")(
          GL_COPY_WRITE_BUFFER, static_cast<GLsizeiptr>(facts.used_bytes), memory, 0);
      HAFT_TRY(check("glBufferStorageMemEXT"));
      return made;
    });
  }

  /// Ends an access to shareable memory with a fence of EGL's, for which a thread needs no context to wait.
  result<void> release() {
    return queue_.guarded([this]() -> result<void> {
      glMemoryBarrier(GL_ALL_BARRIER_BITS);
      egl_fence made(create_sync_(queue_.display, EGL_SYNC_FENCE_KHR, nullptr), {queue_.display, destroy_sync_});
      if (!made) return egl_error("eglCreateSyncKHR");
      const std::lock_guard lock(mutex_);
      released_.swap(made);
      return {};
    });
  }

  result<void> wait_from_afar() override {
    const std::lock_guard lock(mutex_);
    if (!released_ || wait_sync_(queue_.display, released_.get(), 0, EGL_FOREVER_KHR) != EGL_FALSE) return {};
    return egl_error("eglClientWaitSyncKHR");
  }

  bool imports_semaphores() const noexcept override { return has_semaphores_; }

  result<std::unique_ptr<gpu::semaphore>> import_semaphore(int fd) override {
    return queue_.guarded([&]() -> result<std::unique_ptr<gpu::semaphore>> {
      auto made = std::make_unique<imported_semaphore>(queue_);
      GLuint name = 0;
      egl_function<void(GL_APIENTRYP)(GLsizei, GLuint*)>("glGenSemaphoresEXT")(1, &name);
      made->name = queue_.own<semaphore_id, queue>(semaphore_id{name});
      HAFT_TRY(check("glGenSemaphoresEXT"));
      HAFT_TRY(import_fd("glImportSemaphoreFdEXT", fd, name));
      return std::unique_ptr<gpu::semaphore>(std::move(made));
    });
  }

 private:
  struct destroy_fence {
    EGLDisplay display;
    PFNEGLDESTROYSYNCKHRPROC destroy;
    void operator()(EGLSyncKHR fence) const noexcept { destroy(display, fence); }
  };
  using egl_fence = std::unique_ptr<void, destroy_fence>;

  struct imported_semaphore final : gpu::semaphore {
    using command = void(GL_APIENTRYP)(GLuint, GLuint, const GLuint*, GLuint, const GLuint*, const GLenum*);

    explicit imported_semaphore(queue& in) noexcept : of(in) {}

    result<void> signal(buffer_id memory) override {
      return run("glSignalSemaphoreEXT", signal_call, memory).and_then([this] { return of.flush(); });
    }
    result<void> wait(buffer_id memory) override { return run("glWaitSemaphoreEXT", wait_call, memory); }

    result<void> run(std::string_view what, command call, buffer_id memory) const {
      return of.guarded([&] {
        const GLuint buffer = buffer_of(memory);
        call(static_cast<GLuint>(name.get()), 1, &buffer, 0, nullptr, nullptr);
        return check(what);
      });
    }

    queue& of;
    gpu::held<semaphore_id, queue> name;
    command signal_call = egl_function<command>("glSignalSemaphoreEXT");
    command wait_call = egl_function<command>("glWaitSemaphoreEXT");
  };

  /// Calls one of the two functions that take an opaque fd, with a duplicate of it.
  template <class... Arguments>
  static result<void> import_fd(const char* function, int fd, Arguments... arguments) {
    constexpr GLenum opaque_fd = 0x9586;
    HAFT_TRY_ASSIGN(sys::unique_fd given, sys::unique_fd::duplicate(fd));
    egl_function<void(GL_APIENTRYP)(Arguments..., GLenum, GLint)>(function)(arguments..., opaque_fd, given.get());
    HAFT_TRY(check(function));
    given.release();  // a successful import takes the fd
    return {};
  }

  result<gpu::gpu_identity> ask_identity() const {
    constexpr GLenum device_uuid = 0x9597;
    constexpr GLenum driver_uuid = 0x9598;
    const std::string& name = queue_.device.name;
    if (!queue_.device.has_extension("GL_EXT_memory_object_fd")) {
      return gpu::no_route(name, "a GPU's memory", "it lacks GL_EXT_memory_object_fd");
    }
    if (!lists(eglQueryString(queue_.display, EGL_EXTENSIONS), "EGL_KHR_fence_sync")) {
      return gpu::no_route(name, "a GPU's memory", "it lacks EGL_KHR_fence_sync");
    }
    gpu::gpu_identity found;
    egl_function<void(GL_APIENTRYP)(GLenum, GLuint, GLubyte*)>("glGetUnsignedBytei_vEXT")(device_uuid, 0,
                                                                                          found.device.data());
    egl_function<void(GL_APIENTRYP)(GLenum, GLubyte*)>("glGetUnsignedBytevEXT")(driver_uuid, found.driver.data());
    return check("asking for the device's UUID").transform([&] { return found; });
  }

  queue& queue_;
  result<gpu::gpu_identity> identity_;
  bool has_semaphores_ = queue_.device.has_extension("GL_EXT_semaphore_fd");
  PFNEGLCREATESYNCKHRPROC create_sync_ = egl_function<PFNEGLCREATESYNCKHRPROC>("eglCreateSyncKHR");
  PFNEGLCLIENTWAITSYNCKHRPROC wait_sync_ = egl_function<PFNEGLCLIENTWAITSYNCKHRPROC>("eglClientWaitSyncKHR");
  PFNEGLDESTROYSYNCKHRPROC destroy_sync_ = egl_function<PFNEGLDESTROYSYNCKHRPROC>("eglDestroySyncKHR");
  std::mutex mutex_;
  egl_fence released_{nullptr, {}};
};

}  // namespace haft::detail::gl
