if host_machine.system() != 'linux'
  subdir_done()
endif

devices = executable('devices', 'main.cpp', dependencies: [example_dep, haft_opencl_dep], override_options: example_options)
test('devices', devices, suite: 'examples', timeout: 120)
