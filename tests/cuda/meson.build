subdir('stand_in')

# These run on the stand-in, or with HAFT_TEST_DEVICE=NVIDIA on the real driver.
cuda_env = {'HAFT_CUDA_STAND_IN': cuda_stand_in.full_path()}
cuda_run = {'suite': 'cuda', 'env': cuda_env, 'loads': cuda_stand_in, 'needs': haft_cuda_dep}

gpu_runs += [
  cuda_run + {'name': 'cuda-conformance', 'files': files('conformance_test.cpp')},
  cuda_run + {
    'name': 'cuda-model',
    'files': model_run['files'],
    'helpers': model_run['helpers'] + files('subjects.cpp'),
    'env': cuda_env + {'HAFT_MODEL_DEVICES': 'host,cuda::buffer,cuda::imported_host'},
  },
  cuda_run + {
    'name': 'cuda-kernels',
    'no_tsan': true,
    'files': on_any_api,
    'tags': ['[device]'],
    'helpers': kernel_run['helpers'] + files('subjects.cpp'),
    'env': cuda_env + {'HAFT_TEST_API': 'cuda'},
  },
]
