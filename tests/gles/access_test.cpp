// Mappings and shaders: barriers, the caller's state, what is moved, and a driver that fails.
#include "fixture.hpp"
#include "support/values.hpp"

#include <haft/memory/group.hpp>

#include <GLES2/gl2ext.h>

#include <random>

namespace access_test {

using namespace haft;
using test::fails;
using test::succeeds;
using test::values_of;
using floats = std::vector<float>;

namespace {

/// All of the context's state that haft has a reason to touch.
std::vector<GLint64> callers_state() {
  std::vector<GLint64> state;
  for (const GLenum name :
       std::to_array<GLenum>({GL_CURRENT_PROGRAM, GL_COPY_READ_BUFFER_BINDING, GL_COPY_WRITE_BUFFER_BINDING,
                              GL_SHADER_STORAGE_BUFFER_BINDING, GL_DRAW_FRAMEBUFFER_BINDING})) {
    glGetInteger64v(name, &state.emplace_back());
  }
  for (GLuint index = 0; index < 3; ++index) {
    for (const GLenum name : std::to_array<GLenum>(
             {GL_SHADER_STORAGE_BUFFER_BINDING, GL_SHADER_STORAGE_BUFFER_START, GL_SHADER_STORAGE_BUFFER_SIZE})) {
      glGetInteger64i_v(name, index, &state.emplace_back());
    }
  }
  return state;
}

void bind_callers_buffers(test::gles_fixture& gl) {
  glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, gl.keep(test::make_buffer(1024)));
  glBindBufferRange(GL_SHADER_STORAGE_BUFFER, 1, gl.keep(test::make_buffer(1024)), 256, 100);
  glBindBuffer(GL_SHADER_STORAGE_BUFFER, gl.keep(test::make_buffer(4)));
  glBindBuffer(GL_COPY_READ_BUFFER, gl.keep(test::make_buffer(4)));
  glBindBuffer(GL_COPY_WRITE_BUFFER, gl.keep(test::make_buffer(4)));
}

constexpr const char* doubling = R"(#version 310 es
  layout(local_size_x = 4) in;
  layout(std430, binding = 0) readonly buffer input_block { float values[]; };
  layout(std430, binding = 1) writeonly buffer output_block { float doubled[]; };
  void main() { doubled[gl_LocalInvocationID.x] = 2.0 * values[gl_LocalInvocationID.x]; })";

/// Takes every way that there is to the driver.
void exercise(const test::gles_fixture& gl) {
  const auto square = gl.make<float>(dense<2, 2>{});
  test::write_ramp(square);
  CHECK(succeeds(copy(permute<1, 0>(square), square)));
  CHECK(succeeds(copy(index<0>(square, 0).value(), index<0>(square, 1).value())));
  CHECK(succeeds(fill(index<1>(square, 0).value(), 7)));
  CHECK(succeeds(gles::bind(2, square, access::read)));
  CHECK(succeeds(gl.context.mark().value().wait()));
  CHECK(values_of(square) == floats{7, 2, 7, 2});
}

}  // namespace

TEST_CASE("a shader between two borrowed buffers needs no barrier from the caller, whose bindings and names stay") {
  test::gles_fixture gl;
  const std::array names{gl.keep(test::make_buffer(16)), gl.keep(test::make_buffer(16))};
  const test::compute_program program(doubling);
  glUseProgram(program.name());
  bind_callers_buffers(gl);
  const auto before = callers_state();
  {
    const auto in = borrow<float, gles::buffer>(gl.context, names[0], dense<4>{}).value();
    const auto out = borrow<float, gles::buffer>(gl.context, names[1], dense<4>{}).value();
    test::write_ramp(in, 1);
    const auto run = [](const auto& from, const auto& to) {
      const auto source = gles::bind(0, from, access::read).value();
      const auto destination = gles::bind(1, to, access::write).value();
      glDispatchCompute(1, 1, 1);
    };
    run(in, out);
    CHECK(values_of(out) == floats{2, 4, 6, 8});
    run(out, in);
    run(in, out);
    CHECK(values_of(out) == floats{8, 16, 24, 32});
  }
  CHECK(callers_state() == before);
  CHECK((glIsBuffer(names[0]) == GL_TRUE && glIsBuffer(names[1]) == GL_TRUE));
}

TEST_CASE("the watch sees a missing barrier and a dispatch on a mapped buffer") {
  test::gles_fixture gl;
  const test::compute_program program(doubling);
  glUseProgram(program.name());
  glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, gl.keep(test::make_buffer(16)));
  glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 1, gl.keep(test::make_buffer(16)));
  glDispatchCompute(1, 1, 1);
  glMapBufferRange(GL_SHADER_STORAGE_BUFFER, 0, 16, GL_MAP_READ_BIT);
  CHECK(gl.watch.violations.size() == 1);
  glDispatchCompute(0, 0, 0);
  glUnmapBuffer(GL_SHADER_STORAGE_BUFFER);
  glGetError();                                               // a driver may refuse that dispatch too
  CHECK(std::exchange(gl.watch.violations, {}).size() == 4);  // and a barrier is owed for each of the two buffers
}

TEST_CASE("haft's own work leaves the caller's program and bindings as they were") {
  test::gles_fixture gl;
  const test::compute_program program(doubling);
  glUseProgram(program.name());
  bind_callers_buffers(gl);
  const auto before = callers_state();
  exercise(gl);
  CHECK(gl.watch.take().dispatches == 3);
  CHECK(callers_state() == before);
}

TEST_CASE("a program that was deleted while it is current survives a copy") {
  const test::gles_fixture gl;
  {
    const test::compute_program program(doubling);
    glUseProgram(program.name());
  }
  const auto before = callers_state();
  exercise(gl);
  CHECK(callers_state() == before);
  CHECK(glIsProgram(static_cast<GLuint>(before[0])) == GL_TRUE);
}

TEST_CASE("a program that failed to link again while it is current survives a copy") {
  const test::gles_fixture gl;
  const test::compute_program program(doubling);
  glUseProgram(program.name());
  glLinkProgram(program.name());  // it has no shader attached
  GLint linked = GL_TRUE;
  glGetProgramiv(program.name(), GL_LINK_STATUS, &linked);
  REQUIRE(linked == GL_FALSE);
  const auto before = callers_state();
  exercise(gl);
  CHECK(callers_state() == before);
}

TEST_CASE("transform feedback, during which no program may be changed, survives a copy") {
  test::gles_fixture gl;
  const GLuint program = glCreateProgram();  // it goes with the context
  for (const GLenum stage : std::to_array<GLenum>({GL_VERTEX_SHADER, GL_FRAGMENT_SHADER})) {
    const char* const source = stage == GL_VERTEX_SHADER ? "#version 310 es\nvoid main() { gl_Position = vec4(0); }"
                                                         : "#version 310 es\nvoid main() {}";
    const GLuint shader = glCreateShader(stage);
    glShaderSource(shader, 1, &source, nullptr);
    glCompileShader(shader);
    glAttachShader(program, shader);
  }
  const char* const captured = "gl_Position";
  glTransformFeedbackVaryings(program, 1, &captured, GL_INTERLEAVED_ATTRIBS);
  glLinkProgram(program);
  glUseProgram(program);
  glBindBufferBase(GL_TRANSFORM_FEEDBACK_BUFFER, 0, gl.keep(test::make_buffer(64)));
  glBeginTransformFeedback(GL_POINTS);
  exercise(gl);
  glEndTransformFeedback();
  CHECK(glGetError() == GL_NO_ERROR);
}

TEST_CASE("an error of the caller's fails no call, and is still there afterwards") {
  test::gles_fixture gl;
  const GLenum expected =
      GENERATE(as<GLenum>{}, GL_INVALID_ENUM, GL_INVALID_VALUE, GL_INVALID_OPERATION, GL_INVALID_FRAMEBUFFER_OPERATION);
  GLuint incomplete = 0;
  glGenFramebuffers(1, &incomplete);
  glBindFramebuffer(GL_DRAW_FRAMEBUFFER, incomplete);
  bind_callers_buffers(gl);
  const auto before = callers_state();
  if (expected == GL_INVALID_ENUM) glCullFace(GL_RED);
  if (expected == GL_INVALID_VALUE) glLineWidth(-1);
  if (expected == GL_INVALID_OPERATION) glUniform1f(0, 0);
  if (expected == GL_INVALID_FRAMEBUFFER_OPERATION) glClear(GL_DEPTH_BUFFER_BIT);
  exercise(gl);
  CHECK(glGetError() == expected);
  CHECK(glGetError() == GL_NO_ERROR);
  CHECK(callers_state() == before);
}

TEST_CASE("an earlier GL_OUT_OF_MEMORY, which cannot be put back, is returned") {
  test::gles_fixture gl;
  const auto line = gl.make<float>(dense<2>{});
  gl.watch.out_of_memory = true;
  CHECK(fails(fill(line, 1), errc::out_of_memory, {"before this one"}));
  CHECK(succeeds(fill(line, 1)));
}

TEST_CASE("an earlier GL_OUT_OF_MEMORY outlasts the end of a mapping, and holds up none of its writes") {
  test::gles_fixture gl;
  const GLuint name = gl.buffer_of(floats{1, 2});
  {
    const auto mapped = map(borrow<float, gles::buffer>(gl.context, name, dense<2>{}).value(), access::read_write);
    mapped.value()(1) = 5;
    gl.watch.out_of_memory = true;
  }
  CHECK(test::contents_of<float>(name, 2) == floats{1, 5});
  CHECK(fails(gl.context.finish(), errc::out_of_memory, {"before this one"}));
  CHECK(succeeds(gl.context.finish()));
}

TEST_CASE("a driver's failure is an error, leaves nothing open, and the next try works") {
  test::gles_fixture gl;
  const auto line = gl.make<float>(dense<4>{});
  const auto other = gl.make<float>(dense<4>{});
  floats values{1, 2, 3, 4};
  const auto on_host = borrow(values, dense<4>{}).value();
  const auto fails_once = [&](const char* function, errc code, auto call) {
    INFO(function);
    gl.watch.fail_next = function;
    CHECK(fails(call(), code, {function}));
    CHECK(succeeds(use(line, access::write)));
    CHECK(succeeds(call()));
  };
  fails_once("glBufferData", errc::out_of_memory,
             [&] { return allocate<float, gles::buffer>(gl.context, dense<4>{}); });
  fails_once("glBufferSubData", errc::out_of_memory, [&] { return copy(on_host, line); });
  fails_once("glMapBufferRange", errc::out_of_memory, [&] { return map(line, access::read_write); });
  fails_once("glUnmapBuffer", errc::driver, [&] { return map(line, access::read); });
  fails_once("glUnmapBuffer", errc::driver, [&] { return copy(line, on_host); });
  fails_once("glBufferSubData", errc::out_of_memory, [&] { return map(line, access::read_write).value().end(); });
  fails_once("glCopyBufferSubData", errc::out_of_memory, [&] { return copy(line, other); });
  fails_once("glCreateShaderProgramv", errc::out_of_memory, [&] { return fill(other, 1); });
  fails_once("glCopyBufferSubData", errc::out_of_memory, [&] { return copy(flip<0>(on_host), other); });
  fails_once("glDispatchCompute", errc::out_of_memory, [&] { return copy(flip<0>(line), other); });
  fails_once("glBufferData", errc::out_of_memory, [&] { return copy(flip<0>(line), line); });
  CHECK(values_of(line) == floats{4, 3, 2, 1});
}

TEST_CASE("what a buffer cannot be is refused") {
  test::gles_fixture gl;
  CHECK(fails(allocate<float, gles::buffer>(gl.context, dense<4>{}, {.alignment = 512}), errc::unsupported,
              {"256", "512"}));
  CHECK(fails(allocate<float, gles::buffer>(gl.context, dense<4>{}, {.allocator = std::make_shared<allocator>()}),
              errc::unsupported, {"no allocator"}));
  CHECK(fails(allocate<std::uint8_t, gles::buffer>(gl.context, dense_nd<1>{PTRDIFF_MAX / 2}), errc::out_of_memory));
  const GLuint name = gl.keep(test::make_buffer(15));
  CHECK(fails(borrow<float, gles::buffer>(gl.context, name, dense<4>{}), errc::too_small, {"16", "15"}));
  glBindBuffer(GL_COPY_READ_BUFFER, name);
  glMapBufferRange(GL_COPY_READ_BUFFER, 0, 4, GL_MAP_READ_BIT);
  CHECK(fails(borrow<float, gles::buffer>(gl.context, name, dense<3>{}), errc::busy, {"mapped"}));
  glUnmapBuffer(GL_COPY_READ_BUFFER);
}

TEST_CASE("immutable storage that the host may not touch is reached through a temporary buffer") {
  test::gles_fixture gl;
  REQUIRE(gl.context.device().has_extension("GL_EXT_buffer_storage"));
  GLuint name = 0;
  glGenBuffers(1, &name);
  glBindBuffer(GL_COPY_READ_BUFFER, gl.keep(name));
  reinterpret_cast<PFNGLBUFFERSTORAGEEXTPROC>(eglGetProcAddress("glBufferStorageEXT"))(GL_COPY_READ_BUFFER, 24, nullptr,
                                                                                       0);
  const auto whole = borrow<float, gles::buffer>(gl.context, name, dense<2, 3>{}).value();
  test::write_ramp(whole);
  test::write_ramp(index<1>(whole, 1).value(), 10);
  CHECK(values_of(whole) == floats{0, 10, 2, 3, 11, 5});
}

TEST_CASE("pooled tensors are mapped at once, while a shader uses another of their arena") {
  const test::gles_fixture gl;
  memory_group<gles::buffer> group(gl.context);
  const auto add = [&] { return group.add<float>(dense<1, 3>{}, lifetime{0, 1}).value(); };
  const std::array pieces{add(), add(), add()};
  group.acquire().value();
  CHECK(gl.watch.buffers.size() == 1);
  for (const auto& piece : pieces) test::write_ramp(piece);

  auto first = map(pieces[0], access::read_write).value();
  auto last = map(pieces[2], access::read_write).value();
  const test::incrementer add_one;
  for (int round = 1; round < 3; ++round) {
    first(0, 0) = last(0, 2) = 50;
    {
      const auto bound = gles::bind(0, pieces[1], access::read_write).value();
      CHECK(bound.offset() == 0);
      add_one(bound);
    }
    CHECK(values_of(pieces[1]).front() == static_cast<float>(round));
  }
  CHECK(succeeds(first.end()));
  CHECK(succeeds(last.end()));
  CHECK(values_of(pieces[0]) == floats{50, 1, 2});
  CHECK(values_of(pieces[1]) == floats{2, 3, 4});
  CHECK(values_of(pieces[2]) == floats{0, 1, 50});
}

TEST_CASE("a shader may read what is mapped for reading, and two handles of one name exclude each other") {
  test::gles_fixture gl;
  const GLuint name = gl.buffer_of(floats{1, 2, 3, 4});
  const auto one = borrow<float, gles::buffer>(gl.context, name, dense<4>{}).value();
  const auto other = import_memory<float, gles::buffer>(gl.context, gles::borrowed{name}, dense<4>{}).value();
  const auto mapped = map(one, access::read).value();
  CHECK(fails(gles::bind(0, other, access::write), errc::busy));
  CHECK(values_of(clone(flip<0>(other)).value()) == floats{4, 3, 2, 1});
  CHECK(gl.watch.take().dispatches == 1);
  CHECK(succeeds(fill(other, 9)));
  CHECK(mapped(3) == 9);
}

TEST_CASE("mappings that open and end in any order agree with each other and with the buffer") {
  test::gles_fixture gl;
  constexpr std::int64_t rows = 6;
  const std::int64_t columns = GENERATE(7, 1100);  // rows that are fetched together, and apart
  floats model = test::ramp<float>(static_cast<std::size_t>(rows * columns));
  const GLuint name = gl.buffer_of(model);
  const auto whole = borrow<float, gles::buffer>(gl.context, name, dense_nd<2>{rows, columns}).value();
  std::mt19937 random(5);
  const auto below = [&](std::int64_t limit) {
    return static_cast<std::int64_t>(random() % static_cast<unsigned>(limit));
  };
  struct open_view {
    mapping<float, strided_nd<2>, gles::buffer> mapped;
    std::int64_t first;
  };
  std::vector<open_view> open;
  const auto each_element = [&](const open_view& view, auto visit) {
    test::for_each_index(view.mapped.layout().extents(), [&](const auto& at) {
      visit(view.mapped[at], model[static_cast<std::size_t>(view.first + (at[0] * columns) + at[1])]);
    });
  };
  for (int step = 0; step < 300; ++step) {
    if (below(5) < std::ssize(open)) {
      open.erase(open.begin() + below(std::ssize(open)));
    } else {
      const std::int64_t y = below(rows);
      const std::int64_t x = below(7);
      const tensor<float, strided_nd<2>, passthrough, gles::buffer> box =
          slice(whole, {y, x}, {1 + below(rows - y), 1 + below(7 - x)}).value();
      const bool overwrites = below(2) == 0;
      open.push_back(
          {(overwrites ? map(box, access::write) : map(box, access::read_write)).value(), (y * columns) + x});
      if (overwrites)
        each_element(open.back(), [&](float& real, float& expected) { real = expected = static_cast<float>(-step); });
    }
    int wrong = 0;
    for (const open_view& view : open)
      each_element(view, [&](float real, float expected) { wrong += real != expected ? 1 : 0; });
    REQUIRE(wrong == 0);
    if (open.empty()) REQUIRE(test::contents_of<float>(name, model.size()) == model);
  }
}

TEST_CASE("a mapping's writes leave the bytes between its elements as they are by then") {
  test::gles_fixture gl;
  const GLuint name = gl.buffer_of(floats{0, 0, 0});
  auto ends =
      map(borrow<float, gles::buffer>(gl.context, name, strided_nd<1>{{2}, {2}}).value(), access::read_write).value();
  const float between = 5;
  glFinish();
  glBindBuffer(GL_COPY_READ_BUFFER, name);
  glBufferSubData(GL_COPY_READ_BUFFER, 4, 4, &between);
  ends(0) = ends(1) = 1;
  CHECK(succeeds(ends.end()));
  CHECK(test::contents_of<float>(name, 3) == floats{1, 5, 1});
}

TEST_CASE("a small view of a large buffer moves only its own bytes") {
  test::gles_fixture gl;
  const auto whole = gl.make<float>(dense<512, 2048>{});
  const auto box = GENERATE(std::array{1, 600}, std::array{20, 30});  // one run, and many that are far apart
  const auto view = slice(whole, {100, 77}, {box[0], box[1]}).value();
  const auto moved = [&] {
    const auto counts = gl.watch.take();
    CHECK(counts.largest_mapped_buffer <= 2400);
    return std::array{counts.bytes_read, counts.bytes_written};
  };
  using bytes = std::array<std::size_t, 2>;
  test::write_ramp(view);
  CHECK(moved() == bytes{0, 2400});
  CHECK(values_of(view) == test::ramp<float>(600));
  CHECK(moved() == bytes{2400, 0});
  const auto on_host = clone<host>({}, view).value();
  CHECK(moved() == bytes{2400, 0});
  CHECK(succeeds(copy(flip<1>(on_host), view)));
  CHECK(moved() == bytes{0, 2400});
  CHECK(values_of(view).back() == static_cast<float>(600 - box[1]));
}

TEST_CASE("a view is bound from the last aligned offset, and the shader adds the rest") {
  const test::gles_fixture gl(0, 256);
  const auto whole = gl.make<float>(dense<10, 10>{});
  test::write_ramp(whole);
  const auto view = slice(whole, {8, 3}, {2, 2}, {-1, 2}).value();  // the elements 83, 85, 73 and 75
  {
    const auto bound = gles::bind(0, view, access::read_write).value();
    CHECK(bound.offset() == 83 - 64);
    CHECK(callers_state()[6] == 256);
    CHECK(callers_state()[7] == 88);  // the elements 64 to 85
    test::incrementer{}(bound);
  }
  CHECK(values_of(view) == floats{84, 86, 74, 76});
}

TEST_CASE("a binding has whole words, and a root's padding and slack") {
  const test::gles_fixture gl;
  const auto bound_bytes = [](const auto& of) {
    const auto bound = gles::bind(0, of, access::read).value();
    return callers_state()[7];
  };
  CHECK(bound_bytes(gl.make<std::uint8_t>(dense<5>{})) == 8);
  CHECK(bound_bytes(gl.make<float>(dense<5>{}, {.tail_slack = 12})) == 32);
  CHECK(bound_bytes(gl.make<float>(padded_nd<2>{{2, 2}, {2, 1}, {1, 1}})) == 80);  // 5 by 4
  CHECK(bound_bytes(gl.make<float>(dense_nd<1>{0})) == 0);
}

TEST_CASE("a binding that cannot be had is refused, and leaves the tensor free") {
  const test::gles_fixture gl(1024);
  const auto line = gl.make<float>(dense<300>{});
  const auto part = slice(line, {0}, {256}).value();
  CHECK(fails(gles::bind(0, line, access::write), errc::unsupported, {"1200", "1024"}));
  CHECK(fails(gles::bind(100'000, part, access::write), errc::out_of_range, {"100000"}));
  {
    const auto first = gles::bind(0, part, access::read).value();
    CHECK(fails(gles::bind(0, part, access::write), errc::busy, {"binding 0"}));
  }
  CHECK(succeeds(map(line, access::write)));
  CHECK(succeeds(gles::bind(0, part, access::write)));
}

TEST_CASE("a buffer that the caller deleted during a binding is not brought back") {
  const test::gles_fixture gl;
  const auto line = gl.make<float>(dense<4>{});
  const GLuint theirs = test::make_buffer(16);
  glBindBufferBase(GL_SHADER_STORAGE_BUFFER, 0, theirs);
  auto bound = gles::bind(0, line, access::read).value();
  glDeleteBuffers(1, &theirs);
  CHECK(succeeds(bound.end()));
  CHECK(glIsBuffer(theirs) == GL_FALSE);
  CHECK(callers_state()[5] == 0);
}

}  // namespace access_test
