subdir('planner')

host_runs += {'name': 'group', 'suite': 'memory', 'files': files('group_test.cpp', 'replan_test.cpp')}
