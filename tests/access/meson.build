host_runs += {'name': 'scopes', 'suite': 'access', 'files': files('scope_test.cpp')}
