test(
  'conformance',
  executable('host_conformance_test', 'host_conformance_test.cpp', dependencies: test_dep, override_options: unoptimised),
  suite: 'device',
  timeout: 120,
)
test(
  'conformance-faults',
  executable('faults_test', 'faults_test.cpp', dependencies: test_dep, override_options: unoptimised),
  suite: 'device',
  timeout: 120,
)
test(
  'conformance-plain',
  executable(
    'plain_main',
    'plain_main.cpp',
    dependencies: [haft_dep, threads_dep],
    override_options: unoptimised + ['cpp_eh=none', 'cpp_rtti=false'],
  ),
  suite: 'device',
  timeout: 120,
)
