# With -Dtests=enabled, a missing library is an error. tools/test-interop covers what Debian's packages cannot.
interop_compiler = meson.get_compiler('cpp')
interop_needed = get_option('tests').enabled()

has_dlpack = interop_compiler.has_header('dlpack/dlpack.h', required: interop_needed)

# OpenCV's core module comes without a pkg-config file unless all of OpenCV is installed.
opencv_flags = ['-isystem', '/usr/include/opencv4']
opencv_library = interop_compiler.find_library(
  'opencv_core',
  has_headers: 'opencv2/core.hpp',
  header_args: opencv_flags,
  required: interop_needed,
)
opencv_dep = declare_dependency(dependencies: opencv_library, compile_args: opencv_flags)

# Not every release of Debian and Ubuntu has it.
armnn_library = interop_compiler.find_library('armnn', has_headers: 'armnnUtils/Transpose.hpp', required: false)

interop_tests = {'elements': [['elements_test.cpp'], []]}
if has_dlpack
  interop_tests += {'dlpack': [['dlpack_test.cpp', 'dlpack_any_test.cpp'], []]}
endif
if opencv_library.found()
  interop_tests += {'opencv': [['opencv_test.cpp'], opencv_dep]}
endif
if armnn_library.found()
  interop_tests += {'armnn': [['armnn_test.cpp'], armnn_library]}
endif
foreach name, parts : interop_tests
  test(
    name,
    executable(name + '_test', parts[0], dependencies: [test_dep, parts[1]], override_options: unoptimised),
    suite: 'interop',
    timeout: 120,
  )
endforeach

if has_dlpack and opencl_dep.found()
  dlpack_opencl_test = executable(
    'dlpack_opencl_test',
    'dlpack_opencl_test.cpp',
    dependencies: opencl_test_dep,
    override_options: unoptimised,
  )
  # [shares] needs a driver that shares host memory.
  test('dlpack-opencl', dlpack_opencl_test, args: '~[shares]', suite: 'interop', timeout: 120)
  foreach mode, tags : {'strict': [], 'discrete': '~[shares]'}
    test(
      'dlpack-opencl-' + mode,
      dlpack_opencl_test,
      args: tags,
      env: under_layer[mode],
      depends: layer_module,
      suite: 'interop',
      timeout: 120,
    )
  endforeach
endif

numpy_python = ''
foreach name : ['python3', '/usr/bin/python3']
  python = find_program(name, required: false)
  if python.found() and run_command(python, '-c', 'import numpy; numpy.from_dlpack', check: false).returncode() == 0
    numpy_python = python.full_path()
  endif
endforeach
assert(numpy_python != '' or not interop_needed, 'the tests need a python3 with NumPy 1.23 or later (python3-numpy)')
if has_dlpack and numpy_python != ''
  # Python itself is built without the sanitizers, so it could not load a library that has them.
  numpy_bridge = shared_module(
    'numpy_bridge',
    'numpy_bridge.cpp',
    dependencies: haft_dep,
    cpp_args: '-fno-sanitize=all',
    link_args: '-fno-sanitize=all',
    override_options: unoptimised,
  )
  test('numpy', find_program(numpy_python), args: [files('numpy_test.py'), numpy_bridge], suite: 'interop', timeout: 120)
endif

if has_dlpack and opencv_library.found()
  test(
    'misuse',
    find_program('../misuse/check.py'),
    args: [meson.current_source_dir() / 'misuse'] + interop_compiler.cmd_array() + get_option('cpp_args') + opencv_flags
    + ['-I' + meson.project_source_root() / 'include', '-I' + meson.project_source_root() / 'tests'],
    suite: 'interop',
    timeout: 600,
  )
  # Never built. It gives clang-tidy the flags of that file.
  static_library('misuse', 'misuse/misuse.cpp', dependencies: [test_dep, opencv_dep], build_by_default: false)
endif
