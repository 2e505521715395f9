project(
  'haft',
  'cpp',
  version: '0.2.0',
  license: 'MIT',
  meson_version: '>=1.0.0',
  default_options: ['cpp_std=c++20', 'warning_level=3', 'optimization=2', 'debug=false', 'unity_size=200'],
)

if not meson.is_subproject()
  add_project_arguments('-Wconversion', '-Wsign-conversion', '-Wshadow', '-Wold-style-cast', language: 'cpp')
  if meson.get_compiler('cpp').get_id() == 'gcc'
    # Without it, an unoptimised test has a function for each std::move and std::forward.
    add_project_arguments('-ffold-simple-inlines', language: 'cpp')
  endif
endif

# To another project these are system headers, as they are once installed, so its warnings pass over them.
haft_dep = declare_dependency(include_directories: include_directories('include', is_system: meson.is_subproject()))
meson.override_dependency('haft', haft_dep)

# With this one the copy engine is compiled once, and not in each file that copies. It is built only if it is used.
separate_flag = '-DHAFT_SEPARATE_COMPILATION'
haft_kernels = static_library(
  'haft_kernels',
  'tools/packaging/kernels.cpp',
  cpp_args: separate_flag,
  dependencies: haft_dep,
  pic: true,
  gnu_symbol_visibility: 'hidden',
  build_by_default: false,
)
haft_separate_dep = declare_dependency(compile_args: separate_flag, link_with: haft_kernels, dependencies: haft_dep)
meson.override_dependency('haft-separate', haft_separate_dep)

# The plug-in loader calls dlopen, as do the GPU backends. Some C libraries keep those in a library of their own.
dl_dep = dependency('dl', required: false)
meson.override_dependency('haft-loader', declare_dependency(dependencies: [haft_dep, dl_dep]))

# --auto-features=enabled, which distributions pass, is meant for a parent project's own features, and not for these.
unasked = meson.is_subproject() and get_option('auto_features').enabled()
opencl_wanted = unasked and get_option('opencl').enabled() ? false : get_option('opencl')
gles_wanted = unasked and get_option('gles').enabled() ? false : get_option('gles')
cuda_wanted = unasked and get_option('cuda').enabled() ? false : get_option('cuda')
vulkan_wanted = unasked and get_option('vulkan').enabled() ? false : get_option('vulkan')

opencl_dep = dependency('OpenCL', required: opencl_wanted)
if opencl_dep.found()
  haft_opencl_dep = declare_dependency(dependencies: [haft_dep, opencl_dep, dl_dep])
  meson.override_dependency('haft-opencl', haft_opencl_dep)
elif meson.is_subproject()
  message('There is no haft-opencl: it needs the OpenCL headers and loader, and the option opencl not disabled.')
endif

egl_dep = dependency('egl', required: gles_wanted)
glesv2_dep = dependency('glesv2', required: gles_wanted)
has_gles = egl_dep.found() and glesv2_dep.found()
if has_gles
  haft_gles_dep = declare_dependency(dependencies: [haft_dep, egl_dep, glesv2_dep, dl_dep])
  meson.override_dependency('haft-gles', haft_gles_dep)
elif meson.is_subproject()
  message('There is no haft-gles: it needs EGL and OpenGL ES, and the option gles not disabled.')
endif

# These two need only their headers, and link nothing.
cuda_headers = declare_dependency(compile_args: '-isystem' + get_option('toolkit_path') / 'include')
has_cuda = meson.get_compiler('cpp').has_header('cuda.h', dependencies: cuda_headers, required: cuda_wanted)
if has_cuda
  haft_cuda_dep = declare_dependency(dependencies: [haft_dep, cuda_headers, dl_dep])
  meson.override_dependency('haft-cuda', haft_cuda_dep)
elif meson.is_subproject()
  message('There is no haft-cuda: it needs cuda.h under the option toolkit_path, and the option cuda not disabled.')
endif

vulkan_dep = dependency('vulkan', required: vulkan_wanted)
has_vulkan = vulkan_dep.found()
if has_vulkan
  haft_vulkan_dep = declare_dependency(
    dependencies: [haft_dep, vulkan_dep.partial_dependency(compile_args: true, includes: true), dl_dep],
  )
  meson.override_dependency('haft-vulkan', haft_vulkan_dep)
elif meson.is_subproject()
  message('There is no haft-vulkan: it needs the Vulkan headers, and the option vulkan not disabled.')
endif

if not meson.is_subproject()
  subdir('tools/packaging')
endif

# What follows is for work on haft itself. Nobody gets any of it without asking.
threads_dep = dependency('threads')

# For examples/common/gpu_apis.hpp, which the tests use too.
gpu_apis = []
foreach api, is_there : {'cuda': has_cuda, 'gles': has_gles, 'opencl': opencl_dep.found(), 'vulkan': has_vulkan}
  if is_there
    gpu_apis += declare_dependency(
      compile_args: '-DEXAMPLE_HAS_' + api.to_upper(),
      dependencies: get_variable('haft_@0@_dep'.format(api)),
    )
  endif
endforeach
gpu_apis_dep = declare_dependency(include_directories: include_directories('examples'), dependencies: gpu_apis)

foreach option, folder : {'tests': 'tests', 'examples': 'examples', 'benchmarks': 'bench'}
  wanted = get_option(option)
  if wanted.allowed()
    subdir(folder)
  endif
endforeach
