gles_example = executable('gles', 'main.cpp', dependencies: [example_dep, haft_gles_dep], override_options: example_options)
test('gles_example', gles_example, suite: 'examples', timeout: 120)
