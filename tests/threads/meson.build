# These show most under ThreadSanitizer, which needs no suppressions for them, on PoCL either.
threads_test = executable(
  'threads_test',
  ['groups_test.cpp', 'handles_test.cpp'] + (opencl_dep.found() ? ['opencl_test.cpp'] : []),
  dependencies: opencl_dep.found() ? opencl_test_dep : test_dep,
  override_options: unoptimised,
)
test('threads', threads_test, args: '~[opencl]', suite: 'threads', timeout: 300)

if opencl_dep.found()
  test('threads-opencl', threads_test, args: '[opencl]', env: on_pocl, suite: 'threads', timeout: 300)
  foreach mode : ['discrete', 'arm']
    test(
      'threads-' + mode,
      threads_test,
      args: '[opencl]',
      env: under_layer[mode],
      depends: layer_module,
      suite: 'threads',
      timeout: 300,
    )
  endforeach
endif
