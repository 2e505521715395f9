# A program of its own, since it replaces operator new.
faults_sources = files('host_test.cpp', 'memory.cpp', 'runtime_test.cpp', 'sweep.cpp')
faults_deps = [test_dep]
faults_link_args = []
faults_tags = {}

faults_on_linux = host_machine.system() == 'linux'
if faults_on_linux
  faults_sources += files('dma_buf_test.cpp', 'plugin_test.cpp')
  faults_deps += dl_dep
endif

if has_dlpack
  faults_sources += files('dlpack_test.cpp')
endif
if opencv_library.found()
  faults_sources += files('opencv_test.cpp')
  faults_deps += opencv_dep
endif

if opencl_dep.found()
  faults_sources += files('async_test.cpp', 'opencl_test.cpp')
  faults_deps += opencl_test_dep
  faults_tags = {'strict': '[buffer],[cpu],[shared-host],[shared-fd]', 'discrete': '[buffer],[bus]'}
  if has_dlpack
    faults_sources += files('dlpack_opencl_test.cpp')
  endif
  if faults_on_linux
    faults_sources += files('imports_test.cpp')
    # The modes that are left out take the same routes as these.
    faults_tags += {'arm': '[shared-host],[shared-fd],[protected]', 'khr': '[shared-fd],[acquired]', 'qcom': '[shared-fd]'}
  endif
endif

if has_gles
  faults_sources += files('gles_test.cpp')
  faults_deps += haft_gles_dep
  foreach name : [
    'glBufferData',
    'glBufferSubData',
    'glCopyBufferSubData',
    'glDeleteBuffers',
    'glDeleteSync',
    'glDispatchCompute',
    'glFenceSync',
    'glGenBuffers',
    'glGetError',
    'glMapBufferRange',
  ]
    faults_link_args += '-Wl,--wrap=' + name
  endforeach
endif

faults_test = executable(
  'faults_test',
  faults_sources,
  dependencies: faults_deps,
  link_args: faults_link_args,
  override_options: unoptimised,
)

test('faults', faults_test, args: '[host]', env: runtime_plugins_env, depends: runtime_plugins, suite: 'faults', timeout: 120)
if has_gles
  test('faults-gles', faults_test, args: '[gles]', suite: 'faults', timeout: 120)
endif
foreach mode, tags : faults_tags
  test('faults-' + mode, faults_test, args: tags, env: under_layer[mode], depends: layer_module, suite: 'faults', timeout: 300)
endforeach
