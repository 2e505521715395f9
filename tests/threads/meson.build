# These show most under ThreadSanitizer, which needs no suppressions for them, on PoCL either.
gpu_runs += {'name': 'threads', 'suite': 'threads', 'files': files('groups_test.cpp', 'handles_test.cpp')}

if opencl_dep.found()
  threads_run = {'suite': 'threads', 'files': files('opencl_test.cpp'), 'needs': opencl_test_dep}
  gpu_runs += threads_run + {'name': 'threads-opencl', 'env': on_pocl}
  foreach mode : ['discrete', 'arm']
    gpu_runs += threads_run + {'name': 'threads-' + mode, 'mode': mode}
  endforeach
endif
