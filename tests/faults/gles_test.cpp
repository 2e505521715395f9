// The GL calls that need memory are made to fail in haft's table of functions.
#include "scenarios.hpp"

#include <haft/gles/gles.hpp>

#include <cstdlib>
#include <utility>

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): the linker's, around the program's code
extern "C" const char __executable_start, etext;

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

/// For as long as this lives, the table's functions fail when that is ordered, and count their objects.
class failing_table {
 public:
  failing_table() noexcept {
    using table = detail::gl::function_table;
    table& played = detail::gl::functions();
    real = played;
    played.glGetError = [] {
      return std::exchange(gl_calls.is_flag_set, false) ? GL_OUT_OF_MEMORY : real.glGetError();
    };
    played.glBufferData = may_run_out<&table::glBufferData>;
    played.glBufferSubData = may_run_out<&table::glBufferSubData>;
    played.glCopyBufferSubData = may_run_out<&table::glCopyBufferSubData>;
    played.glMapBufferRange = may_run_out<&table::glMapBufferRange>;
    played.glDispatchCompute = may_run_out<&table::glDispatchCompute>;
    played.glGenBuffers = [](GLsizei count, GLuint* names) {
      live_objects += count;
      real.glGenBuffers(count, names);
    };
    played.glDeleteBuffers = [](GLsizei count, const GLuint* names) {
      live_objects -= count;
      real.glDeleteBuffers(count, names);
    };
    played.glFenceSync = [](GLenum condition, GLbitfield flags) {
      ++live_objects;
      return real.glFenceSync(condition, flags);
    };
    played.glDeleteSync = [](GLsync sync) {
      --live_objects;
      real.glDeleteSync(sync);
    };
  }
  failing_table(const failing_table&) = delete;
  failing_table& operator=(const failing_table&) = delete;
  ~failing_table() { detail::gl::functions() = real; }

  static inline detail::gl::function_table real;

 private:
  template <auto Member, class Result, class... Arguments>
  static Result may_run_out(Arguments... arguments) {
    return gl_calls.runs_out() ? Result() : (real.*Member)(arguments...);
  }
};

gles::context open_context() {
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  return gles::context::open(name != nullptr ? name : "").value();
}

GLuint new_buffer(GLsizeiptr bytes) {
  GLuint name = 0;
  detail::gl::glGenBuffers(1, &name);
  glBindBuffer(GL_ARRAY_BUFFER, name);
  failing_table::real.glBufferData(GL_ARRAY_BUFFER, bytes, nullptr, GL_DYNAMIC_COPY);
  return name;
}

/// The trials share a context, since one takes long to make.
void sweep_gl(std::initializer_list<fault*> kinds, const std::function<void(trial&, const gles::context&)>& run) {
  const driver_filter filter([](const void* caller) {
    return std::less{}(caller, static_cast<const void*>(&__executable_start)) ||
           std::less{}(static_cast<const void*>(&etext), caller);
  });
  const failing_table table;
  const std::ptrdiff_t blocks = live_heap_blocks();
  {
    const gles::context gpu = open_context();
    const auto current = gpu.make_current().value();
    const auto check = [&] {
      REQUIRE(succeeds(gpu.finish()));
      REQUIRE(detail::gl::glGetError() == GL_NO_ERROR);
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

}  // namespace haft::test::faults::on_gles
