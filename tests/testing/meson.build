host_runs += {'name': 'conformance-faults', 'suite': 'testing', 'files': files('faults_test.cpp')}

test(
  'conformance-plain',
  executable(
    'plain_main',
    'plain_main.cpp',
    include_directories: include_directories('..'),
    dependencies: [haft_dep, threads_dep],
    override_options: unoptimised + ['cpp_eh=none', 'cpp_rtti=false'],
  ),
  suite: ['testing', 'no_tsan'],
  timeout: 120,
)
