# The modes that every OpenCL suite runs in. Only some tests apply in the others.
layer_modes = ['strict', 'discrete', 'intel', 'arm', 'arm-1.0', 'khr', 'qcom']

layer_module = shared_module(
  'haft_test_layer',
  'layer.cpp',
  dependencies: [opencl_dep.partial_dependency(compile_args: true, includes: true), threads_dep],
  gnu_symbol_visibility: 'hidden',
  override_options: ['optimization=0', 'cpp_eh=default'],
)

# The environment of a test that needs PoCL, on a machine that may have other drivers too.
on_pocl = {
  'HAFT_TEST_DEVICE': '',
  'LSAN_OPTIONS': 'print_suppressions=0:suppressions=' + meson.current_source_dir() / 'lsan.supp',
}
if import('fs').exists('/etc/OpenCL/vendors/pocl.icd')
  on_pocl += {'OCL_ICD_VENDORS': '/etc/OpenCL/vendors/pocl.icd', 'OCL_ICD_FILENAMES': ''}
endif

# The environment of a test under the layer, by mode.
under_layer = {}
foreach mode : layer_modes + ['arm-old', 'opaque', 'qcom-ion', 'embedded', 'embedded-no-compiler']
  under_layer += {mode: on_pocl + {'OPENCL_LAYERS': layer_module.full_path(), 'HAFT_TEST_DRIVER': mode}}
endforeach

# For #include "layer/control.hpp".
layer_dep = declare_dependency(include_directories: include_directories('..'), dependencies: opencl_dep)

foreach mode : layer_modes
  gpu_runs += {
    'name': 'layer-' + mode,
    'suite': 'layer',
    'files': files('core_test.cpp', 'import_test.cpp'),
    'tags': ['[core]', '[@0@]'.format(mode)],
    'mode': mode,
    'needs': layer_dep,
  }
endforeach
