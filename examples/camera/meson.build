if host_machine.system() != 'linux'
  subdir_done()
endif

camera = executable('camera', 'main.cpp', dependencies: [example_dep, haft_opencl_dep], override_options: example_options)
test('camera', camera, suite: 'examples', timeout: 120)
