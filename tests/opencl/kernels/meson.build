# Two hidden tags are for a real GPU: [sweep] builds over a hundred programs, and [huge] needs 9 GiB.
kernel_tests = executable(
  'kernel_tests',
  ['cache_test.cpp', 'conversion_test.cpp', 'host_conversion.cpp', 'huge_test.cpp', 'layout_test.cpp'],
  dependencies: [opencl_test_dep, allocation_count_dep],
  override_options: unoptimised,
)

test('kernels', kernel_tests, args: '[device]', suite: 'opencl', timeout: 600)
test(
  'kernels-strict',
  kernel_tests,
  args: '[layer]',
  env: under_layer['strict'],
  depends: layer_module,
  suite: 'opencl',
  timeout: 300,
)

# Oclgrind reports on standard error and exits with 0, so the script looks for its reports.
oclgrind = find_program('oclgrind', required: wanted)
if oclgrind.found() and get_option('b_sanitize') == 'none'
  test(
    'kernels-oclgrind',
    find_program('under-oclgrind'),
    args: [oclgrind.full_path(), kernel_tests, '[simulator]'],
    env: {'HAFT_TEST_DEVICE': ''},
    suite: 'opencl',
    timeout: 600,
  )
endif
