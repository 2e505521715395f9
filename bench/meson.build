benchmark_dep = dependency('benchmark', include_type: 'system', required: wanted)
if not benchmark_dep.found()
  subdir_done()
endif

subdir('copy')
subdir('dma_buf')
subdir('gpu_kernels')
subdir('image')
subdir('memory')
subdir('quantization')
subdir('runtime')
if opencl_dep.found()
  subdir('opencl')
endif
