# Built once, for these tests and for whatever else copies an any_tensor. bench/runtime builds it optimised.
runtime_kernels_dep = declare_dependency(
  link_with: static_library('runtime_kernels', 'kernels.cpp', dependencies: haft_dep, override_options: unoptimised),
  dependencies: haft_dep,
)

test(
  'runtime',
  executable(
    'runtime_test',
    ['any_tensor_test.cpp', 'copy_test.cpp', 'tensor_info_test.cpp'],
    dependencies: [test_dep, runtime_kernels_dep],
    override_options: unoptimised,
  ),
  suite: 'runtime',
)
