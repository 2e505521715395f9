planner_runs += {'name': 'planner', 'suite': 'memory', 'files': files('parts_test.cpp', 'plan_test.cpp', 'validate_plan_test.cpp')}
