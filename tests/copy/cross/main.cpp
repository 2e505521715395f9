// Runs the host's kernels where there is no Catch2 for the target. The argument is "moves", "gaps", "conversions" or
// "images".
#include <cstdio>
#include <string_view>

#include "../../image/trial.hpp"
#include "../engine_checks.hpp"

int main(int argc, char** argv) {
  const std::string_view part = argc > 1 ? argv[1] : "";
  if (part == "images") {
    const std::string fault = haft::test::imaging::check_host_levels();
    std::puts(fault.empty() ? "ok" : fault.c_str());
    return fault.empty() ? 0 : 1;
  }
  const auto checks = part == "moves"  ? haft::test::move_checks
                      : part == "gaps" ? haft::test::gap_checks
                                       : haft::test::conversion_checks;
  int failed = 0;
  for (const haft::test::engine_check& check : checks()) {
    const std::string fault = check.run();
    std::printf("%s: %s %s\n", check.behaviour, fault.empty() ? "ok" : "FAILED", fault.c_str());
    failed += fault.empty() ? 0 : 1;
  }
  return failed == 0 ? 0 : 1;
}
