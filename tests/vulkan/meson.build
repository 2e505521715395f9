# The environment for a program without the played driver, which switches the layers on by itself.
under_vulkan_validation = {
  'VK_INSTANCE_LAYERS': 'VK_LAYER_KHRONOS_validation',
  'VK_LAYER_SETTINGS_PATH': meson.current_source_dir() / 'vk_layer_settings.txt',
}

if host_machine.system() != 'linux'
  subdir_done()
endif

# Each runs on the first GPU, or else lavapipe. HAFT_TEST_DEVICE picks a device by name. The machines that the driver
# plays need lavapipe's memory, so on a GPU run the cases that are tagged [any-gpu].
played_driver = files('played_driver.cpp', 'played_machines.cpp')
vulkan_run = {'suite': 'vulkan', 'helpers': played_driver, 'needs': haft_vulkan_dep, 'no_tsan': true}

gpu_runs += [
  vulkan_run + {'name': 'vulkan-conformance', 'files': files('conformance_test.cpp')},
  vulkan_run + {'name': 'vulkan', 'files': files('context_test.cpp', 'memory_test.cpp', 'sharing_test.cpp')},
  # For TSan, which cannot see how the layers' own threads take turns.
  vulkan_run + {
    'name': 'vulkan-threads',
    'files': files('context_test.cpp'),
    'tags': ['[threads]'],
    'env': {'HAFT_TEST_VULKAN_LAYERS': 'none'},
    'no_tsan': false,
  },
  vulkan_run + {'name': 'vulkan-faults', 'files': files('faults_test.cpp'), 'helpers': played_driver + faults_run['helpers']},
  vulkan_run + {
    'name': 'vulkan-kernels',
    'files': on_any_api + files('kernels_test.cpp'),
    'helpers': played_driver + kernel_run['helpers'],
    'tags': ['[device]', '[vulkan]'],
    'env': {'HAFT_TEST_API': 'vulkan'},
  },
]

# No Meson test, as it needs real devices: tools/test-dma-buf builds it and runs it on a kernel that has them.
executable(
  'dma_buf_vulkan_tests',
  ['real_dma_buf_test.cpp', played_driver],
  include_directories: include_directories('../../examples'),
  dependencies: [dma_buf_test_dep, allocation_count_dep, haft_vulkan_dep],
  override_options: unoptimised,
  build_by_default: false,
)

foreach played, devices : {
  'importer': 'host,vulkan::buffer,vulkan::imported_host,vulkan::imported_dma_buf',
  'phone': 'vulkan::buffer',
  'discrete': 'vulkan::buffer',
}
  gpu_runs += model_run + {
    'name': 'vulkan-model-' + played,
    'suite': 'vulkan',
    'no_tsan': true,
    'helpers': model_run['helpers'] + played_driver + files('model_subjects.cpp'),
    'needs': [model_run['needs'], haft_vulkan_dep],
    'env': {'HAFT_TEST_VULKAN_MACHINE': played, 'HAFT_MODEL_DEVICES': devices},
  }
endforeach
