# It is no test, since it needs a real GPU.
executable('four_apis', 'main.cpp', dependencies: [example_dep, gpu_apis_dep], override_options: example_options)
