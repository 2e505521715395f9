subdir('stand_in')

# These run on the stand-in, or with HAFT_TEST_DEVICE=NVIDIA on the real driver.
cuda_env = {'HAFT_CUDA_STAND_IN': cuda_stand_in.full_path()}
cuda_run = {'suite': 'cuda', 'env': cuda_env, 'loads': cuda_stand_in, 'needs': haft_cuda_dep}

cuda_files = files('context_test.cpp', 'graph_test.cpp', 'memory_test.cpp', 'sharing_test.cpp', 'transfer_test.cpp')
if has_dlpack
  cuda_files += files('dlpack_test.cpp')
endif

gpu_runs += [
  cuda_run + {'name': 'cuda', 'files': cuda_files, 'tags': ['~[.]']},
  cuda_run + {
    'name': 'cuda-without-nvrtc',
    'files': files('context_test.cpp'),
    'tags': ['[no-nvrtc]'],
    'env': cuda_env + {'HAFT_STAND_IN_VERSION': '11040'},
  },
  cuda_run + {'name': 'cuda-faults', 'no_tsan': true, 'files': files('faults_test.cpp'), 'helpers': faults_run['helpers']},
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

# These two need more of the toolkit than its headers, and no GPU.
if meson.is_cross_build()
  subdir_done()
endif
toolkit_needed = get_option('cuda').enabled() and get_option('tests').enabled()
toolkit = get_option('toolkit_path')
toolkit_libraries = [toolkit / 'lib64', toolkit / 'lib']
if meson.get_compiler('cpp').find_library('nvrtc', dirs: toolkit_libraries, required: toolkit_needed).found()
  gpu_runs += {
    'name': 'cuda-nvrtc',
    'suite': 'cuda',
    'no_tsan': true,
    'files': files('nvrtc_test.cpp'),
    'env': {'LD_LIBRARY_PATH': ':'.join(toolkit_libraries)},
    'needs': haft_cuda_dep,
  }
endif

cuda_nvcc = find_program(toolkit / 'bin' / 'nvcc', required: toolkit_needed)
if cuda_nvcc.found()
  test(
    'cuda-nvcc',
    find_program('with-nvcc'),
    args: [cuda_nvcc.full_path(), meson.current_build_dir()],
    suite: ['cuda', 'compiler', 'no_tsan'],
    timeout: 600,
  )
endif
