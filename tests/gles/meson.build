# The linker sends these calls through gl_calls.cpp.
watched = [
  'eglCreateContext',
  'eglGetProcAddress',
  'eglQueryString',
  'glBufferData',
  'glBufferSubData',
  'glClientWaitSync',
  'glCopyBufferSubData',
  'glCreateShaderProgramv',
  'glDeleteBuffers',
  'glDeleteProgram',
  'glDeleteSync',
  'glDispatchCompute',
  'glFenceSync',
  'glFinish',
  'glGenBuffers',
  'glGetError',
  'glGetInteger64v',
  'glGetIntegerv',
  'glGetString',
  'glMapBufferRange',
  'glMemoryBarrier',
  'glUnmapBuffer',
  'glWaitSync',
]

gles_test = executable(
  'gles_test',
  ['access_test.cpp', 'async_test.cpp', 'conformance_test.cpp', 'context_test.cpp', 'copy_test.cpp', 'gl_calls.cpp', 'mishap_test.cpp'],
  cpp_args: opencl_dep.found() ? '-DHAFT_TEST_OPENCL' : [],
  link_args: '-Wl,--wrap=' + ',--wrap='.join(watched),
  dependencies: [test_dep, haft_gles_dep, opencl_dep.found() ? haft_opencl_dep : []],
  override_options: unoptimised,
)

# On the first GPU, or else llvmpipe. HAFT_TEST_DEVICE picks a renderer by name.
test('gles', gles_test, suite: 'gles', timeout: 300)
# The same device, under the name of a vendor whose fault haft works around.
test('gles-nvidia', gles_test, env: {'HAFT_TEST_GL_VENDOR': 'NVIDIA Corporation'}, suite: 'gles', timeout: 300)
