if not meson.get_compiler('cpp').has_header('stb/stb_image.h', required: wanted)
  subdir_done()
endif

# This one is always optimised, so that the OpenCL backend is also tested that way.
preprocess = executable('preprocess', 'main.cpp', 'image.cpp', dependencies: [example_dep, haft_opencl_dep])

test(
  'preprocess',
  find_program('check.sh'),
  args: [preprocess, meson.current_build_dir()],
  suite: 'examples',
  timeout: 120,
)
