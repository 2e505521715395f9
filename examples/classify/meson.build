# `need_onnx_runtime` in tools/packages.sh installs one for pkg-config to find.
onnx_runtime_dep = dependency('libonnxruntime', include_type: 'system', required: false)
if not onnx_runtime_dep.found()
  subdir_done()
endif

classify = executable('classify', 'main.cpp', dependencies: [example_dep, media_dep, onnx_runtime_dep], override_options: example_options)

onnx_python = onnx_runtime_dep.get_variable(pkgconfig: 'python', default_value: '')
if onnx_python != ''
  test('classify', find_program(onnx_python), args: [files('check.py'), classify], suite: 'examples', timeout: 120)
endif
