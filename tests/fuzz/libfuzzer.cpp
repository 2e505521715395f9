// Drives the target that HAFT_FUZZ_TARGET names with libFuzzer. tools/fuzz builds and runs it.
#include "input.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>

#ifndef HAFT_FUZZ_TARGET
#define HAFT_FUZZ_TARGET fuzz_layouts
#endif

void haft::fuzz::report(const std::string& finding, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: finding: %s\n", file, line, finding.c_str());
  std::abort();
}

// NOLINTBEGIN(readability-identifier-naming)

/// libFuzzer limits only wall time. At the soft limit on CPU time, this asks it to print its totals and stop.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  haft::fuzz::input in({data, size});
  haft::fuzz::HAFT_FUZZ_TARGET(in);
  return 0;
}

// NOLINTEND(readability-identifier-naming)
