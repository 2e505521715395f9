# What is installed. It is the same on every machine: a backend's libraries are looked for when a program is built.
# The files are written from templates, as Meson's own modules need CMake, and record this machine's libraries.

install_subdir(meson.project_source_root() / 'include/haft', install_dir: get_option('includedir'))
install_data(meson.project_source_root() / 'LICENSE', install_dir: get_option('datadir') / 'licenses/haft')
install_data('haft-targets.cmake', 'kernels.cpp', install_dir: get_option('datadir') / 'cmake/haft')

# The way from the data folder to the include folder, so that the installed tree can be moved.
steps = {}
foreach folder : ['datadir', 'includedir']
  names = []
  foreach name : (get_option('prefix') / get_option(folder)).split('/')
    names += name in ['', '.'] ? [] : [name]
  endforeach
  steps += {folder: names}
endforeach
up = []
shared = 0
foreach name : steps['datadir']
  if up.length() == 0 and steps['includedir'].get(shared, '') == name
    shared += 1
  else
    up += '..'
  endif
endforeach
down = []
foreach index : range(shared, steps['includedir'].length())
  down += steps['includedir'][index]
endforeach

facts = {'VERSION': meson.project_version(), 'DATA_TO_INCLUDE': '/'.join(up + down)}
foreach folder, files : {
  'pkgconfig': ['haft.pc', 'haft-cuda.pc', 'haft-gles.pc', 'haft-loader.pc', 'haft-opencl.pc', 'haft-vulkan.pc'],
  'cmake/haft': ['haft-config.cmake', 'haft-config-version.cmake'],
}
  foreach file : files
    configure_file(
      input: file + '.in',
      output: file,
      configuration: facts,
      install_dir: get_option('datadir') / folder,
    )
  endforeach
endforeach
