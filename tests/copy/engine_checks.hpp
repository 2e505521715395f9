// The checks of the copy engine at every vector level. They need no test framework, so the same ones run under Catch2
// and, cross-compiled, on their own.
#pragma once

#include <string>
#include <vector>

namespace haft::test {

struct engine_check {
  const char* behaviour;
  std::string (*run)();  ///< Returns what went wrong, or nothing.
};

std::vector<engine_check> move_checks();
std::vector<engine_check> gap_checks();
std::vector<engine_check> share_checks();
std::vector<engine_check> conversion_checks();

}  // namespace haft::test
