benchmark(
  'any_tensor copy',
  executable('any_copy_bench', 'any_copy_bench.cpp', dependencies: haft_separate_dep),
  suite: 'runtime',
  timeout: 600,
)
