#include <haft/gles/gles.hpp>

const auto gpu = haft::gles::context::open().value();
const auto current = gpu.make_current().value();
const auto input = haft::allocate<float, haft::gles::buffer>(gpu, haft::dense<480, 640>{}).value();

const char* const shader = R"(#version 310 es
layout(local_size_x = 8, local_size_y = 8) in;
layout(std430, binding = 0) buffer image { float pixels[]; };
uniform ivec2 place;
void main() { pixels[place.x + int(gl_GlobalInvocationID.y) * place.y + int(gl_GlobalInvocationID.x)] = 1.0; })";
const GLuint program = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &shader);
glUseProgram(program);
const GLint location = glGetUniformLocation(program, "place");
assert(location >= 0);
