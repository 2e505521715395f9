no_exceptions = static_library(
  'no_exceptions',
  'no_exceptions.cpp',
  dependencies: haft_dep,
  override_options: unoptimised + ['cpp_eh=none', 'cpp_rtti=false'],
)
host_runs += {
  'name': 'core',
  'suite': 'core',
  'files': files('core_test.cpp'),
  'needs': declare_dependency(link_with: no_exceptions),
}

test(
  'nothing depends on the order of types',
  find_program('check-type-order'),
  args: [meson.project_source_root() / 'include', files('type_order.cpp')] + meson.get_compiler('cpp').cmd_array(),
  suite: ['core', 'compiler'],
  timeout: 120,
)
