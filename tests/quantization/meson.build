# The host's tests share a program with those of the GPUs, so that the trials and the kernels are compiled once.
narrow_run = {'suite': 'quantization', 'helpers': files('trials.cpp')}
gpu_runs += narrow_run + {'name': 'quantization', 'files': files('blocks_test.cpp', 'elements_test.cpp')}

if gpu_apis.length() != 0
  gpu_runs += narrow_run + {
    'name': 'quantization-gpus',
    'files': files('device_test.cpp'),
    'tags': ['[apis]'],
    'env': get_variable('cuda_env', {}) + get_variable('under_vulkan_validation', {}),
    'loads': get_variable('cuda_stand_in', []),
    'needs': gpu_apis_dep,
    'no_tsan': true,
  }
endif
