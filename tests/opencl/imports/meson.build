if host_machine.system() != 'linux'
  subdir_done()
endif

import_run = {
  'suite': 'opencl',
  'files': files('dma_buf_test.cpp', 'host_test.cpp', 'order_test.cpp', 'port_test.cpp', 'ring_test.cpp'),
  'needs': [opencl_test_dep, dma_buf_test_dep],
}
gpu_runs += import_run + {'name': 'imports', 'tags': ['[pocl]'], 'env': on_pocl}

# [host] and [fd] are for drivers that share host memory and dma-bufs.
import_tags = {
  'strict': '[host],[fd],[strict]',
  'discrete': '[no-host],[discrete]',
  'intel': '[host],[fd],[intel],[khr]',
  'arm': '[host],[fd],[arm]',
  'arm-1.0': '[host],[fd],[arm]',
  'arm-old': '[arm-old]',
  'khr': '[no-host],[fd],[khr]',
  'qcom': '[no-host],[fd],[qcom]',
  'qcom-ion': '[qcom-ion]',
}
foreach mode, tags : import_tags
  gpu_runs += import_run + {'name': 'imports-' + mode, 'mode': mode, 'tags': ['[all]'] + tags.split(',')}
endforeach
