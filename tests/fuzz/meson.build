# The targets run here on seeded inputs. tools/fuzz runs them under libFuzzer.
fuzz_targets = files('layouts.cpp', 'npy.cpp', 'parts.cpp', 'plans.cpp')
if host_machine.system() == 'linux'
  fuzz_targets += files('frames.cpp')
endif
if has_dlpack
  fuzz_targets += files('dlpack.cpp')
endif

if host_machine.system() == 'windows'
  subdir_done()  # the targets reserve huge blocks with mmap
endif

host_runs += {
  'name': 'fuzz',
  'suite': 'fuzz',
  'files': files('findings_test.cpp', 'seeded_test.cpp'),
  'helpers': fuzz_targets,
}
