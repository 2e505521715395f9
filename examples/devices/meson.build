if host_machine.system() != 'linux'
  subdir_done()
endif

devices = executable(
  'devices',
  ['main.cpp', 'pairs.cpp'] + (opencl_dep.found() ? ['opencl_imports.cpp'] : []),
  dependencies: [example_dep, gpu_apis_dep],
  override_options: example_options + ['unity=on'],
)
test('devices', devices, suite: 'examples', timeout: 120)
