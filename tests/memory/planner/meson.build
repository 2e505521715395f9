planner_runs += {'name': 'planner', 'suite': 'memory', 'files': files('plan_test.cpp', 'validate_plan_test.cpp')}
