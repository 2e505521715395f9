# Two hidden tags are for a real GPU: [sweep] builds over a hundred programs, and [huge] needs 9 GiB.
kernel_run = opencl_run + {
  'files': files('cache_test.cpp', 'conversion_test.cpp', 'embedded_kernels_test.cpp', 'huge_test.cpp', 'layout_test.cpp'),
  'helpers': files('host_conversion.cpp'),
}
opencl_runs += [
  kernel_run + {'name': 'kernels', 'tags': ['[device]']},
  kernel_run + {'name': 'kernels-strict', 'tags': ['[layer]'], 'mode': 'strict'},
  kernel_run + {'name': 'kernels-embedded', 'tags': ['[embedded]'], 'mode': 'embedded-int64'},
]

oclgrind = find_program('oclgrind', required: wanted)
under_oclgrind = find_program('under-oclgrind')
