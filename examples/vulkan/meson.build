vulkan_example = executable(
  'vulkan',
  'main.cpp',
  dependencies: [example_dep, haft_vulkan_dep, vulkan_dep],
  override_options: example_options,
)
test('vulkan_example', vulkan_example, env: get_variable('under_vulkan_validation', {}), suite: 'examples', timeout: 120)
