foreach api : (opencl_dep.found() ? ['opencl'] : []) + (has_gles ? ['gles'] : [])
  program = executable(
    api + '_kernel_bench',
    'kernel_bench.cpp',
    dependencies: [get_variable('haft_@0@_dep'.format(api)), api == 'gles' ? glesv2_dep : opencl_dep, haft_separate_dep, benchmark_dep],
    cpp_args: ['-DNDEBUG', '-DHAFT_BENCH_' + api.to_upper()],
  )
  benchmark(api + '-kernels', program, suite: api, timeout: 1200)
endforeach
