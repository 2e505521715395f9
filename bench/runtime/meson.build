optimised_kernels = static_library('optimised_kernels', '../../tests/runtime/kernels.cpp', dependencies: haft_dep)

benchmark(
  'any_tensor copy',
  executable('any_copy_bench', 'any_copy_bench.cpp', link_with: optimised_kernels, dependencies: haft_dep),
  suite: 'runtime',
  timeout: 600,
)

# The tests' own kernels are unoptimised, and so have no vectors. These are checked here, where they are built anyway.
if is_variable('runtime_test')
  test(
    'runtime, optimised kernels',
    executable(
      'optimised_copy_test',
      objects: runtime_test.extract_all_objects(recursive: false),
      link_with: optimised_kernels,
      link_language: 'cpp',
      dependencies: [get_variable('opencl_test_dep', test_dep), allocation_count_dep, dl_dep],
    ),
    env: {'HAFT_TEST_PLUGINS': meson.project_build_root() / 'tests/runtime'},
    depends: runtime_plugins,
    suite: 'runtime',
    timeout: 120,
  )
endif
