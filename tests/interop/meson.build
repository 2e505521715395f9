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
  required: get_option('peers').auto() ? interop_needed : get_option('peers'),
)
opencv_dep = declare_dependency(dependencies: opencv_library, compile_args: opencv_flags)

avutil_dep = dependency(
  'libavutil',
  include_type: 'system',
  required: get_option('peers').auto() ? interop_needed : get_option('peers'),
)

armnn_library = interop_compiler.find_library('armnn', has_headers: 'armnnUtils/Transpose.hpp', required: optional_peer)

host_runs += {'name': 'elements', 'suite': 'interop', 'files': files('elements_test.cpp')}
host_runs += {'name': 'npy', 'suite': 'interop', 'files': files('npy_test.cpp')}
if has_dlpack
  host_runs += {'name': 'dlpack', 'suite': 'interop', 'files': files('dlpack_test.cpp', 'dlpack_any_test.cpp')}
endif
if opencv_library.found()
  host_runs += {'name': 'opencv', 'suite': 'interop', 'files': files('opencv_test.cpp'), 'needs': opencv_dep}
endif
if avutil_dep.found()
  host_runs += {'name': 'ffmpeg', 'suite': 'interop', 'files': files('ffmpeg_test.cpp'), 'needs': avutil_dep}
endif
if armnn_library.found()
  host_runs += {'name': 'armnn', 'suite': 'interop', 'files': files('armnn_test.cpp'), 'needs': armnn_library}
endif

if has_dlpack and opencl_dep.found()
  # [shares] needs a driver that shares host memory.
  dlpack_run = {'suite': 'interop', 'files': files('dlpack_opencl_test.cpp'), 'needs': opencl_test_dep}
  gpu_runs += [
    dlpack_run + {'name': 'dlpack-opencl', 'tags': ['~[shares]']},
    dlpack_run + {'name': 'dlpack-opencl-strict', 'mode': 'strict'},
    dlpack_run + {'name': 'dlpack-opencl-discrete', 'mode': 'discrete', 'tags': ['~[shares]']},
  ]
endif

numpy_python = ''
foreach name : ['python3', '/usr/bin/python3']
  python = find_program(name, required: false)
  if python.found() and run_command(python, '-c', 'import numpy; numpy.from_dlpack', check: false).returncode() == 0
    numpy_python = python.full_path()
  endif
endforeach
assert(numpy_python != '' or not interop_needed, 'the tests need a python3 with NumPy 1.23 or later (python3-numpy)')
if numpy_python != '' and not meson.is_cross_build()
  npy_tool = executable('npy_tool', 'npy_tool.cpp', dependencies: haft_dep, override_options: unoptimised)
  test('npy-numpy', find_program(numpy_python), args: [files('npy_test.py'), npy_tool], suite: ['interop', 'python', 'no_tsan'], timeout: 120)
endif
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
  test('numpy', find_program(numpy_python), args: [files('numpy_test.py'), numpy_bridge], suite: ['interop', 'python', 'no_tsan'], timeout: 120)
endif

if has_dlpack and opencv_library.found()
  test(
    'misuse',
    find_program('../misuse/check.py'),
    args: [meson.current_source_dir() / 'misuse'] + interop_compiler.cmd_array() + get_option('cpp_args') + opencv_flags
    + ['-I' + meson.project_source_root() / 'include', '-I' + meson.project_source_root() / 'tests'],
    suite: ['interop', 'compiler'],
    timeout: 600,
  )
  # Never built. It gives clang-tidy the flags of that file.
  static_library('misuse', 'misuse/misuse.cpp', dependencies: [test_dep, opencv_dep], build_by_default: false)
endif
