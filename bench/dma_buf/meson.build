if not opencl_dep.found() or host_machine.system() != 'linux'
  subdir_done()
endif

import_bench = executable(
  'import_bench',
  'import_bench.cpp',
  include_directories: include_directories('../../examples'),
  dependencies: [haft_opencl_dep, haft_separate_dep, benchmark_dep],
)
benchmark('import', import_bench, suite: 'dma_buf', timeout: 300)
