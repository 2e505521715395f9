#if __has_include(<catch2/catch.hpp>)
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#else
#include <catch2/catch_session.hpp>
#endif

#include <cstdio>

int main(int argc, char** argv) {
  Catch::Session session;
  const int status = session.run(argc, argv);
#ifdef CATCH_CONFIG_RUNNER
  // Catch2 2 passes when its filter matches nothing, and Catch2 3 fails.
  const Catch::Config& config = session.config();
  if (status == 0 && config.hasTestFilters() &&
      Catch::filterTests(Catch::getAllTestCasesSorted(config), config.testSpec(), config).empty()) {
    std::fputs("The filter matches no test case.\n", stderr);
    return 2;
  }
#endif
  return status;
}
