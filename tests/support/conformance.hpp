// The conformance suite under Catch2.
#pragma once

#include "support/test.hpp"

#include <haft/testing/conformance.hpp>

namespace haft::test {

/// Runs every check inside the present test case, and prints what was skipped. The kit may use Catch2's assertions.
template <class Kit, class... Arguments>
conformance::report check_conformance(const Arguments&... arguments) {
  conformance::report all;
  for (const std::string_view name : conformance::check_names) {
    INFO(name);
    const conformance::report found = conformance::run_check<Kit>(name, arguments...);
    INFO(found.text());
    CHECK(found.ok());
    all.findings.insert(all.findings.end(), found.findings.begin(), found.findings.end());
  }
  if (all.ok() && all.count(conformance::status::skipped) != 0) WARN(all.text());
  return all;
}

}  // namespace haft::test
