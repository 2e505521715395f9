runtime_test_sources = files(
  'any_tensor_test.cpp',
  'conversion_test.cpp',
  'copy_test.cpp',
  'edge_test.cpp',
  'factory_test.cpp',
  'reconnect_test.cpp',
  'sample_memory_test.cpp',
  'tensor_info_test.cpp',
  'type_key_test.cpp',
)
runtime_test_deps = [test_dep, allocation_count_dep, declare_dependency(include_directories: '../../examples')]
runtime_plugins = []
runtime_plugins_env = {'HAFT_TEST_PLUGINS': meson.current_build_dir()}

if host_machine.system() == 'linux'
  runtime_test_sources += files('plugin_test.cpp')
  runtime_test_deps += dl_dep
  foreach name : ['no_entry', 'other_abi', 'without_kernels', 'working']
    runtime_plugins += shared_module(
      name,
      'plugins' / name + '.cpp',
      cpp_args: meson.get_compiler('cpp').get_supported_arguments('-fno-gnu-unique'),
      gnu_symbol_visibility: 'hidden',
      include_directories: include_directories('..'),
      dependencies: haft_dep,
      override_options: unoptimised,
    )
  endforeach
  linked_plugin = shared_library('linked_plugin', 'plugins/other_abi.cpp')
  runtime_plugins += shared_module('links_to_plugin', 'plugins/links_to_plugin.cpp', link_with: linked_plugin)
endif

if opencl_dep.found()
  runtime_test_sources += files('opencl_test.cpp')
  runtime_test_deps += opencl_test_dep
endif

runtime_test = executable('runtime_test', runtime_test_sources, dependencies: runtime_test_deps, override_options: unoptimised)
test(
  'runtime',
  runtime_test,
  env: runtime_plugins_env,
  depends: runtime_plugins,
  suite: 'runtime',
  timeout: 120,
)

if opencl_dep.found()
  foreach mode : layer_modes
    test('runtime-' + mode, runtime_test, args: '[opencl]', env: under_layer[mode], depends: layer_module, suite: 'runtime', timeout: 120)
  endforeach
endif
