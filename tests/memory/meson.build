subdir('planner')
