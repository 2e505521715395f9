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

gles_run = {
  'suite': 'gles',
  'files': files('access_test.cpp', 'async_test.cpp', 'conformance_test.cpp', 'context_test.cpp', 'copy_test.cpp', 'mishap_test.cpp'),
  'helpers': files('gl_calls.cpp'),
  'needs': declare_dependency(link_args: '-Wl,--wrap=' + ',--wrap='.join(watched), dependencies: gles_test_dep),
}

# On the first GPU, or else llvmpipe. HAFT_TEST_DEVICE picks a renderer by name.
gpu_runs += gles_run + {'name': 'gles'}
# The same device, under the name of a vendor whose fault haft works around.
gpu_runs += gles_run + {'name': 'gles-nvidia', 'no_tsan': true, 'env': {'HAFT_TEST_GL_VENDOR': 'NVIDIA Corporation'}}
