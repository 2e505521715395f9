trials = files('exact.cpp', 'trial.cpp')

host_runs += {
  'name': 'image',
  'suite': 'image',
  'files': files('picture_test.cpp', 'resample_test.cpp', 'launch_test.cpp')
  + (host_machine.system() == 'linux' ? files('frame_test.cpp') : []),
}
engine_runs += {
  'name': 'image-levels',
  'suite': 'image',
  'files': files('levels_test.cpp'),
  'helpers': trials + files('host_levels.cpp'),
  'no_tsan': true,
}

if gpu_apis.length() == 0
  subdir_done()
endif
on_gpus = {
  'suite': 'image',
  'files': files('device_test.cpp'),
  'helpers': trials,
  'needs': gpu_apis_dep,
  'no_tsan': true,
}
gpu_runs += on_gpus + {
  'name': 'image-gpus',
  'tags': ['[apis]'],
  'env': get_variable('cuda_env', {}) + get_variable('under_vulkan_validation', {}),
  'loads': get_variable('cuda_stand_in', []),
}
foreach mode : opencl_dep.found() ? ['discrete', 'embedded'] : []
  gpu_runs += on_gpus + {'name': 'image-' + mode, 'tags': ['[layer]'], 'mode': mode}
endforeach
