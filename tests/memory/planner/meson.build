test(
  'planner',
  executable('planner_test', 'plan_test.cpp', 'validate_plan_test.cpp', dependencies: test_dep),
  suite: 'memory',
  timeout: 120,
)
