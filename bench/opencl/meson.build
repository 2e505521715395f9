foreach part : ['group', 'transfer']
  program = executable(
    part + '_bench',
    part + '_bench.cpp',
    dependencies: [haft_opencl_dep, haft_separate_dep, benchmark_dep, threads_dep],
    cpp_args: '-DNDEBUG',
  )
  benchmark(part + 's', program, suite: 'opencl', timeout: 1200)
endforeach
