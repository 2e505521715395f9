stand_in_module = shared_module(
  'cuda_stand_in',
  ['calls.cpp', 'contexts.cpp', 'kernels.cpp', 'memory.cpp', 'sharing.cpp', 'streams.cpp'],
  cpp_args: [
    '-fno-sanitize=all',  # the sweeps spend most of their time here, and memcpy and malloc are still watched
    '-DHAFT_STAND_IN_COMPILER="@0@"'.format(' '.join(meson.get_compiler('cpp', native: false).cmd_array())),
    '-DHAFT_STAND_IN_FOLDER="@0@"'.format(meson.current_build_dir()),
  ],
  link_args: ['-Wl,-soname,libcuda.so.1', '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map'],
  link_depends: 'exports.map',
  dependencies: [cuda_headers, dl_dep, threads_dep],
  override_options: as_one_unit + ['optimization=1', 'cpp_eh=default', 'cpp_rtti=true', 'unity_size=6'],
)

# Meson puts the folder of each library that a test depends on into LD_LIBRARY_PATH, where this would hide the real
# driver. It leaves a copy alone.
cuda_stand_in = custom_target(input: stand_in_module, output: 'libcuda.so.1', command: ['cp', '@INPUT@', '@OUTPUT@'])

# The environment in which any program takes the stand-in for the driver.
on_cuda_stand_in = {'LD_LIBRARY_PATH': meson.current_build_dir()}
