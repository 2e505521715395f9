# Always optimised, since it runs a network in plain loops.
backend = executable(
  'backend',
  'main.cpp',
  dependencies: [example_dep, haft_opencl_dep],
)

test(
  'backend',
  find_program('check.sh'),
  args: [backend, meson.current_build_dir() / 'plan.svg'],
  suite: 'examples',
  timeout: 120,
)

# As on a GPU whose memory is not the host's.
if is_variable('under_layer')
  test(
    'backend-discrete',
    backend,
    args: ['--output', meson.current_build_dir() / 'plan-discrete.svg'],
    env: under_layer['discrete'],
    depends: layer_module,
    suite: 'examples',
    timeout: 120,
  )
endif
