if host_machine.system() != 'linux'
  subdir_done()
endif

# Always optimised, since tools/test-dma-buf also runs it on an emulated processor.
camera = executable('camera', 'main.cpp', dependencies: [example_dep, haft_opencl_dep])
test('camera', camera, suite: 'examples', timeout: 120)
