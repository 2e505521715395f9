host_runs += {'name': 'view', 'suite': 'view', 'files': files('view_test.cpp')}
