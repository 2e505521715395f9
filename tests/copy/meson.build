engine_test = executable(
  'copy_engine_test',
  'engine_test.cpp',
  'move_checks.cpp',
  'conversion_checks.cpp',
  dependencies: test_dep,
)
foreach part : ['moves', 'conversions']
  test('engine ' + part, engine_test, args: ['[' + part + ']'], suite: 'copy', timeout: 600)
endforeach

test(
  'copy',
  executable('copy_test', 'copy_test.cpp', dependencies: [test_dep, allocation_count_dep], override_options: unoptimised),
  suite: 'copy',
  timeout: 120,
)

test(
  'static copies are plain moves',
  find_program('check-plain-moves'),
  args: meson.get_compiler('cpp').cmd_array() + ['-I' + meson.project_source_root() / 'include', files('static_copy.cpp')],
  suite: 'copy',
  timeout: 120,
)

armnn_oracle = meson.get_compiler('cpp').find_library('armnn', has_headers: ['armnn/TypesUtils.hpp'], required: false)
if armnn_oracle.found()
  test(
    'quantization as Arm NN',
    executable('copy_armnn_test', 'armnn_test.cpp', dependencies: [test_dep, armnn_oracle], override_options: unoptimised),
    suite: 'copy',
    timeout: 120,
  )
endif
