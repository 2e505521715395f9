host_runs += [
  {'name': 'conformance', 'suite': 'device', 'files': files('host_conformance_test.cpp')},
  {'name': 'overlap', 'suite': 'device', 'files': files('overlap_test.cpp')},
]
