test(
  'conformance',
  executable('host_conformance_test', 'host_conformance_test.cpp', dependencies: test_dep, override_options: unoptimised),
  suite: 'device',
  timeout: 120,
)
