# Each peer is optional. tools/bench-image builds it with all of them.
image_compiler = meson.get_compiler('cpp')
image_peers = {
  'libyuv': image_compiler.find_library('yuv', has_headers: 'libyuv.h', required: false),
  'opencv': dependency('opencv5', method: 'pkg-config', include_type: 'system', required: false),
  'swscale': dependency('libswscale', include_type: 'system', required: false),
}
image_sources = ['resample_bench.cpp', 'peer_pillow.cpp']
image_deps = [haft_separate_dep, benchmark_dep]
foreach name, peer : image_peers
  if peer.found()
    image_sources += 'peer_' + name + '.cpp'
    image_deps += peer
  endif
endforeach

resample_bench = executable(
  'resample_bench',
  image_sources,
  dependencies: image_deps,
  cpp_args: ['-DNDEBUG'] + (image_peers['opencv'].found() ? ['-DHAFT_BENCH_OPENCV_5'] : []),
  override_options: ['unity=on'],
)
benchmark('resample', resample_bench, suite: 'image', timeout: 1200)
