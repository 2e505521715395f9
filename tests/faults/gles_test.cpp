// The linker sends the GL calls that need memory through this file.
#include "scenarios.hpp"
#include "support/gl_table.hpp"

#include <haft/gles/gles.hpp>

#include <cstdlib>
#include <utility>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the linker's, around the program's code
extern "C" const char __executable_start, etext;
extern "C" decltype(glBufferData)
    __real_glBufferData;  // NOLINT(bugprone-reserved-identifier, readability-identifier-naming)

namespace haft::test::faults::on_gles {
namespace {

class gl_fault final : public counted_fault {
 public:
  std::string_view name() const override { return "a GL call"; }
  bool explains(const error& returned) const override {
    return returned.code() == errc::out_of_memory && returned.driver_code() == GL_OUT_OF_MEMORY;
  }
  bool is_of_driver() const override { return true; }

  bool runs_out() noexcept {
    const bool fails = fails_now();
    is_flag_set = is_flag_set || fails;
    return fails;
  }

  bool is_flag_set = false;
};

gl_fault gl_calls;
int live_objects = 0;  // buffers and fences

gles::context open_context() {
  link_gl_table();
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  return gles::context::open(name != nullptr ? name : "").value();
}

GLuint new_buffer(GLsizeiptr bytes) {
  GLuint name = 0;
  glGenBuffers(1, &name);
  glBindBuffer(GL_ARRAY_BUFFER, name);
  __real_glBufferData(GL_ARRAY_BUFFER, bytes, nullptr, GL_DYNAMIC_COPY);
  return name;
}

/// The trials share a context, since one takes long to make.
void sweep_gl(std::initializer_list<fault*> kinds, const std::function<void(trial&, const gles::context&)>& run) {
  const driver_filter filter([](const void* caller) {
    return std::less{}(caller, static_cast<const void*>(&__executable_start)) ||
           std::less{}(static_cast<const void*>(&etext), caller);
  });
  const std::ptrdiff_t blocks = live_heap_blocks();
  {
    const gles::context gpu = open_context();
    const auto current = gpu.make_current().value();
    const auto check = [&] {
      REQUIRE(succeeds(gpu.finish()));
      REQUIRE(glGetError() == GL_NO_ERROR);
    };
    for (fault* const of : kinds) {
      sweep(*of, [&](trial& t) { run(t, gpu); }, {.afterwards = check, .shares_context = true});
    }
  }
  CHECK(live_heap_blocks() == blocks);
  CHECK(live_objects == 0);  // until here, the context has kept its staging buffers
}

TEST_CASE("OpenGL ES tensors survive each failure", "[gles]") {
  sweep_gl({&heap_fault(), &gl_calls}, [](trial& t, const gles::context& gpu) {
    roots<any>(t, erased<gles::buffer>(t, gpu));
    groups<any>(t, erased<gles::buffer>(t, gpu));
  });
}

TEST_CASE("OpenGL ES copies survive each failure", "[gles]") {
  sweep_gl({&heap_fault(), &gl_calls}, [](trial& t, const gles::context& gpu) {
    copies_in_place<any>(t, erased<gles::buffer>(t, gpu));
    round_trip<any>(t, erased<gles::buffer>(t, gpu), {1, 0, 4, 8});
    round_trip<any>(t, erased<gles::buffer>(t, gpu), {1, 2, 4, 8}, host_order::transposed);
    conversion<any>(t, erased<gles::buffer>(t, gpu));
  });
}

// What GL refuses of a mapping's writes is lost, and only `end` tells, so this fails no GL call.
TEST_CASE("OpenGL ES mappings that end in destructors survive each failure", "[gles]") {
  sweep_gl({&heap_fault()},
           [](trial& t, const gles::context& gpu) { nested_mappings<any>(t, erased<gles::buffer>(t, gpu)); });
}

TEST_CASE("a port that copies back in its destructor survives each failure", "[gles]") {
  host_frame frame{};
  sweep_gl({&heap_fault(), &gl_calls},
           [&](trial& t, const gles::context& gpu) { ports<any>(t, erased<gles::buffer>(t, gpu), frame); });
}

TEST_CASE("an adopted buffer name survives each failure", "[gles]") {
  sweep_gl({&heap_fault(), &gl_calls}, [](trial& t, const gles::context& gpu) {
    const GLuint name = new_buffer(128);
    const auto root = t.step(
        [&] { return import_memory<float, gles::buffer>(gpu, name, dense_nd<2>{4, 8}, {.on_release = t.callback(0)}); },
        [&] { t.expect(glIsBuffer(name) == GL_TRUE); });
    write(t, whole(root), counting);
    static_cast<void>(t.step([&] { return gles::bind(0, root, access::read); }));
    expect_values(t, whole(root), counting);
  });
}

TEST_CASE("handles that go while their context is not current survive each failure", "[gles]") {
  sweep_gl({&heap_fault()}, [](trial& t, const gles::context& gpu) {
    int before = 0;
    {
      const std::array tensors{new_matrix<gles::buffer>(t, gpu, 4, 8, counting),
                               new_matrix<gles::buffer>(t, gpu, 4, 8, other)};
      const gles::fence marked = t.step([&] { return gpu.mark(); });
      before = live_objects;
      eglMakeCurrent(gpu.display(), EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT);
    }
    t.expect(live_objects == before);
    eglMakeCurrent(gpu.display(), EGL_NO_SURFACE, EGL_NO_SURFACE, gpu.native());
    t.step([&] { return gpu.finish(); });
    t.expect(live_objects == before - 3);
  });
}

TEST_CASE("asynchronous calls on OpenGL ES survive each failure", "[gles]") {
  sweep_gl({&heap_fault(), &gl_calls}, [](trial& t, const gles::context& gpu) {
    const auto sent = new_matrix<host>(t, {}, 4, 8, counting);
    const auto back = new_matrix<host>(t, {}, 4, 8, other);
    const auto root = new_matrix<gles::buffer>(t, gpu, 4, 8, other);
    t.step([&] { return gles::copy_async(flip<1>(sent), root); });
    t.step([&] {
      return gles::copy_async(flip<1>(root), back).and_then([](const gles::event& done) { return done.wait(); });
    });
    expect_values(t, whole(back), counting);
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

decltype(glGetError) __real_glGetError;
GLenum __wrap_glGetError() {
  return std::exchange(gl_calls.is_flag_set, false) ? GL_OUT_OF_MEMORY : __real_glGetError();
}

void __wrap_glBufferData(GLenum target, GLsizeiptr bytes, const void* data, GLenum usage) {
  if (!gl_calls.runs_out()) __real_glBufferData(target, bytes, data, usage);
}

decltype(glBufferSubData) __real_glBufferSubData;
void __wrap_glBufferSubData(GLenum target, GLintptr offset, GLsizeiptr bytes, const void* data) {
  if (!gl_calls.runs_out()) __real_glBufferSubData(target, offset, bytes, data);
}

decltype(glCopyBufferSubData) __real_glCopyBufferSubData;
void __wrap_glCopyBufferSubData(GLenum source, GLenum destination, GLintptr from, GLintptr to, GLsizeiptr bytes) {
  if (!gl_calls.runs_out()) __real_glCopyBufferSubData(source, destination, from, to, bytes);
}

decltype(glMapBufferRange) __real_glMapBufferRange;
void* __wrap_glMapBufferRange(GLenum target, GLintptr offset, GLsizeiptr bytes, GLbitfield purpose) {
  return gl_calls.runs_out() ? nullptr : __real_glMapBufferRange(target, offset, bytes, purpose);
}

decltype(glDispatchCompute) __real_glDispatchCompute;
void __wrap_glDispatchCompute(GLuint x, GLuint y, GLuint z) {
  if (!gl_calls.runs_out()) __real_glDispatchCompute(x, y, z);
}

decltype(glGenBuffers) __real_glGenBuffers;
void __wrap_glGenBuffers(GLsizei count, GLuint* names) {
  live_objects += count;
  __real_glGenBuffers(count, names);
}

decltype(glDeleteBuffers) __real_glDeleteBuffers;
void __wrap_glDeleteBuffers(GLsizei count, const GLuint* names) {
  live_objects -= count;
  __real_glDeleteBuffers(count, names);
}

decltype(glFenceSync) __real_glFenceSync;
GLsync __wrap_glFenceSync(GLenum condition, GLbitfield flags) {
  ++live_objects;
  return __real_glFenceSync(condition, flags);
}

decltype(glDeleteSync) __real_glDeleteSync;
void __wrap_glDeleteSync(GLsync sync) {
  --live_objects;
  __real_glDeleteSync(sync);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming, misc-use-internal-linkage)

}  // namespace haft::test::faults::on_gles
