copy_bench_sources = ['copy_bench.cpp', 'small_bench.cpp', 'workloads.cpp']
copy_bench_deps = [haft_dep, benchmark_dep, threads_dep]

bench_compiler = meson.get_compiler('cpp')
copy_peers = {
  'onednn': dependency('dnnl', version: '>=3', method: 'pkg-config', include_type: 'system', required: false),
  'eigen': dependency('eigen3', method: 'pkg-config', include_type: 'system', required: false),
  'armnn': bench_compiler.find_library('armnn', has_headers: ['armnnUtils/Transpose.hpp'], required: false),
  'opencv': dependency('opencv5', method: 'pkg-config', include_type: 'system', required: false),
}
foreach name, peer : copy_peers
  if peer.found()
    copy_bench_sources += 'peer_' + name + '.cpp'
    copy_bench_deps += peer
  endif
endforeach

indexing_bench = static_library(
  'indexing_bench',
  'indexing_bench.cpp',
  dependencies: [haft_dep, benchmark_dep],
  cpp_args: ['-DNDEBUG', '-falign-loops=64'],
)

copy_bench = executable(
  'copy_bench',
  copy_bench_sources,
  include_directories: include_directories('../../tests'),
  dependencies: copy_bench_deps,
  link_whole: indexing_bench,
  cpp_args: '-DNDEBUG',
)
benchmark('copy', copy_bench, env: {'OMP_NUM_THREADS': '1'}, suite: 'copy', timeout: 1200)
