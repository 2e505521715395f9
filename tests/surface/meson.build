# Whole programs, built as a user would: haft and the standard library, at -O2, with nothing else.
readme_program = custom_target(
  input: meson.project_source_root() / 'README.md',
  output: 'readme.cpp',
  command: ['sed', '-n', '/^```cpp$/,/^```$/{/^```/!p}', '@INPUT@'],
  capture: true,
)
test('readme', executable('readme', readme_program, dependencies: haft_dep), suite: 'surface')
test(
  'fixed surface',
  executable('fixed_surface', 'fixed_surface.cpp', dependencies: haft_dep, override_options: ['cpp_eh=none', 'cpp_rtti=false']),
  suite: 'surface',
)
