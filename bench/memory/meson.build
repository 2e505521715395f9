plan_bench = executable(
  'plan_bench',
  'plan_bench.cpp',
  'heap_meter.cpp',
  include_directories: include_directories('../../tests/memory/planner'),
  dependencies: [haft_dep, benchmark_dep],
)
benchmark('planner', plan_bench, suite: 'memory', timeout: 600)

benchmark('growth', executable('grow_bench', 'grow_bench.cpp', dependencies: haft_separate_dep), suite: 'memory', timeout: 120)
