example_dep = declare_dependency(include_directories: include_directories('.'), dependencies: haft_separate_dep)

# Beside the tests, an example is built for its result and not for its speed.
example_options = is_variable('test_dep') ? ['optimization=0'] : []

subdir('common')

# Each example checks its own result, so each is also a test, in the suite 'examples'.
if opencl_dep.found()
  subdir('backend')
  subdir('camera')
  subdir('cmake_backend')
  subdir('nv12_crop')
endif
if has_gles
  subdir('gles')
endif
if has_vulkan
  subdir('vulkan')
endif
if has_cuda
  subdir('cuda_dlpack')
endif
if has_cuda and has_vulkan and has_gles and opencl_dep.found()
  subdir('four_apis')
endif
if host_machine.system() != 'windows'
  subdir('gguf')
endif
subdir('classify')
subdir('detector')
subdir('devices')
subdir('preprocess')
subdir('sample_backend')
