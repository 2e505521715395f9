if host_machine.system() != 'linux'
  subdir_done()
endif

import_tests = executable(
  'import_tests',
  ['dma_buf_test.cpp', 'host_test.cpp', 'ring_test.cpp'],
  dependencies: [opencl_test_dep, dma_buf_test_dep, allocation_count_dep],
  override_options: unoptimised,
)

test('imports', import_tests, args: '[pocl]', env: on_pocl, suite: 'opencl', timeout: 120)

# [host] and [fd] are for drivers that share host memory and dma-bufs.
import_tags = {
  'strict': '[host],[fd],[strict]',
  'discrete': '[no-host],[discrete]',
  'intel': '[host],[fd],[intel],[khr]',
  'arm': '[host],[fd],[arm]',
  'arm-1.0': '[host],[fd],[arm]',
  'khr': '[no-host],[fd],[khr]',
  'qcom': '[no-host],[fd],[qcom]',
}
foreach mode : layer_modes
  test(
    'imports-' + mode,
    import_tests,
    args: '[all],' + import_tags[mode],
    env: under_layer[mode],
    depends: layer_module,
    suite: 'opencl',
    timeout: 120,
  )
endforeach
