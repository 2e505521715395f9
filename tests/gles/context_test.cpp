// Contexts, threads, fences, and the lives of buffer names.
#include "fixture.hpp"
#include "support/values.hpp"

#include <iostream>
#include <optional>
#include <thread>

namespace context_test {

using namespace haft;
using test::fails;
using test::succeeds;
using test::values_of;
using floats = std::vector<float>;

namespace {

void on_another_thread(auto work) { std::thread(work).join(); }

/// A context as an application would make it, with a surface, and current.
class applications_context {
 public:
  applications_context(EGLDisplay display, EGLContext share_with = EGL_NO_CONTEXT) : display_(display) {
    constexpr std::array<EGLint, 5> wanted{EGL_RENDERABLE_TYPE, EGL_OPENGL_ES3_BIT, EGL_SURFACE_TYPE, EGL_PBUFFER_BIT,
                                           EGL_NONE};
    constexpr std::array<EGLint, 5> size{EGL_WIDTH, 1, EGL_HEIGHT, 1, EGL_NONE};
    constexpr std::array<EGLint, 3> version{EGL_CONTEXT_MAJOR_VERSION, 3, EGL_NONE};
    EGLConfig config = nullptr;
    EGLint count = 0;
    eglChooseConfig(display, wanted.data(), &config, 1, &count);
    REQUIRE(count == 1);
    surface = eglCreatePbufferSurface(display, config, size.data());
    native = eglCreateContext(display, config, share_with, version.data());
    enter();
  }
  applications_context(const applications_context&) = delete;
  applications_context& operator=(const applications_context&) = delete;
  ~applications_context() {
    if (is_current()) leave();
    eglDestroyContext(display_, native);
    eglDestroySurface(display_, surface);
  }

  void enter() const { REQUIRE(eglMakeCurrent(display_, surface, surface, native) == EGL_TRUE); }
  void leave() const { eglMakeCurrent(display_, EGL_NO_SURFACE, EGL_NO_SURFACE, EGL_NO_CONTEXT); }
  bool is_current() const { return eglGetCurrentContext() == native && eglGetCurrentSurface(EGL_DRAW) == surface; }

  EGLContext native = EGL_NO_CONTEXT;
  EGLSurface surface = EGL_NO_SURFACE;

 private:
  EGLDisplay display_;
};

}  // namespace

TEST_CASE("a device is picked by a part of its name, and an unknown name lists those that there are") {
  const test::strict_watch watch;
  const gles::context gpu = test::open_gles();
  std::cout << "OpenGL ES tests run on " << gpu.device().name << " (" << gpu.device().version << ")\n";
  std::string part = gpu.device().name.substr(1, 6);
  for (char& letter : part) letter = static_cast<char>(std::toupper(letter));
  CHECK(gles::context::open(part).value().device().name == gpu.device().name);
  CHECK(fails(gles::context::open("abacus"), errc::no_device, {"abacus", gpu.device().name}));
  CHECK(gpu.device().max_block_bytes >= std::size_t{1} << 27);  // the least that the specification allows
  CHECK_FALSE(gpu.device().has_extension("GL_EXT"));
  CHECK(eglGetCurrentContext() == EGL_NO_CONTEXT);
  CHECK(fails(gles::context::borrow_current(), errc::invalid_state, {"no EGL context"}));
}

TEST_CASE("a headless context leaves the application's context, API and display as they were") {
  const test::strict_watch watch;
  const applications_context theirs(test::open_gles().display());
  const bool has_desktop_api = eglBindAPI(EGL_OPENGL_API) == EGL_TRUE;
  {
    std::optional<tensor<float, dense<4>, owned, gles::buffer>> outlives_the_scope;
    const gles::context gpu = test::open_gles();
    CHECK(eglQueryAPI() == (has_desktop_api ? EGL_OPENGL_API : EGL_OPENGL_ES_API));
    eglBindAPI(EGL_OPENGL_ES_API);
    CHECK(theirs.is_current());
    {
      const auto current = gpu.make_current().value();
      CHECK(gpu.is_current());
      outlives_the_scope = allocate<float, gles::buffer>(gpu, dense<4>{}).value();
      CHECK(succeeds(fill(*outlives_the_scope, 1)));
    }
    CHECK(theirs.is_current());
    CHECK(fails(fill(*outlives_the_scope, 2), errc::invalid_state, {"another EGL context"}));
  }
  CHECK(theirs.is_current());
  theirs.leave();
  theirs.enter();  // which fails once a display has been terminated
}

TEST_CASE("a borrowed context is the application's, and keeps its surface") {
  const test::strict_watch watch;
  const applications_context theirs(test::open_gles().display());
  {
    const gles::context gpu = gles::context::borrow_current().value();
    CHECK(gpu.native() == theirs.native);
    const auto current = gpu.make_current().value();
    CHECK(theirs.is_current());
    const auto sevens = allocate<float, gles::buffer>(gpu, dense<2>{}).value();
    CHECK(succeeds(fill(sevens, 7)));
    CHECK(test::contents_of<float>(use(sevens, access::read).value().native(), 2) == floats{7, 7});

    const gles::context again = gles::context::borrow_current().value();
    CHECK(again == gpu);
    const auto reader = map(sevens, access::read).value();
    const GLuint name = use(sevens, access::read).value().native();
    CHECK(succeeds(fill(borrow<float, gles::buffer>(again, name, dense<2>{}).value(), 8)));
    CHECK(reader(1) == 8);
  }
  CHECK(theirs.is_current());
}

TEST_CASE("every call that reaches GL is an error on a thread without the context, and changes nothing") {
  test::gles_fixture gl;
  const GLuint name = gl.buffer_of(floats{1, 2});
  const auto pair = borrow<float, gles::buffer>(gl.context, name, dense<2>{}).value();
  const auto other = gl.make<float>(dense<2>{});
  const gles::fence fence = gl.context.mark().value();
  floats values{8, 9};
  const auto on_host = borrow(values, dense<2>{}).value();

  std::vector<test::verdict> found;
  on_another_thread([&] {
    const auto refused = [&](const auto& outcome) {
      found.push_back(fails(outcome, errc::invalid_state, {"no EGL context"}));
    };
    refused(map(pair, access::read));
    refused(map(pair, access::write));
    refused(use(pair, access::read));
    refused(gles::bind(0, pair, access::read));
    refused(fill(pair, 0));
    refused(copy(pair, on_host));
    refused(copy(on_host, pair));
    refused(copy(other, pair));
    refused(allocate<float, gles::buffer>(gl.context, dense<2>{}));
    refused(borrow<float, gles::buffer>(gl.context, name, dense<2>{}));
    refused(import_memory<float, gles::buffer>(gl.context, name, dense<2>{}));
    refused(gl.context.mark());
    refused(gl.context.finish());
    refused(fence.wait());
    found.push_back(fails(gl.context.make_current(), errc::busy, {"another thread"}));
  });
  for (const test::verdict& each : found) CHECK(each);
  CHECK(values == floats{8, 9});
  CHECK(values_of(pair) == floats{1, 2});
}

TEST_CASE("a context moves between threads with its tensors") {
  const test::strict_watch watch;
  const gles::context gpu = test::open_gles();
  tensor<float, dense<3>, owned, gles::buffer> line;
  on_another_thread([&] {
    const auto current = gpu.make_current().value();
    line = allocate<float, gles::buffer>(gpu, dense<3>{}).value();
    test::write_ramp(line);
    copy(flip<0>(line), line).value();
  });
  const auto current = gpu.make_current().value();
  CHECK(values_of(line) == floats{2, 1, 0});
}

TEST_CASE("a copy between two contexts is refused, and their equal names are not confused") {
  const test::gl_watch watch;
  const gles::context first = test::open_gles();
  const gles::context second = test::open_gles();
  const auto in_first = first.make_current().value();
  auto a = allocate<float, gles::buffer>(first, dense<2>{}).value();
  test::write_ramp(a, 1);
  const auto carried = clone<host>({}, a).value();
  const auto in_second = second.make_current().value();
  const auto b = clone<gles::buffer>(second, carried).value();
  CHECK(fails(copy(a, b), errc::invalid_state, {"through the host"}));
  CHECK(succeeds(a.free()));
  CHECK(values_of(b) == floats{1, 2});
}

TEST_CASE("what is destroyed on a thread without the context is deleted at the next call with it") {
  const test::gles_fixture gl;
  int released = 0;
  auto own = gl.make<float>(dense<4>{});
  auto adopted = import_memory<float, gles::buffer>(gl.context, test::make_buffer(16), dense<4>{},
                                                    {.on_release = [&] { ++released; }})
                     .value();
  gles::fence fence = gl.context.mark().value();
  on_another_thread([&] {
    own = {};
    adopted = {};
    fence = {};
  });
  CHECK(gl.watch.buffers.size() == 2);

  const auto next = gl.make<float>(dense<4>{});  // holds its root's lock, so it runs no callback
  CHECK(gl.watch.buffers.size() == 2);
  CHECK(gl.watch.other_objects == 0);
  CHECK(released == 0);
  CHECK(succeeds(use(next, access::read)));
  CHECK(gl.watch.buffers.size() == 1);
  CHECK(released == 1);
}

TEST_CASE("finish runs every waiting release callback, though one of them allocates") {
  const test::gles_fixture gl;
  int released = 0;
  const auto count_and_allocate = [&] { released += gl.make<float>(dense<4>{}).has_memory() ? 1 : 0; };
  std::array<tensor<float, dense<4>, imported, gles::buffer>, 3> adopted;
  for (auto& one : adopted) {
    one = import_memory<float, gles::buffer>(gl.context, test::make_buffer(16), dense<4>{},
                                             {.on_release = count_and_allocate})
              .value();
  }
  on_another_thread([&] {
    for (auto& one : adopted) one = {};
  });
  CHECK(succeeds(gl.context.finish()));
  CHECK(released == 3);
}

TEST_CASE("a mapping that ends on a thread without the context says so, and its values still arrive") {
  test::gles_fixture gl;
  const GLuint name = gl.buffer_of(floats{1, 2});
  const auto pair = borrow<float, gles::buffer>(gl.context, name, dense<2>{}).value();
  auto reader = map(pair, access::read).value();
  auto writer = map(pair, access::read_write).value();
  std::vector<test::verdict> found;
  on_another_thread([&] {
    writer(1) = 5;
    found = {succeeds(reader.end()), fails(writer.end(), errc::invalid_state, {"finish()"})};
  });
  for (const test::verdict& each : found) CHECK(each);
  CHECK(succeeds(gl.context.finish()));
  CHECK(test::contents_of<float>(name, 2) == floats{1, 5});
}

TEST_CASE("writes that wait for the context go before a binding ends there, and put off no callback") {
  test::gles_fixture gl;
  const GLuint name = gl.buffer_of(floats{1, 2});
  auto pair = import_memory<float, gles::buffer>(gl.context, gles::borrowed{name}, dense<2>{}).value();
  const auto write_elsewhere = [&](float value) {
    auto writer = map(pair, access::read_write).value();
    writer(1) = value;
    on_another_thread([&] { static_cast<void>(writer.end()); });
  };

  bool released = false;
  auto other = import_memory<float, gles::buffer>(gl.context, test::make_buffer(8), dense<2>{},
                                                  {.on_release = [&] { released = true; }})
                   .value();
  write_elsewhere(3);
  CHECK(succeeds(other.unbind()));
  CHECK(released);

  write_elsewhere(5);
  CHECK(succeeds(pair.unbind()));
  CHECK(test::contents_of<float>(name, 2) == floats{1, 5});

  pair.bind(gles::borrowed{name}).value();
  write_elsewhere(7);
  gl.watch.fail_next = "glBufferSubData";
  CHECK(succeeds(pair.unbind()));
  CHECK(gl.watch.fail_next.empty());
  CHECK(succeeds(gl.context.finish()));  // which tries again
  CHECK(test::contents_of<float>(name, 2) == floats{1, 7});
}

TEST_CASE("writes that wait for the context do not bring back a buffer that the caller has deleted") {
  const test::gles_fixture gl;
  const GLuint name = test::make_buffer(8);
  auto writer = map(borrow<float, gles::buffer>(gl.context, name, dense<2>{}).value(), access::write).value();
  on_another_thread([&] { static_cast<void>(writer.end()); });
  glDeleteBuffers(1, &name);
  CHECK(fails(gl.context.finish(), errc::invalid_state, {"deleted before"}));
  CHECK(glIsBuffer(name) == GL_FALSE);
  CHECK(succeeds(gl.context.finish()));
}

TEST_CASE("a borrowed context that goes while it is not current reports what it could not delete") {
  const test::gl_watch watch;
  const applications_context theirs(test::open_gles().display());
  std::vector<std::string> reports;
  const bool is_current = GENERATE(true, false);
  {
    const gles::context gpu = gles::context::borrow_current().value();
    gpu.on_leak([&](const error& what) { reports.push_back(what.message()); });
    const auto a = allocate<float, gles::buffer>(gpu, dense<4>{}).value();
    const auto b = allocate<float, gles::buffer>(gpu, dense<4>{}).value();
    CHECK(succeeds(fill(a, 1)));
    if (!is_current) theirs.leave();
  }
  CHECK(watch.violations.empty());
  CHECK(watch.buffers.size() == (is_current ? 0 : 3));  // one has a kernel's arguments
  REQUIRE(reports.size() == (is_current ? 0 : 1));
  if (!is_current) CHECK(reports[0].find("3 buffers and 1 other") != std::string::npos);
}

TEST_CASE("an import adopts a name only when it succeeds, and deletes it with the last binding that has it") {
  const test::gles_fixture gl;
  const GLuint name = test::make_buffer(16);
  auto root = unbound<float, gles::buffer>(gl.context, dense_nd<1>{4}).value();
  CHECK(root.can_bind(name).value() == sharing::shared);
  CHECK(fails(root.bind(name, {.origin = 1}), errc::too_small, {"20", "16"}));
  CHECK(fails(root.bind(GLuint{0}), errc::invalid_argument));
  CHECK(fails(root.bind(name + 100), errc::invalid_argument, {"not the name"}));
  CHECK(glIsBuffer(name) == GL_TRUE);
  CHECK(glIsBuffer(name + 100) == GL_FALSE);

  CHECK(succeeds(root.bind(name)));
  test::write_ramp(root);
  CHECK(succeeds(root.bind(name)));
  CHECK(succeeds(root.bind(gles::borrowed{name})));
  auto second = import_memory<float, gles::buffer>(gl.context, name, dense<2>{}, {.origin = 2}).value();
  CHECK(succeeds(root.unbind()));
  CHECK(values_of(second) == floats{2, 3});
  CHECK(succeeds(second.unbind()));
  CHECK(glIsBuffer(name) == GL_FALSE);
}

TEST_CASE("a release callback runs after the queued commands, and only a callback makes a release wait") {
  test::gles_fixture gl;
  const gles::borrowed lent{gl.buffer_of(floats{0, 0})};
  auto root = import_memory<float, gles::buffer>(gl.context, lent, dense<2>{}).value();
  CHECK(succeeds(fill(root, 3)));
  std::optional<std::size_t> finishes_before_callback;
  CHECK(succeeds(root.bind(lent, {.on_release = [&] { finishes_before_callback = gl.watch.take().finishes; }})));
  CHECK(succeeds(fill(root, 4)));
  CHECK(gl.watch.take().finishes == 0);
  CHECK(succeeds(root.unbind()));
  CHECK(finishes_before_callback == std::size_t{1});
  CHECK(test::contents_of<float>(lent.name, 2) == floats{4, 4});
}

TEST_CASE("a use ends with the fence of work in another context of the share group") {
  test::strict_watch watch;
  EGLDisplay display = test::open_gles().display();
  const applications_context main(display);
  const gles::context gpu = gles::context::borrow_current().value();
  const auto square = allocate<float, gles::buffer>(gpu, dense<2, 2>{}).value();
  test::write_ramp(square);

  auto used = use(square, access::read_write).value();
  const gles::fence ready = gpu.mark().value();
  const applications_context worker(display, main.native);
  glWaitSync(ready.get(), 0, GL_TIMEOUT_IGNORED);
  glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, used.native());
  test::incrementer{}(used);
  glMemoryBarrier(GL_ALL_BARRIER_BITS);
  const gles::fence done = gpu.adopt(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
  glFlush();

  main.enter();
  watch.take();
  CHECK(succeeds(used.end(done)));
  CHECK(watch.take().server_waits == 1);
  CHECK(values_of(square) == floats{1, 2, 3, 4});
  CHECK(succeeds(done.wait()));
  CHECK(done.is_complete().value());
  CHECK(gles::fence{}.is_complete().value());
}

TEST_CASE("another context cannot follow an event whose download has yet to be delivered") {
  const test::strict_watch watch;
  EGLDisplay display = test::open_gles().display();
  const applications_context first(display);
  const gles::context here = gles::context::borrow_current().value();
  const auto source = allocate<float, gles::buffer>(here, dense<2>{}).value();
  test::write_ramp(source, 1);
  const auto carried = allocate<float>(dense<2>{}).value();
  watch.is_slow = true;
  const gles::event fetched = gles::copy_async(source, carried).value();
  const applications_context second(display, first.native);
  {
    const gles::context there = gles::context::borrow_current().value();
    const auto destination = allocate<float, gles::buffer>(there, dense<2>{}).value();
    CHECK(fails(gles::copy_async(carried, destination, fetched), errc::invalid_state, {"wait for the event"}));
    first.enter();
    CHECK(succeeds(fetched.wait()));
    watch.is_slow = true;
    CHECK(succeeds(gles::copy_async(source, allocate<float>(dense<2>{}).value())));  // a later one does not count
    second.enter();
    CHECK(succeeds(gles::copy_async(carried, destination, fetched)));
    CHECK(values_of(destination) == floats{1, 2});
  }
  first.enter();
}

}  // namespace context_test
