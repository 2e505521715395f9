host_runs += [
  {'name': 'conformance', 'suite': 'device', 'files': files('host_conformance_test.cpp')},
  {'name': 'conformance-faults', 'suite': 'device', 'files': files('faults_test.cpp')},
  {'name': 'overlap', 'suite': 'device', 'files': files('overlap_test.cpp')},
]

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
