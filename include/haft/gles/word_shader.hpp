// The compute shader that copies or fills 32-bit words, whatever the strides.
#pragma once

#include <haft/gles/cell_walk.hpp>
#include <haft/gles/device_info.hpp>

#include <array>
#include <numeric>
#include <vector>

namespace haft::detail::gl {

/// What a fill repeats.
using word_pattern = std::array<GLuint, 4>;

/// Built when it is first needed. All of it needs the context to be current.
class word_shader {
 public:
  explicit word_shader(const gles::device_info& device) noexcept
      : alignment_(std::lcm<std::size_t>(device.offset_alignment, 4)),
        max_bytes_(std::min(device.max_block_bytes, std::size_t{1} << 30)) {}  // indices stay far within an int

  /// False where the caller's program could not be put back: during transform feedback, or if it works only while it is
  /// current, since it has been deleted or has failed to link again.
  static bool may_run() noexcept {
    if (integer(GL_TRANSFORM_FEEDBACK_ACTIVE) != 0 && integer(GL_TRANSFORM_FEEDBACK_PAUSED) == 0) return false;
    const GLuint program = current_program();
    if (program == 0) return true;
    GLint deleted = GL_FALSE;
    GLint linked = GL_FALSE;
    glGetProgramiv(program, GL_DELETE_STATUS, &deleted);
    glGetProgramiv(program, GL_LINK_STATUS, &linked);
    return deleted == GL_FALSE && linked == GL_TRUE;
  }

  /// For a walk in words, whose two sides share no byte.
  result<void> copy(GLuint from, GLuint to, const cell_walk& walk) { return run({from, to, nullptr}, walk); }

  /// The walk's source positions say which word of the pattern goes where.
  result<void> fill(GLuint to, const cell_walk& walk, const word_pattern& pattern) {
    return run({to, to, &pattern}, walk);
  }

  bool is_built() const noexcept { return program_ != 0; }
  void destroy() noexcept {
    if (is_built()) glDeleteProgram(std::exchange(program_, 0));
  }

 private:
  // The least limits that OpenGL ES 3.1 allows.
  static constexpr std::ptrdiff_t group_size = 128;
  static constexpr std::ptrdiff_t max_groups = 65535;

  enum location : GLint { job_location, fills_location, pattern_location, loops_location };

  static constexpr const char* source = R"(#version 310 es
    precision highp int;
    layout(local_size_x = 128) in;
    layout(std430, binding = 0) readonly buffer source_block { uint source[]; };
    layout(std430, binding = 1) writeonly buffer destination_block { uint destination[]; };
    layout(location = 0) uniform ivec4 job;  // where the two sides start, the number of words, and of loops
    layout(location = 1) uniform bool fills;
    layout(location = 2) uniform uvec4 pattern;
    layout(location = 3) uniform ivec3 loops[9];  // the two steps, and the extent
    void main() {
      int rest = int(gl_GlobalInvocationID.x);
      if (rest >= job.z) return;
      ivec2 at = job.xy;
      for (int k = 0; k < job.w - 1; ++k) {
        int outer = rest / loops[k].z;
        at += loops[k].xy * (rest - outer * loops[k].z);
        rest = outer;
      }
      at += loops[job.w - 1].xy * rest;
      if (fills) {
        destination[at.y] = pattern[at.x & 3];
      } else {
        destination[at.y] = source[at.x];
      }
    })";
  static_assert(max_rank + 1 == 9, "the shader has a loop for each axis, and one within a cell");

  struct operands {
    GLuint from;
    GLuint to;
    const word_pattern* pattern;  // null for a copy
  };

  static GLuint current_program() noexcept { return static_cast<GLuint>(integer(GL_CURRENT_PROGRAM)); }

  result<void> build() {
    program_ = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source);
    GLint linked = GL_FALSE;
    if (is_built()) glGetProgramiv(program_, GL_LINK_STATUS, &linked);
    const result<void> created = check("glCreateShaderProgramv");
    if (created && linked == GL_TRUE) return {};
    std::array<char, 256> log{};
    if (is_built()) glGetProgramInfoLog(program_, static_cast<GLsizei>(log.size()), nullptr, log.data());
    std::replace(log.begin(), log.end(), '\n', ' ');
    destroy();
    HAFT_TRY(created);
    return fail(errc::driver, "the driver did not build haft's copy shader: ", log.data());
  }

  result<void> run(const operands& with, const cell_walk& walk) {
    if (!is_built()) HAFT_TRY(build());
    const GLuint callers_program = current_program();
    const std::array callers_bindings{storage_binding::at(0), storage_binding::at(1)};
    glUseProgram(program_);
    glUniform1i(fills_location, with.pattern != nullptr ? 1 : 0);
    if (with.pattern != nullptr) glUniform4uiv(pattern_location, 1, with.pattern->data());
    const result<void> outcome = dispatch_in_parts(with, walk);
    glMemoryBarrier(GL_ALL_BARRIER_BITS);  // so that the caller need not know whether a copy was a shader or a command
    for (const storage_binding& binding : callers_bindings) binding.restore();
    glUseProgram(callers_program);
    return first_error(outcome, check("restoring the bindings"));
  }

  byte_range bindable(byte_range span) const noexcept { return {span.begin - (span.begin % alignment_), span.end}; }

  result<void> dispatch_in_parts(const operands& with, const cell_walk& whole) const {
    std::vector<cell_walk> parts{whole};
    while (!parts.empty()) {
      const cell_walk walk = parts.back();
      parts.pop_back();
      const auto too_wide = [&](cell_walk::side of) { return bindable(walk.span(of)).size() > max_bytes_; };
      const bool too_many = walk.cells() * (walk.cell / 4) > group_size * max_groups;
      const bool cuts_source = with.pattern == nullptr && too_wide(cell_walk::source);
      if (cuts_source || too_many || too_wide(cell_walk::destination)) {
        const auto [first, second] = walk.halves(cuts_source ? cell_walk::source : cell_walk::destination);
        parts.insert(parts.end(), {second, first});
      } else {
        HAFT_TRY(dispatch(with, walk));
      }
    }
    return {};
  }

  result<void> dispatch(const operands& with, const cell_walk& walk) const {
    const auto words = [](std::ptrdiff_t bytes) { return static_cast<GLint>(bytes / 4); };
    const auto bind = [&](GLuint index, GLuint buffer, cell_walk::side of) {
      const byte_range range = bindable(walk.span(of));
      storage_binding{index, buffer, static_cast<GLint64>(range.begin), static_cast<GLint64>(range.size())}.apply();
      return words(walk.origin.*of - static_cast<std::ptrdiff_t>(range.begin));
    };
    const bool fills = with.pattern != nullptr;  // then nothing is read, but each block must have a buffer
    const GLint from = bind(0, with.from, fills ? cell_walk::destination : cell_walk::source);
    const GLint to = bind(1, with.to, cell_walk::destination);

    std::array<GLint, 3 * (max_rank + 1)> loops{};
    std::size_t rank = 0;
    GLint count = 1;
    const auto add_loop = [&](GLint source_step, GLint destination_step, GLint extent) {
      loops[3 * rank] = source_step;
      loops[(3 * rank) + 1] = destination_step;
      loops[(3 * rank++) + 2] = extent;
      count *= extent;
    };
    if (walk.cell > 4 || walk.cells() == 1) add_loop(1, 1, words(walk.cell));
    for (const engine::loop& loop : walk.loops()) {
      if (loop.extent != 1)
        add_loop(words(loop.step.source), words(loop.step.destination), static_cast<GLint>(loop.extent));
    }
    glUniform4i(job_location, fills ? words(walk.origin.source % 16) : from, to, count, static_cast<GLint>(rank));
    glUniform3iv(loops_location, static_cast<GLsizei>(rank), loops.data());
    HAFT_TRY(check("binding haft's copy shader"));
    glMemoryBarrier(GL_SHADER_STORAGE_BARRIER_BIT);
    glDispatchCompute(static_cast<GLuint>((count + group_size - 1) / group_size), 1, 1);
    return check("glDispatchCompute");
  }

  std::size_t alignment_;
  std::size_t max_bytes_;
  GLuint program_ = 0;
};

}  // namespace haft::detail::gl
