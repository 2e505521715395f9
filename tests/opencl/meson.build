opencl_run = {'suite': 'opencl', 'needs': opencl_test_dep}

# On the machine's own driver (HAFT_TEST_DEVICE picks one by name), and then as each driver that the layer plays.
buffer_run = opencl_run + {'files': files('buffer_test.cpp', 'calls_test.cpp', 'conformance_test.cpp')}
gpu_runs += buffer_run + {'name': 'opencl', 'tags': ['~[layer]']}
foreach mode : layer_modes
  # These differ from 'arm' or 'intel' only in how they import.
  is_variant = mode in ['arm-1.0', 'khr', 'qcom']
  gpu_runs += buffer_run + {'name': 'opencl-' + mode, 'mode': mode, 'tags': [is_variant ? '~[no-import]' : ''], 'no_tsan': is_variant}
endforeach

# Copies and mappings that cross a bus. The layer's mode 'discrete' has one.
transfer_run = opencl_run + {'files': files('async_test.cpp', 'host_image_test.cpp', 'transfer_test.cpp')}
gpu_runs += transfer_run + {'name': 'transfers', 'tags': ['~[layer]']}
foreach mode : layer_modes
  transfer_tags = {'discrete': '', 'strict': '~[discrete]'}.get(mode, '[imports]')
  gpu_runs += transfer_run + {'name': 'transfers-' + mode, 'mode': mode, 'tags': [transfer_tags]}
endforeach

# With one thread, PoCL can run no command while it is in a callback.
two_threads = {'POCL_MAX_PTHREAD_COUNT': '2'}
callback_run = opencl_run + {'files': files('callback_test.cpp')}
gpu_runs += callback_run + {'name': 'callbacks', 'env': two_threads}
gpu_runs += callback_run + {'name': 'callbacks-one-thread', 'tags': ['~[threads]'], 'env': on_pocl + {'POCL_MAX_PTHREAD_COUNT': '1'}}
foreach mode : ['strict', 'discrete', 'intel', 'arm']
  gpu_runs += callback_run + {'name': 'callbacks-' + mode, 'mode': mode, 'tags': ['~[threads]']}
endforeach

gpu_runs += opencl_run + {
  'name': 'opencl-embedded',
  'no_tsan': true,
  'mode': 'embedded-no-compiler',
  'files': files('conformance_test.cpp', 'embedded_test.cpp'),
}

subdir('imports')
