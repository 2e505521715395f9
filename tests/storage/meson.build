host_runs += {'name': 'storage', 'suite': 'storage', 'files': files('oversized_test.cpp', 'storage_test.cpp')}
