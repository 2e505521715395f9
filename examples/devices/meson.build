if host_machine.system() != 'linux'
  subdir_done()
endif

# Always optimised, since tools/test-dma-buf also runs it on an emulated processor.
devices = executable('devices', 'main.cpp', dependencies: [example_dep, haft_opencl_dep])
test('devices', devices, suite: 'examples', timeout: 120)
