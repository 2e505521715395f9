host_runs += {'name': 'storage', 'suite': 'storage', 'files': files('grow_test.cpp', 'oversized_test.cpp', 'storage_test.cpp')}
