# What this example needs comes with the tests' packages, so it is an error to lack it only where both are asked for.
detector_needed = wanted.enabled() and get_option('tests').enabled()
detector_compiler = meson.get_compiler('cpp')

# OpenCV's core module comes without a pkg-config file unless all of OpenCV is installed.
detector_flags = ['-isystem', '/usr/include/opencv4']
detector_opencv = detector_compiler.find_library(
  'opencv_core',
  has_headers: ['opencv2/core.hpp', 'dlpack/dlpack.h'],
  header_args: detector_flags,
  required: detector_needed,
)

detector_python = ''
foreach name : ['python3', '/usr/bin/python3']
  python = find_program(name, required: false)
  if python.found() and run_command(python, '-c', 'import numpy; numpy.from_dlpack', check: false).returncode() == 0
    detector_python = python.full_path()
  endif
endforeach
assert(detector_python != '' or not detector_needed, 'the detector needs a python3 with NumPy 1.23 or later (python3-numpy)')

if not detector_opencv.found() or detector_python == ''
  subdir_done()
endif

# Python itself is built without the sanitizers, so it could not load a library that has them.
detector = shared_module(
  'detector',
  'detector.cpp',
  dependencies: [haft_dep, detector_opencv],
  cpp_args: detector_flags + '-fno-sanitize=all',
  link_args: '-fno-sanitize=all',
  override_options: ['optimization=0'],
)
test('detector', find_program(detector_python), args: [files('main.py'), detector], suite: 'examples', timeout: 120)
