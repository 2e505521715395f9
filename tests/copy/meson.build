foreach part, checks : {
  'moves': 'move_checks.cpp',
  'gaps': 'gap_checks.cpp',
  'shares': 'share_checks.cpp',
  'conversions': 'conversion_checks.cpp',
}
  engine_runs += {
    'name': 'engine ' + part,
    'suite': 'copy',
    'files': files('engine_test.cpp'),
    'tags': ['[@0@]'.format(part)],
    'helpers': files(checks),
  }
endforeach

host_runs += {'name': 'copy', 'suite': 'copy', 'files': files('block_scales_test.cpp', 'channel_blocks_test.cpp', 'copy_test.cpp', 'explain_test.cpp', 'float_mode_test.cpp', 'stack_test.cpp')}

copy_compiler = meson.get_compiler('cpp')

# A program of its own, or the linker would give these kernels to the other tests.
fast_math_kernels = static_library(
  'fast_math_kernels',
  'fast_math_kernels.cpp',
  cpp_args: ['-ffast-math', '-ffp-contract=fast', '-fno-sanitize=all'],
  dependencies: haft_dep,
  override_options: ['optimization=2'],
)
test(
  'fast-math',
  executable(
    'fast_math_test',
    'fast_math_test.cpp',
    link_with: fast_math_kernels,
    dependencies: plain_test_dep,
    override_options: unoptimised,
  ),
  suite: ['copy', 'no_tsan'],
)

test(
  'static copies are plain moves',
  find_program('check-plain-moves'),
  args: copy_compiler.cmd_array() + ['-I' + meson.project_source_root() / 'include', files('static_copy.cpp')],
  suite: ['copy', 'compiler'],
  timeout: 120,
)

armnn_oracle = copy_compiler.find_library('armnn', has_headers: 'armnn/TypesUtils.hpp', required: optional_peer)
if armnn_oracle.found()
  host_runs += {
    'name': 'quantization as Arm NN',
    'suite': 'copy',
    'files': files('armnn_quantization_test.cpp'),
    'needs': armnn_oracle,
  }
endif
