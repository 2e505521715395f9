sharing_run = {'suite': 'gpu', 'helpers': faults_run['helpers']}
gpu_runs += sharing_run + {'name': 'sharing', 'files': files('sharing_test.cpp', 'sharing_edge_test.cpp')}

if opencl_dep.found()
  gpu_runs += sharing_run + {
    'name': 'sharing-opencl',
    'files': files('sharing_opencl_test.cpp'),
    'mode': 'opaque',
    'needs': opencl_test_dep,
  }
endif

if has_cuda or has_vulkan
  gpu_runs += {
    'name': 'sharing-pairs',
    'suite': 'gpu',
    'files': files('sharing_pairs_test.cpp', 'reports_test.cpp'),
    'tags': ['~[child]'],
    'env': get_variable('cuda_env', {}) + get_variable('under_vulkan_validation', {}),
    'loads': get_variable('cuda_stand_in', []),
    'needs': gpu_apis_dep,
    'no_tsan': true,
  }
endif

# The validation layers, like NVIDIA's driver, crash if they are called after their own exit handlers.
foreach api, needs : {'gles': get_variable('gles_test_dep', disabler()), 'vulkan': has_vulkan ? haft_vulkan_dep : disabler()}
  test(
    api + '-exit',
    executable(api + '_exit_test', 'exit_test.cpp', dependencies: [haft_separate_dep, needs], override_options: unoptimised),
    env: get_variable('under_vulkan_validation', {}) + {'ASAN_OPTIONS': 'detect_leaks=0'},
    suite: [api, 'no_tsan'],
  )
endforeach

if not has_gles or not opencl_dep.found()
  subdir_done()
endif

headers_only = []
foreach api : [opencl_dep, egl_dep, glesv2_dep]
  headers_only += api.partial_dependency(compile_args: true, includes: true)
endforeach

loading_test = executable(
  'loading_test',
  'loading_test.cpp',
  dependencies: [haft_separate_dep, dl_dep, threads_dep, headers_only],
  override_options: unoptimised,
)
foreach machine : ['bare', 'old', 'desktop', 'mali', 'pixel']
  test('loading-' + machine, loading_test, args: machine, suite: ['opencl', 'gles', 'no_tsan'], timeout: 120)
endforeach
