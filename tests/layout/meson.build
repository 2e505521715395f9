host_runs += {'name': 'layout', 'suite': 'layout', 'files': files('layout_test.cpp')}
