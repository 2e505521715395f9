# The linker sends these system calls through a recorder.
dma_buf_test_dep = declare_dependency(
  link_with: static_library('system_calls', 'system_calls.cpp', override_options: unoptimised),
  link_args: '-Wl,--wrap=ioctl,--wrap=poll,--wrap=fstatfs64,--wrap=mmap64,--wrap=sysconf',
  dependencies: test_dep,
)

host_runs += {
  'name': 'dma_buf',
  'suite': 'dma_buf',
  'files': files('buffer_test.cpp', 'frame_test.cpp'),
  'needs': dma_buf_test_dep,
}

# No Meson test, as it needs real devices: tools/test-dma-buf builds it and runs it on a kernel that has them.
if opencl_dep.found()
  executable(
    'dma_buf_kernel_tests',
    'kernel_test.cpp',
    cpp_args: '-DHAFT_EXAMPLES="@0@"'.format(meson.project_build_root() / 'examples'),
    dependencies: [dma_buf_test_dep, opencl_test_dep],
    override_options: unoptimised,
    build_by_default: false,
  )
endif
