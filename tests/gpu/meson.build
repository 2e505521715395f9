headers_only = []
foreach api : [opencl_dep, egl_dep, glesv2_dep]
  headers_only += api.partial_dependency(compile_args: true, includes: true)
endforeach

loading_test = executable(
  'loading_test',
  'loading_test.cpp',
  dependencies: [haft_separate_dep, dl_dep, threads_dep, headers_only],
  override_options: unoptimised,
)
foreach machine : ['bare', 'old', 'desktop', 'mali', 'pixel']
  test('loading-' + machine, loading_test, args: machine, suite: ['opencl', 'gles', 'no_tsan'], timeout: 120)
endforeach
