# The checks of the host's kernels alone, for a target that has a compiler and nothing else. See tools/test-aarch64.
project(
  'haft-copy-checks',
  'cpp',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'werror=true', 'optimization=2', 'debug=false'],
)

checks = executable(
  'copy_checks',
  'main.cpp',
  '../move_checks.cpp',
  '../gap_checks.cpp',
  '../conversion_checks.cpp',
  '../../image/exact.cpp',
  '../../image/host_levels.cpp',
  '../../image/trial.cpp',
  include_directories: include_directories('../../../include'),
  cpp_args: ['-Wconversion', '-Wsign-conversion', '-Wshadow', '-Wold-style-cast', '-fno-exceptions', '-fno-rtti'],
)
foreach part : ['moves', 'gaps', 'conversions', 'images']
  test(part, checks, args: [part], timeout: 600)
endforeach
