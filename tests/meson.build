catch2_dep = dependency('catch2', version: '>=2.13', include_type: 'system', required: wanted)
if not catch2_dep.found()
  subdir_done()
endif

# The files of a test program share most of what they instantiate, so they are compiled as one.
as_one_unit = ['unity=on']

# For tests of logic, where optimisation costs build time and shows nothing.
unoptimised = as_one_unit + ['optimization=0']

test_support = static_library(
  'test_support',
  'support/main.cpp',
  cpp_args: '-fno-sanitize=all',
  dependencies: catch2_dep,
  override_options: unoptimised,
)
# Most tests call the one engine of haft-separate. Those with `plain_test_dep` compile their own, as a plain #include does.
plain_test_dep = declare_dependency(
  include_directories: include_directories('.'),
  link_with: test_support,
  dependencies: [haft_dep, catch2_dep, threads_dep],
)
erased_kit = static_library(
  'erased_kit',
  'support/erased_kit.cpp',
  dependencies: [haft_separate_dep, threads_dep],
  override_options: unoptimised,
)
test_dep = declare_dependency(link_with: erased_kit, dependencies: [plain_test_dep, haft_separate_dep])
allocation_count_dep = declare_dependency(
  link_whole: static_library('allocation_count', 'support/allocation_count.cpp', override_options: ['cpp_eh=default']),
)

# Most tests share four programs, which are made at the end of this file. A folder adds runs to them. A run is a Meson
# test: a name, a suite, the files whose cases it runs, and optionally
#   tags     a list of Catch2 filters, of which a case must match one
#   mode     the driver that the OpenCL layer plays
#   env      its environment
#   loads    shared modules that it needs
#   no_tsan  true if other runs have every way in which its threads meet
#   helpers  sources that have no cases
#   needs    dependencies
host_runs = []
engine_runs = []
planner_runs = []
gpu_runs = []  # also the suites that take every device in turn

# Not every release of Debian and Ubuntu has Arm NN, so it is never required.
optional_peer = get_option('peers').disabled() ? get_option('peers') : false

if opencl_dep.found()
  subdir('layer')
  opencl_test_dep = declare_dependency(
    compile_args: '-DHAFT_TEST_OPENCL',
    include_directories: include_directories('../examples'),
    dependencies: [test_dep, haft_opencl_dep, layer_dep],
  )
endif

if has_gles
  gles_test_dep = declare_dependency(compile_args: '-DHAFT_TEST_GLES', dependencies: haft_gles_dep)
endif

# The tests of dma-bufs and of plug-ins need ELF's dynamic linker.
can_load_libraries = host_machine.system() == 'linux' and not meson.get_external_property('is_static', false)

# Each folder is a suite, and mirrors a folder of include/haft.
subdir('core')
subdir('layout')
subdir('storage')
subdir('view')
subdir('access')
subdir('device')
subdir('testing')
subdir('copy')
subdir('memory')
subdir('misuse')
subdir('surface')
if can_load_libraries
  subdir('dma_buf')
endif
if opencl_dep.found()
  subdir('opencl')
endif
if has_gles
  subdir('gles')
endif
subdir('gpu_kernels')
subdir('runtime')
subdir('interop')
subdir('model')
subdir('faults')
if has_cuda
  subdir('cuda')
endif
if has_vulkan
  subdir('vulkan')
endif
if host_machine.system() == 'linux'
  subdir('gpu')
endif
subdir('image')
subdir('quantization')
subdir('threads')
subdir('fuzz')
subdir('docs')
subdir('install')

fs = import('fs')
# The engine's and the planner's own tests start no thread, so TSan would only slow them down. Under the other sanitizers
# the engine's kernels take too long to optimise.
under_tsan = get_option('b_sanitize') == 'thread'
optimised = as_one_unit + ['optimization=2']
programs = {
  'gpu_tests': {'runs': gpu_runs, 'options': unoptimised},
  'host_tests': {'runs': host_runs, 'options': unoptimised},
  'engine_tests': {'runs': engine_runs, 'options': under_tsan ? optimised : as_one_unit, 'is_plain': true},
  'planner_tests': {'runs': planner_runs, 'options': optimised, 'is_plain': true},
}

foreach program, made_of : programs
  is_plain = made_of.get('is_plain', false)
  runs = []
  foreach run : made_of['runs']
    if get_option('suites').length() == 0 or run['suite'] in get_option('suites')
      runs += run
    endif
  endforeach
  sources = []
  needs = [is_plain ? plain_test_dep : test_dep, allocation_count_dep]
  foreach run : runs
    sources += [run['files'], run.get('helpers', [])]
    needs += run.get('needs', [])
  endforeach
  if sources.length() == 0
    continue
  endif
  built = executable(
    program,
    sources,
    cpp_args: is_plain and under_tsan ? '-fno-sanitize=thread' : [],
    dependencies: needs,
    override_options: made_of['options'],
  )
  set_variable(program, built)

  foreach run : runs
    filters = []
    foreach file : run['files']
      foreach tags : run.get('tags', [''])
        filters += '[#@0@/@1@]@2@'.format(fs.name(fs.parent(file)), fs.stem(file), tags)
      endforeach
    endforeach
    test(
      run['name'],
      built,
      args: ','.join(filters),
      env: ('mode' in run ? under_layer[run['mode']] : {}) + run.get('env', {}),
      depends: 'mode' in run ? layer_module : run.get('loads', []),
      suite: [run['suite'], program] + (run.get('no_tsan', false) ? ['no_tsan'] : []),
      timeout: 300,
    )
  endforeach
endforeach

# Oclgrind reports on standard error and exits with 0, so the script looks for its reports.
if opencl_dep.found() and oclgrind.found() and is_variable('gpu_tests') and get_option('b_sanitize') == 'none'
  test(
    'kernels-oclgrind',
    under_oclgrind,
    args: [oclgrind.full_path(), gpu_tests, '[simulator]'],
    env: {'HAFT_TEST_DEVICE': ''},
    suite: ['opencl', 'simulator'],
    timeout: 600,
    priority: 1,
  )
endif
