gguf_example = executable('gguf', 'main.cpp', dependencies: example_dep, override_options: example_options)
test('gguf_example', find_program('check.py'), args: gguf_example, suite: 'examples')
