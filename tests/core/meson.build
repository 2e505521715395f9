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
