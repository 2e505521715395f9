# The layout and conversion tests run on each API in turn. Two hidden tags are for a real GPU: [sweep] builds over a
# hundred programs, and [huge] needs 9 GiB.
on_any_api = files('conversion_test.cpp', 'layout_test.cpp')
kernel_run = {'suite': 'gpu_kernels', 'helpers': files('host_conversion.cpp')}

if opencl_dep.found()
  on_opencl = kernel_run + {
    'files': on_any_api + files('opencl_cache_test.cpp', 'opencl_embedded_test.cpp', 'opencl_huge_test.cpp'),
    'needs': opencl_test_dep,
  }
  gpu_runs += [
    on_opencl + {'name': 'kernels', 'tags': ['[device]']},
    on_opencl + {'name': 'kernels-strict', 'tags': ['[layer]'], 'mode': 'strict'},
    on_opencl + {'name': 'kernels-embedded', 'tags': ['[embedded]'], 'mode': 'embedded'},
  ]
  oclgrind = find_program('oclgrind', required: wanted)
  under_oclgrind = find_program('under-oclgrind')
endif

if has_gles
  gpu_runs += kernel_run + {
    'name': 'kernels-gles',
    'no_tsan': true,
    'files': on_any_api + files('gles_kernels_test.cpp'),
    'tags': ['[device]', '[gles]'],
    'env': {'HAFT_TEST_API': 'gles'},
    'needs': gles_test_dep,
  }
endif
