if not meson.get_compiler('cpp').has_header('dlpack/dlpack.h')
  subdir_done()
endif

# Python itself is built without the sanitizers, so it could not load a library that has them.
cuda_planes = shared_module(
  'planes',
  'planes.cpp',
  dependencies: haft_cuda_dep,
  cpp_args: '-fno-sanitize=all',
  link_args: '-fno-sanitize=all',
  override_options: example_options,
)

# It is skipped unless there are PyTorch, CuPy and a GPU.
test('cuda_dlpack', find_program('python3'), args: [files('main.py'), cuda_planes], suite: 'examples', timeout: 300)
