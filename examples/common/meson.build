ffmpeg_deps = []
foreach name : ['libavformat', 'libavcodec', 'libavutil', 'libswscale']
  ffmpeg_deps += dependency(name, include_type: 'system', required: wanted, disabler: true)
endforeach

media_dep = declare_dependency(
  link_with: static_library('media', 'media.cpp', dependencies: [example_dep, ffmpeg_deps], override_options: example_options),
  dependencies: ffmpeg_deps,
)
