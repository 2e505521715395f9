opencl_test = executable(
  'opencl_test',
  ['buffer_test.cpp', 'calls_test.cpp', 'conformance_test.cpp'],
  dependencies: opencl_test_dep,
  override_options: unoptimised,
)

# On the machine's own driver (HAFT_TEST_DEVICE picks one by name), and then as each driver that the layer plays.
test('opencl', opencl_test, args: '~[layer]', suite: 'opencl', timeout: 300)
foreach mode : layer_modes
  test('opencl-' + mode, opencl_test, env: under_layer[mode], depends: layer_module, suite: 'opencl', timeout: 300)
endforeach

# Copies and mappings that cross a bus. The layer's mode 'discrete' has one.
transfer_test = executable(
  'transfer_test',
  ['async_test.cpp', 'mirror_test.cpp', 'transfer_test.cpp'],
  dependencies: opencl_test_dep,
  override_options: unoptimised,
)
test('transfers', transfer_test, args: '~[layer]', suite: 'opencl', timeout: 300)
foreach mode : layer_modes
  test(
    'transfers-' + mode,
    transfer_test,
    args: {'discrete': [], 'strict': ['~[discrete]']}.get(mode, ['[imports]']),
    env: under_layer[mode],
    depends: layer_module,
    suite: 'opencl',
    timeout: 300,
  )
endforeach

subdir('imports')
subdir('kernels')
