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
runtime_test_deps = [declare_dependency(include_directories: '../../examples')]
runtime_plugins = []
runtime_plugins_env = {'HAFT_TEST_PLUGINS': meson.current_build_dir()}

if can_load_libraries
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

host_runs += {
  'name': 'runtime',
  'suite': 'runtime',
  'files': runtime_test_sources,
  'env': runtime_plugins_env,
  'loads': runtime_plugins,
  'needs': runtime_test_deps,
}

if opencl_dep.found()
  runtime_run = {'suite': 'runtime', 'files': files('opencl_test.cpp'), 'needs': opencl_test_dep}
  gpu_runs += runtime_run + {'name': 'runtime-opencl'}
  foreach mode : layer_modes
    gpu_runs += runtime_run + {'name': 'runtime-' + mode, 'mode': mode}
  endforeach
endif
