engine_test = executable(
  'copy_engine_test',
  'engine_test.cpp',
  'move_checks.cpp',
  'gap_checks.cpp',
  'conversion_checks.cpp',
  dependencies: test_dep,
)
foreach part : ['moves', 'gaps', 'conversions']
  test('engine ' + part, engine_test, args: ['[' + part + ']'], suite: 'copy', timeout: 600)
endforeach

copy_test = executable(
  'copy_test',
  'copy_test.cpp',
  dependencies: [test_dep, allocation_count_dep],
  override_options: unoptimised,
)
test('copy', copy_test, suite: 'copy', timeout: 120)

copy_compiler = meson.get_compiler('cpp')
test(
  'static copies are plain moves',
  find_program('check-plain-moves'),
  args: copy_compiler.cmd_array() + ['-I' + meson.project_source_root() / 'include', files('static_copy.cpp')],
  suite: 'copy',
  timeout: 120,
)

armnn_oracle = copy_compiler.find_library('armnn', has_headers: ['armnn/TypesUtils.hpp'], required: false)
if armnn_oracle.found()
  armnn_test = executable(
    'copy_armnn_test',
    'armnn_test.cpp',
    dependencies: [test_dep, armnn_oracle],
    override_options: unoptimised,
  )
  test('quantization as Arm NN', armnn_test, suite: 'copy', timeout: 120)
endif
