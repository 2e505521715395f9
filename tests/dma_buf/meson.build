# The linker sends these system calls through a recorder.
dma_buf_test_dep = declare_dependency(
  link_with: static_library('system_calls', 'system_calls.cpp', override_options: unoptimised),
  link_args: '-Wl,--wrap=ioctl,--wrap=poll,--wrap=fstatfs64,--wrap=mmap64',
  dependencies: test_dep,
)

dma_buf_tests = executable(
  'dma_buf_tests',
  ['buffer_test.cpp', 'frame_test.cpp'],
  dependencies: [dma_buf_test_dep, allocation_count_dep],
  override_options: unoptimised,
)
test('dma_buf', dma_buf_tests, suite: 'dma_buf')
