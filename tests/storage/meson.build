test(
  'storage',
  executable('storage_test', 'storage_test.cpp', dependencies: [test_dep, allocation_count_dep], override_options: unoptimised),
  suite: 'storage',
)
