// Drives the target that HAFT_FUZZ_TARGET names with libFuzzer. tools/fuzz builds and runs it.
#include "input.hpp"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#ifndef HAFT_FUZZ_TARGET
#define HAFT_FUZZ_TARGET fuzz_layouts
#endif

void haft::fuzz::report(const std::string& finding, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: finding: %s\n", file, line, finding.c_str());
  std::abort();
}

// NOLINTBEGIN(readability-identifier-naming)

/// libFuzzer limits only wall time. After $HAFT_FUZZ_SECONDS of CPU time, SIGUSR1 has it print its totals and stop.
/// A resource limit would go by clock ticks, which on a busy virtual machine run well ahead of that time.
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  const char* const seconds = std::getenv("HAFT_FUZZ_SECONDS");
  if (seconds == nullptr) return 0;
  sigevent stop{};
  stop.sigev_notify = SIGEV_SIGNAL;
  stop.sigev_signo = SIGUSR1;
  const itimerspec when{{}, {std::atol(seconds), 0}};
  timer_t timer{};
  FUZZ_EXPECT(timer_create(CLOCK_PROCESS_CPUTIME_ID, &stop, &timer) == 0 &&
              timer_settime(timer, 0, &when, nullptr) == 0);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  haft::fuzz::input in({data, size});
  haft::fuzz::HAFT_FUZZ_TARGET(in);
  return 0;
}

// NOLINTEND(readability-identifier-naming)
