# A user's project. tools/test-install copies it out of the checkout, and adds the README's program as readme.cpp.
project('consumer', 'cpp', default_options: ['cpp_std=c++20', 'warning_level=3', 'werror=true', 'debug=false'])

# haft's headers would trip this one, if they were not system headers.
add_project_arguments('-Wswitch-default', language: 'cpp')

haft = dependency('haft', version: '>=0.1')
executable('version', 'version.cpp', dependencies: haft)
executable('readme', 'readme.cpp', dependencies: haft)
shared_module('plugin', 'plugin.cpp', dependencies: haft)
foreach part : get_option('parts')
  executable(part, part + '.cpp', dependencies: dependency('haft-' + part))
endforeach

# Never built: it shows what flags a target has without haft.
executable('control', 'version.cpp', build_by_default: false)
