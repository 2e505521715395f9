// The kernels' tests on OpenGL ES, and what only that API asks of a launch.
#include "rig.hpp"

#include <haft/gles/context.hpp>

namespace haft::test::gles_kernels_test {
namespace {

namespace gl = detail::gl;

class raw_gles_buffer final : public raw_buffer {
 public:
  explicit raw_gles_buffer(const raw_bytes& contents) : size_(static_cast<GLsizeiptr>(contents.size())) {
    gl::glGenBuffers(1, &name_);
    const gl::bound_to_write bound(name_);
    gl::glBufferData(GL_COPY_WRITE_BUFFER, size_, contents.data(), GL_DYNAMIC_COPY);
    id = gl::id_of(name_);
  }
  ~raw_gles_buffer() override { gl::glDeleteBuffers(1, &name_); }

  raw_bytes read() const override {
    gl::glMemoryBarrier(GL_ALL_BARRIER_BITS);
    const gl::bound_to_read bound(name_);
    const auto* const mapped =
        static_cast<const std::byte*>(gl::glMapBufferRange(GL_COPY_READ_BUFFER, 0, size_, GL_MAP_READ_BIT));
    REQUIRE(mapped != nullptr);
    raw_bytes contents(mapped, mapped + size_);
    gl::glUnmapBuffer(GL_COPY_READ_BUFFER);
    return contents;
  }

 private:
  GLuint name_ = 0;
  GLsizeiptr size_;
};

/// What the launches have asked of the driver. No driver reports a range that ends past its buffer.
struct requests {
  std::size_t past_the_end = 0;
  GLsizeiptr largest_range = 0;
  GLintptr offset_bits = 0;
  GLuint widest_dispatch = 0;
  std::size_t dispatches = 0;
} seen;

class gles_kernels : public kernel_device {
 public:
  gles_kernels() {
    static const gl::function_table real = gl::functions();
    seen = {};
    gl::functions().glBindBufferRange = [](GLenum target, GLuint index, GLuint buffer, GLintptr offset,
                                           GLsizeiptr size) {
      real.glBindBufferRange(target, index, buffer, offset, size);
      GLint64 bytes = 0;
      real.glGetBufferParameteri64v(target, GL_BUFFER_SIZE, &bytes);
      if (offset + size > bytes) ++seen.past_the_end;
      seen.largest_range = std::max(seen.largest_range, size);
      seen.offset_bits |= offset;
    };
    gl::functions().glDispatchCompute = [](GLuint x, GLuint y, GLuint z) {
      real.glDispatchCompute(x, y, z);
      seen.widest_dispatch = std::max({seen.widest_dispatch, x, y, z});
      ++seen.dispatches;
    };
  }
  ~gles_kernels() override {
    gl::functions() = before_;
    CHECK(seen.past_the_end == 0);
    CHECK(gl::glGetError() == GL_NO_ERROR);
  }

  kernels::kernel_driver& driver() override { return shared_state(context_).driver->kernels(); }
  std::unique_ptr<raw_buffer> make_buffer(const raw_bytes& contents, std::size_t /*alignment*/) override {
    return std::make_unique<raw_gles_buffer>(contents);
  }

 private:
  static gles::context open() {
    const char* const name = std::getenv("HAFT_TEST_DEVICE");
    return gles::context::open(name != nullptr ? name : "").value();
  }

  gles::context context_ = open();
  gles::current_scope current_ = context_.make_current().value();
  gl::function_table before_ = gl::functions();
};

[[maybe_unused]] const bool has_gles_kernels = add_kernel_api<gles_kernels>("gles");

constexpr element_conversion bytes = element_conversion::move_of(dtype::u8);

TEST_CASE_METHOD(gles_kernels, "a launch leaves the caller's program and bindings as they were", "[.gles]") {
  const char* const source = "#version 310 es\nlayout(local_size_x = 1) in; void main() {}";
  const GLuint own = gl::glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source);
  const raw_gles_buffer first(raw_bytes(1024));
  const raw_gles_buffer second(raw_bytes(1024));
  gl::glUseProgram(own);
  for (const GLenum target : {GLenum{GL_SHADER_STORAGE_BUFFER}, GLenum{GL_UNIFORM_BUFFER}}) {
    gl::glBindBufferRange(target, 0, gl::buffer_of(first.id), 256, 512);
    gl::glBindBufferBase(target, 3, gl::buffer_of(first.id));
    gl::glBindBuffer(target, gl::buffer_of(second.id));
  }
  const auto state = [] {
    std::vector<GLint64> values{gl::integer(GL_CURRENT_PROGRAM), gl::integer(GL_SHADER_STORAGE_BUFFER_BINDING),
                                gl::integer(GL_UNIFORM_BUFFER_BINDING), gl::integer(GL_COPY_WRITE_BUFFER_BINDING)};
    for (const int name :
         {GL_SHADER_STORAGE_BUFFER_BINDING, GL_SHADER_STORAGE_BUFFER_START, GL_SHADER_STORAGE_BUFFER_SIZE,
          GL_UNIFORM_BUFFER_BINDING, GL_UNIFORM_BUFFER_START, GL_UNIFORM_BUFFER_SIZE}) {
      for (GLuint index = 0; index < 4; ++index)
        gl::glGetInteger64i_v(static_cast<GLenum>(name), index, &values.emplace_back());
    }
    return values;
  };
  const std::vector<GLint64> before = state();
  rig device(*this, limits());
  const std::vector<float> scales(9, 2.F);
  const copy_case transposed{{9, 5}, {{1, 9}}, {{5, 1}}};
  CHECK(device.copies(transposed, {dtype::u8, dtype::f32, conversion_kind::affine, 0, scales}));
  CHECK(device.fills(transposed, 2));
  CHECK(state() == before);

  gl::glDeleteProgram(own);  // it would be gone for good once another was current
  CHECK_FALSE(gl::programs::may_launch());
  CHECK_FALSE(device.copies(transposed, bytes));
  CHECK(state() == before);
  gl::glUseProgram(0);
}

TEST_CASE_METHOD(gles_kernels, "the partial word at the end of a buffer is left to the host", "[.gles]") {
  kernels::kernel_cache cache(driver());
  const raw_gles_buffer odd(raw_bytes(7));
  const numbers one{1};
  const auto first = [&](const numbers& count) { return kernels::kernel_operand{{0, {count, one}, 1}, odd.id, 7, 16}; };
  const raw_bytes pattern{std::byte{9}};
  CHECK(fails(cache.fill(first({5}), pattern), errc::unsupported, {"7 bytes"}));
  REQUIRE(succeeds(cache.fill(first({3}), pattern).value().enqueue()));
  CHECK(odd.read() == raw_bytes{pattern[0], pattern[0], pattern[0], {}, {}, {}, {}});
}

TEST_CASE_METHOD(gles_kernels, "operands are bound in aligned ranges that a block can hold", "[.gles]") {
  kernels::kernel_limits small = universal(*this);
  small.base_alignment = std::max<std::int64_t>(small.base_alignment, 256);
  small.largest_range = 4096;
  rig device(*this, small);
  CHECK(device.copies({{90, 131}, {{1, 90}, 300}, {{133, 1}, 7}}, bytes));
  CHECK(seen.dispatches > 3);
  CHECK(seen.largest_range <= 4096);
  CHECK(seen.offset_bits % 256 == 0);
}

TEST_CASE_METHOD(gles_kernels, "a launch of more than 65,535 groups is folded", "[.gles]") {
  kernels::kernel_limits narrow = universal(*this);
  narrow.group_size = 1;
  rig device(*this, narrow);
  CHECK(device.fills({{65'537}, {}, {{2}}}, 1));
  CHECK(seen.widest_dispatch == 32'769);
}

TEST_CASE_METHOD(gles_kernels, "a buffer for lists is deleted with its last owner", "[.gles]") {
  kernels::constant_buffer first = driver().make_constants(raw_bytes(8)).value();
  kernels::constant_buffer second = first;
  const GLuint name = gl::buffer_of(*first);
  CHECK(*driver().make_constants(raw_bytes(8)).value() != *first);
  first.reset();
  CHECK(gl::glIsBuffer(name) == GL_TRUE);
  second.reset();
  CHECK(gl::glIsBuffer(name) == GL_FALSE);
}

}  // namespace
}  // namespace haft::test::gles_kernels_test
