if host_machine.system() != 'linux'
  subdir_done()
endif

# Nothing here is timed, and this level builds faster.
nv12_crop = executable(
  'nv12_crop',
  'main.cpp',
  dependencies: [example_dep, haft_opencl_dep],
  override_options: ['optimization=0'],
)
test('nv12_crop', nv12_crop, suite: 'examples', timeout: 120)

# As on a GPU that cannot share a dma-buf.
if is_variable('under_layer')
  test('nv12_crop-discrete', nv12_crop, env: under_layer['discrete'], depends: layer_module, suite: 'examples', timeout: 120)
endif
