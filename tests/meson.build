catch2_dep = dependency('catch2', version: '>=2.13', include_type: 'system', required: wanted)
if not catch2_dep.found()
  subdir_done()
endif

test_support = static_library(
  'test_support',
  'support/main.cpp',
  dependencies: catch2_dep,
  override_options: ['optimization=0'],
)
test_dep = declare_dependency(
  include_directories: include_directories('.'),
  link_with: test_support,
  dependencies: [haft_dep, catch2_dep, threads_dep],
)
allocation_count_dep = declare_dependency(
  link_whole: static_library('allocation_count', 'support/allocation_count.cpp'),
)

# For tests of logic, where optimisation costs build time and shows nothing.
unoptimised = ['optimization=0']

if opencl_dep.found()
  subdir('layer')
  opencl_test_dep = declare_dependency(
    include_directories: include_directories('../examples'),
    dependencies: [test_dep, haft_opencl_dep, layer_dep],
  )
endif

# Each folder is a suite, and mirrors a folder of include/haft.
subdir('core')
subdir('layout')
subdir('storage')
subdir('view')
subdir('device')
subdir('copy')
subdir('memory')
subdir('misuse')
subdir('surface')
if host_machine.system() == 'linux'
  subdir('dma_buf')
endif
if opencl_dep.found()
  subdir('opencl')
endif
if has_gles
  subdir('gles')
endif
subdir('runtime')
subdir('threads')
subdir('interop')
subdir('docs')
subdir('install')
