// Runs Catch2, with a tag on each case that names its file: [#view/view_test].
#if __has_include(<catch2/catch.hpp>)
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#else
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/interfaces/catch_interfaces_registry_hub.hpp>
#include <catch2/interfaces/catch_interfaces_testcase.hpp>
#endif

#include <cstdio>
#include <filesystem>
#include <list>
#include <string>

namespace {

/// Catch2's own tag leaves out the folder, and several folders have files of one name.
std::string tag_of(const std::filesystem::path& file) {
  return '#' + (file.parent_path().filename() / file.stem()).generic_string();
}

}  // namespace

int main(int argc, char** argv) {
  const auto& registry = Catch::getRegistryHub().getTestCaseRegistry();
#ifdef CATCH_CONFIG_RUNNER
  for (Catch::TestCase& each : const_cast<std::vector<Catch::TestCase>&>(registry.getAllTests())) {
    each.tags.push_back(tag_of(each.lineInfo.file));
    Catch::setTags(each, each.tags);
  }
#else
  std::list<std::string> tags;
  for (Catch::TestCaseInfo* const each : registry.getAllInfos()) {
    each->tags.emplace_back(tags.emplace_back(tag_of(each->lineInfo.file)));
  }
#endif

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
