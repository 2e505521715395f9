// Converts a frame into a GPU buffer, brightens a crop of it with a compute shader, and checks the result.
// Usage: gles [part of a device's name]
#include <haft/gles/gles.hpp>

#include <cstdint>
#include <exception>
#include <iostream>
#include <vector>

namespace {

namespace gles = haft::gles;

constexpr const char* brighten_source = R"(#version 310 es
  layout(local_size_x = 8, local_size_y = 8) in;
  layout(std430, binding = 0) buffer image { float pixels[]; };
  layout(location = 0) uniform ivec4 view;  // offset, row stride, width, height
  void main() {
    ivec2 at = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(at, view.zw))) pixels[view.x + at.y * view.y + at.x] *= 2.0;
  })";

haft::result<void> brighten(GLuint program, const haft::handle auto& image) {
  auto bound = gles::bind(0, image, haft::access::read_write);
  HAFT_TRY(bound);
  glUseProgram(program);
  glUniform4i(0, static_cast<GLint>(bound->offset()), static_cast<GLint>(bound->stride(0)),
              static_cast<GLint>(bound->extent(1)), static_cast<GLint>(bound->extent(0)));
  glDispatchCompute(static_cast<GLuint>((bound->extent(1) + 7) / 8), static_cast<GLuint>((bound->extent(0) + 7) / 8),
                    1);
  return bound->end();
}

}  // namespace

int main(int argc, char** argv) try {
  const auto gpu = gles::context::open(argc > 1 ? argv[1] : "").value();
  const auto current = gpu.make_current().value();
  std::cout << gpu.device().name << " (" << gpu.device().version << ")\n";

  const auto shade = [](int y, int x) { return static_cast<std::uint8_t>((3 * y) + x); };
  std::vector<std::uint8_t> pixels(std::size_t{480} * 640);
  const auto frame = haft::borrow(pixels, haft::dense<480, 640>{}).value();
  for (int y = 0; y < 480; ++y) {
    for (int x = 0; x < 640; ++x) frame(y, x) = shade(y, x);
  }

  // One pass converts the bytes into the driver's memory.
  const auto image = haft::allocate<float, gles::buffer>(gpu, frame.layout()).value();
  haft::copy(frame, image, haft::affine{.scale = 1.F / 256}).value();

  // The crop starts at an offset that GL could not bind. No barrier is needed here: haft issues them.
  const GLuint program = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &brighten_source);
  brighten(program, haft::slice(image, {100, 201}, {60, 90}).value()).value();
  glDeleteProgram(program);
  glUseProgram(0);

  const auto turned = haft::clone(haft::permute<1, 0>(image)).value();  // by haft's own shader
  const auto mapped = haft::map(turned, haft::access::read).value();
  int wrong = 0;
  for (int y = 0; y < 480; ++y) {
    for (int x = 0; x < 640; ++x) {
      const bool in_crop = y >= 100 && y < 160 && x >= 201 && x < 291;
      if (mapped(x, y) != static_cast<float>(shade(y, x)) / (in_crop ? 128.F : 256.F)) ++wrong;
    }
  }
  std::cout << "brightened a 90x60 crop of a 640x480 frame, and transposed the frame: " << wrong << " wrong pixels\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "gles: " << failure.what() << '\n';
  return 1;
}
