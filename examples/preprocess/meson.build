stb_dep = dependency('stb', include_type: 'system', required: wanted, disabler: true)

preprocess = executable(
  'preprocess',
  'main.cpp',
  dependencies: [example_dep, media_dep, gpu_apis_dep, stb_dep],
  override_options: example_options,
)

apis = []
foreach name, is_built : {'opencl': opencl_dep.found(), 'vulkan': has_vulkan, 'gles': has_gles}
  apis += is_built ? name : []
endforeach
test(
  'preprocess',
  find_program('check.sh'),
  args: [preprocess, meson.current_build_dir(), apis],
  suite: 'examples',
  timeout: 120,
)
