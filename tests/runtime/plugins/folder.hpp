// A temporary folder with a copy of the working plug-in, which nothing else has loaded.
#pragma once

#include "runtime/plugins/interface.hpp"
#include "support/test.hpp"

#include <haft/runtime/loader.hpp>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace haft::test {

class plugin_folder {
 public:
  const std::filesystem::path folder = make_folder();
  const std::filesystem::path working = put("working", "a.so");
  const plugin_loader loader{{2, 1}};

  plugin_folder() = default;
  plugin_folder(const plugin_folder&) = delete;
  plugin_folder& operator=(const plugin_folder&) = delete;
  ~plugin_folder() {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  static std::filesystem::path built_file(const std::string& built) {
    const char* const from = std::getenv("HAFT_TEST_PLUGINS");
    REQUIRE(from != nullptr);
    return std::filesystem::path(from) / ("lib" + built + ".so");
  }

  std::filesystem::path put(const std::string& built, const std::filesystem::path& name) const {
    std::filesystem::create_directories((folder / name).parent_path());
    std::filesystem::copy_file(built_file(built), folder / name);
    return folder / name;
  }

  bool is_loaded() const {
    void* const handle = dlopen(working.c_str(), RTLD_NOW | RTLD_NOLOAD);
    if (handle != nullptr) dlclose(handle);
    return handle != nullptr;
  }

 private:
  static std::filesystem::path make_folder() {
    std::string name = std::filesystem::temp_directory_path() / "haft-plugins-XXXXXX";
    REQUIRE(mkdtemp(name.data()) != nullptr);
    return name;
  }
};

}  // namespace haft::test
