# Nothing here is timed, and this level builds fastest.
cmake_backend = executable(
  'cmake_backend',
  'main.cpp',
  dependencies: [example_dep, haft_opencl_dep, threads_dep],
  override_options: ['optimization=0', 'cpp_eh=none', 'cpp_rtti=false'],
)
test('cmake_backend', cmake_backend, suite: 'examples', timeout: 120)

# As on a GPU whose memory is not the host's.
if is_variable('under_layer')
  test(
    'cmake_backend-discrete',
    cmake_backend,
    env: under_layer['discrete'],
    depends: layer_module,
    suite: 'examples',
    timeout: 120,
  )
endif
