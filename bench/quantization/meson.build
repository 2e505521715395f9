block_bench = executable('block_bench', 'block_bench.cpp', dependencies: [haft_separate_dep, benchmark_dep], cpp_args: '-DNDEBUG')
benchmark('block scales', block_bench, suite: 'quantization', timeout: 600)
