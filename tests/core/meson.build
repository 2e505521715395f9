no_exceptions = static_library(
  'no_exceptions',
  'no_exceptions.cpp',
  dependencies: haft_dep,
  override_options: unoptimised + ['cpp_eh=none', 'cpp_rtti=false'],
)
test(
  'core',
  executable('core_test', 'core_test.cpp', dependencies: test_dep, link_with: no_exceptions, override_options: unoptimised),
  suite: 'core',
)
