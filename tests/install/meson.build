# The quick checks. tools/test-install and tools/test-headers run the rest of this folder.
test(
  'version',
  executable('version', 'consumer/version.cpp', dependencies: haft_dep, override_options: unoptimised),
  args: meson.project_version(),
  suite: 'install',
)
test('layers', find_program('layers.py'), args: meson.project_source_root() / 'include', suite: 'install')
