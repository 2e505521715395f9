// GLSL ES leaves the rounding of floats to the GPU, and GL cannot be asked about it. So a shader tries it out.
#pragma once

#include <haft/gles/driver/buffer_io.hpp>

#include <array>

namespace haft::detail::gl {

/// `buffer` has 16 bytes for it to use. It waits for the device, and leaves the caller's program and bindings as they
/// were.
inline result<bool> rounds_to_nearest(GLuint buffer) {
  // Each result lies between two floats: a sum nearer the upper one, a sum halfway, a product and an integer halfway.
  constexpr const char* source = R"(#version 310 es
    layout(local_size_x = 1) in;
    layout(std430, binding = 0) buffer block { uvec4 bits; };
    void main() {
      vec4 given = uintBitsToFloat(bits);
      bits = floatBitsToUint(vec4(1.0 + given.x, 1.0 + given.y, 1.75 * given.z, float(int(bits.w))));
    })";
  std::array<std::uint32_t, 4> bits{0x33c00000, 0x33800000, 0x3f800001, (1U << 24) + 3};
  constexpr std::array<std::uint32_t, 4> nearest{0x3f800001, 0x3f800000, 0x3fe00002, 0x4b800002};

  auto* const address = reinterpret_cast<std::byte*>(bits.data());
  HAFT_TRY(write_rows(buffer, 0, {sizeof bits}, address));
  const auto callers_program = static_cast<GLuint>(integer(GL_CURRENT_PROGRAM));
  const storage_binding callers_storage = storage_binding::at(0);
  const GLuint program = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source);
  HAFT_TRY(check("glCreateShaderProgramv"));
  glUseProgram(program);
  storage_binding{0, buffer}.apply();
  if (check("glUseProgram")) glDispatchCompute(1, 1, 1);  // or else the caller's own shader would run
  callers_storage.restore();
  glUseProgram(callers_program);
  glDeleteProgram(program);
  HAFT_TRY(check("glDispatchCompute"));
  HAFT_TRY(read_rows(buffer, 0, {sizeof bits}, address));
  return bits == nearest;
}

}  // namespace haft::detail::gl
