subdir('planner')

test(
  'group',
  executable('group_test', 'group_test.cpp', dependencies: [test_dep, allocation_count_dep], override_options: unoptimised),
  suite: 'memory',
  timeout: 120,
)
