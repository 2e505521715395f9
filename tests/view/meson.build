test(
  'view',
  executable('view_test', 'view_test.cpp', dependencies: test_dep, override_options: unoptimised),
  suite: 'view',
)
