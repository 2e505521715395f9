if host_machine.system() != 'linux'
  subdir_done()
endif

# Hidden symbols keep plug-ins apart, and without -fno-gnu-unique one that g++ built could never be unloaded.
sample_backend = shared_module(
  'sample_backend',
  'plugin.cpp',
  cpp_args: meson.get_compiler('cpp').get_supported_arguments('-fno-gnu-unique'),
  gnu_symbol_visibility: 'hidden',
  dependencies: haft_dep,
  override_options: ['optimization=0'],
)

# haft-separate has <haft/runtime/kernels.hpp>, which a copy of an any_tensor needs.
sample_host = executable(
  'sample_host',
  'main.cpp',
  cpp_args: opencl_dep.found() ? '-DWITH_OPENCL' : [],
  dependencies: [haft_separate_dep, get_variable('haft_opencl_dep', []), dl_dep],
  override_options: ['optimization=0'],
)
test('sample_backend', sample_host, args: meson.current_build_dir(), depends: sample_backend, suite: 'examples', timeout: 120)

test(
  'sample_backend conformance',
  executable('sample_conformance', 'conformance.cpp', dependencies: [haft_separate_dep, threads_dep], override_options: ['optimization=0']),
  suite: 'examples',
  timeout: 120,
)
