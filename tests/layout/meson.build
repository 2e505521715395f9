test(
  'layout',
  executable('layout_test', 'layout_test.cpp', dependencies: test_dep, override_options: unoptimised),
  suite: 'layout',
)
