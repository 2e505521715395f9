misuse_flags = ['-I' + meson.project_source_root() / 'include']
if opencl_dep.found() and host_machine.system() == 'linux'
  misuse_flags += ['-DWITH_OPENCL', '-idirafter', opencl_dep.get_variable(pkgconfig: 'includedir', default_value: '.')]
endif

test(
  'misuse does not compile',
  find_program('check.py'),
  args: meson.get_compiler('cpp').cmd_array() + get_option('cpp_args') + misuse_flags,
  suite: 'misuse',
  timeout: 600,
  priority: 2,
)
