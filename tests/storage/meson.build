host_runs += {'name': 'storage', 'suite': 'storage', 'files': files('storage_test.cpp')}
