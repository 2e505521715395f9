faults_run = {'suite': 'faults', 'helpers': files('memory.cpp', 'sweep.cpp')}
faults_on_linux = host_machine.system() == 'linux'

gpu_runs += faults_run + {
  'name': 'faults',
  'files': files('host_test.cpp', 'runtime_test.cpp')
  + (faults_on_linux ? files('dma_buf_test.cpp', 'plugin_test.cpp') : [])
  + (has_dlpack ? files('dlpack_test.cpp') : [])
  + (opencv_library.found() ? files('opencv_test.cpp') : []),
  'env': runtime_plugins_env,
  'loads': runtime_plugins,
  'needs': [dl_dep, opencv_library.found() ? opencv_dep : []],
}

if has_gles
  gpu_runs += faults_run + {'name': 'faults-gles', 'files': files('gles_test.cpp'), 'needs': gles_test_dep}
endif

if opencl_dep.found()
  faults_files = files('async_test.cpp', 'opencl_test.cpp') + (has_dlpack ? files('dlpack_opencl_test.cpp') : [])
  faults_tags = {'strict': '[buffer],[cpu],[shared-host],[shared-fd]', 'discrete': '[buffer],[bus]'}
  if faults_on_linux
    faults_files += files('imports_test.cpp')
    # The modes that are left out take the same routes as these.
    faults_tags += {'arm': '[shared-host],[shared-fd],[protected]', 'khr': '[shared-fd],[acquired]', 'qcom': '[shared-fd]'}
  endif
  foreach mode, tags : faults_tags
    gpu_runs += faults_run + {
      'name': 'faults-' + mode,
      'files': faults_files,
      'tags': tags.split(','),
      'mode': mode,
      'needs': opencl_test_dep,
    }
  endforeach
endif
