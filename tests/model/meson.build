model_has_opencl = opencl_dep.found() and host_machine.system() == 'linux'

model_test = executable(
  'model_test',
  ['model_test.cpp', 'subjects.cpp'],
  cpp_args: [model_has_opencl ? '-DHAFT_TEST_OPENCL' : [], has_gles ? '-DHAFT_TEST_GLES' : []],
  dependencies: [model_has_opencl ? opencl_test_dep : test_dep, has_gles ? haft_gles_dep : []],
  override_options: unoptimised,
)

# Every device at once.
test('model', model_test, env: model_has_opencl ? on_pocl : {}, suite: 'model', timeout: 300)

# Under the layer, the devices that each driver treats in a way of its own.
if model_has_opencl
  foreach mode, devices : {
    'discrete': 'host,opencl::buffer',
    'arm': 'opencl::imported_host,opencl::imported_dma_buf,opencl::protected_dma_buf',
    'intel': 'opencl::imported_host,opencl::imported_dma_buf',
    'qcom': 'opencl::imported_dma_buf',
  }
    test(
      'model-' + mode,
      model_test,
      env: under_layer[mode] + {'HAFT_MODEL_DEVICES': devices},
      depends: layer_module,
      suite: 'model',
      timeout: 300,
    )
  endforeach
endif
