kernel_bench = executable(
  'kernel_bench',
  'kernel_bench.cpp',
  dependencies: [haft_opencl_dep, benchmark_dep],
  cpp_args: '-DNDEBUG',
)
benchmark('kernels', kernel_bench, suite: 'opencl', timeout: 1200)

if import('fs').exists('transfer_bench.cpp')
  transfer_bench = executable(
    'transfer_bench',
    'transfer_bench.cpp',
    dependencies: [haft_opencl_dep, benchmark_dep, threads_dep],
    cpp_args: '-DNDEBUG',
  )
  benchmark('transfers', transfer_bench, suite: 'opencl', timeout: 1200)
endif
