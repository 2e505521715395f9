test('pages', find_program('check.py'), suite: 'docs')
test('public names', find_program('names.py'), suite: 'docs')

# tools/test-interop compiles the blocks that need std::mdspan.
blocks_args = ['--without=mdspan']
blocks_deps = [haft_dep, threads_dep, dl_dep]
foreach need, parts : {
  'cuda': [has_cuda, get_variable('haft_cuda_dep', [])],
  'dlpack': [has_dlpack, []],
  'ffmpeg': [avutil_dep.found(), avutil_dep],
  'gles': [has_gles, get_variable('haft_gles_dep', [])],
  'linux': [host_machine.system() == 'linux', []],
  'opencl': [opencl_dep.found(), get_variable('haft_opencl_dep', [])],
  'opencv': [opencv_library.found(), opencv_dep],
  'vulkan': [has_vulkan, has_vulkan ? [haft_vulkan_dep, vulkan_dep] : []],
}
  if parts[0]
    blocks_deps += parts[1]
  else
    blocks_args += '--without=' + need
  endif
endforeach

# Always stale, so that it finds a new page. The file is written, and compiled again, only if it has changed.
blocks_source = custom_target(
  output: 'blocks.cpp',
  command: [find_program('blocks.py'), blocks_args],
  capture: true,
  build_always_stale: true,
)

# Also the check that every backend and adapter does without exceptions and RTTI. The unknown pragma is OpenMP's.
test(
  'blocks',
  executable(
    'blocks',
    blocks_source,
    cpp_args: '-Wno-unknown-pragmas',
    dependencies: blocks_deps,
    override_options: unoptimised + ['cpp_eh=none', 'cpp_rtti=false'],
  ),
  env: get_variable('on_pocl', {}) + get_variable('on_cuda_stand_in', {}),
  depends: get_variable('cuda_stand_in', []),
  suite: 'docs',
  timeout: 120,
)
