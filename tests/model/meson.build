model_run = {
  'suite': 'model',
  'files': files('model_test.cpp'),
  'helpers': files('subjects.cpp'),
  'needs': [get_variable('opencl_test_dep', []), get_variable('gles_test_dep', [])],
}

# Every device at once.
gpu_runs += model_run + {'name': 'model', 'env': get_variable('on_pocl', {})}

# Under the layer, the devices that each driver treats in a way of its own.
if opencl_dep.found()
  foreach mode, devices : {
    'discrete': 'host,opencl::buffer',
    'arm': 'opencl::imported_host,opencl::imported_dma_buf,opencl::protected_dma_buf',
    'intel': 'opencl::imported_host,opencl::imported_dma_buf',
    'qcom': 'opencl::imported_dma_buf',
  }
    gpu_runs += model_run + {'name': 'model-' + mode, 'mode': mode, 'env': {'HAFT_MODEL_DEVICES': devices}}
  endforeach
endif
