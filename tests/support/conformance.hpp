// The conformance suite under Catch2.
#pragma once

#include "support/erased_kit.hpp"
#include "support/test.hpp"

#include <haft/testing/conformance.hpp>

namespace haft::test {

/// As `conformance::run_check`. Most devices share the one copy of the suite that erased_kit.cpp compiles.
template <class Kit, class... Arguments>
conformance::report run_check(std::string_view name, const Arguments&... arguments) {
  if constexpr (erasable<typename Kit::device>) {
    return run_erased_check(name, Kit::device::capabilities.borrows,
                            [&] { return std::unique_ptr<any_kit>(new kit_of<Kit>(arguments...)); });
  } else {
    return conformance::run_check<Kit>(name, arguments...);
  }
}

/// Runs every check inside the present test case. None may fail. The kit may use Catch2's assertions.
template <class Kit, class... Arguments>
conformance::report run_conformance(const Arguments&... arguments) {
  conformance::report all;
  for (const std::string_view name : conformance::check_names) {
    INFO(name);
    const conformance::report found = test::run_check<Kit>(name, arguments...);
    INFO(found.text());
    CHECK(found.ok());
    all.findings.insert(all.findings.end(), found.findings.begin(), found.findings.end());
  }
  return all;
}

/// Whether a check was skipped for something that the device or its kit declares, and not for a missing driver.
inline bool is_ruled_out(const conformance::finding& skipped) {
  return skipped.message == "the device does not borrow" || skipped.message == "the device does not allocate" ||
         skipped.message == "the device is bound to one thread" || skipped.message == "an import adopts its memory";
}

/// As `run_conformance`, and each check must have run unless it `is_ruled_out`.
template <class Kit, class... Arguments>
conformance::report check_conformance(const Arguments&... arguments) {
  conformance::report found = run_conformance<Kit>(arguments...);
  CHECK(found.count(conformance::status::passed) != 0);
  for (const conformance::finding& each : found.findings) {
    if (each.status != conformance::status::skipped) continue;
    INFO(each.check << ", on " << each.storage << ", was skipped: " << each.message);
    CHECK(is_ruled_out(each));
  }
  return found;
}

}  // namespace haft::test
