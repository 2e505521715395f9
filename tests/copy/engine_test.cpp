#include "engine_checks.hpp"
#include "support/test.hpp"

namespace engine_test {
namespace {

void run(const std::vector<haft::test::engine_check>& checks) {
  for (const haft::test::engine_check& check : checks) {
    INFO(check.behaviour);
    const std::string fault = check.run();
    INFO(fault);
    CHECK(fault.empty());
  }
}

}  // namespace

TEST_CASE("moves are right at every vector level", "[moves]") { run(haft::test::move_checks()); }

TEST_CASE("gaps in the source are left alone", "[gaps]") { run(haft::test::gap_checks()); }

TEST_CASE("conversions are right at every vector level", "[conversions]") { run(haft::test::conversion_checks()); }

}  // namespace engine_test
