apis = {}
if has_cuda
  apis += {'cuda': [haft_cuda_dep]}
endif
if has_vulkan
  apis += {'vulkan': [haft_vulkan_dep, vulkan_dep]}
endif
if opencl_dep.found()
  apis += {'opencl': [haft_opencl_dep]}
endif
if has_gles
  apis += {'gles': [haft_gles_dep]}
endif
if apis.keys().length() == 0
  subdir_done()
endif

api_deps = []
foreach api, needs : apis
  api_deps += declare_dependency(compile_args: '-DHAFT_BENCH_' + api.to_upper(), dependencies: needs)
endforeach

gpu_bench = executable(
  'gpu_bench',
  ['main.cpp', 'apis.cpp', 'device.cpp', 'block_rows.cpp', 'call_rows.cpp', 'kernel_rows.cpp', 'resample_rows.cpp', 'transposition_rows.cpp'],
  dependencies: [api_deps, haft_separate_dep, benchmark_dep],
  cpp_args: '-DNDEBUG',
  override_options: ['unity=on'],
)
foreach api, needs : apis
  benchmark(api + '-kernels', gpu_bench, args: '--benchmark_filter=^@0@/'.format(api), suite: api, timeout: 1200)
endforeach
