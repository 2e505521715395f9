// Finds and loads plug-ins. For ELF systems, such as Linux and Android; link with the `dl` library.
#pragma once

#include <haft/detail/erased/library_file.hpp>
#include <haft/runtime/plugin.hpp>

#include <algorithm>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace haft {

/// A loaded plug-in. Its factories and its object keep it loaded, and this struct by itself does not.
struct plugin : plugin_contents {
  std::string id{};
  plugin_version version{};
  std::filesystem::path path{};
};

struct skipped_file {
  std::filesystem::path path{};  ///< Of a file, or of a folder that could not be read.
  haft::error reason;
};

struct plugin_search {
  std::vector<plugin> plugins{};
  std::vector<skipped_file> skipped{};
};

namespace detail {

/// "name.so", or that with a version after it: "name.so.1.2".
inline bool is_library_name(std::string_view name) noexcept {
  const std::size_t suffix = name.rfind(".so");
  if (suffix == name.npos) return false;
  const std::string_view version = name.substr(suffix + 3);
  return version.empty() ||
         (version.front() == '.' && version.back() != '.' && version.find_first_not_of(".0123456789") == version.npos);
}

/// In the order of their names.
inline result<std::vector<std::filesystem::path>> libraries_in(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> found;
  std::error_code failure;
  for (std::filesystem::directory_iterator at(folder, failure), end; !failure && at != end; at.increment(failure)) {
    if (is_library_name(at->path().filename().native())) found.push_back(at->path());
  }
  if (failure) return error(errc::invalid_argument, "the folder cannot be read: " + failure.message(), failure.value());
  std::sort(found.begin(), found.end());
  return found;
}

}  // namespace detail

/// It keeps no plug-in loaded: what a plug-in gave does. Loading a library runs its code, so give it only files that
/// you trust.
class plugin_loader {
 public:
  /// The version of the application's own interface.
  explicit plugin_loader(plugin_version accepted = {}) : accepted_(accepted) {}

  // There is no move, so that a loader is never left without its list.
  plugin_loader(const plugin_loader&) = default;
  plugin_loader& operator=(const plugin_loader&) = default;
  ~plugin_loader() = default;

  /// Fails if the file is no whole library, lacks a symbol or the entry point, has another version or ABI, or if the
  /// plug-in itself reports an error. It is then unloaded again.
  result<plugin> load(const std::filesystem::path& file) const {
    auto loaded = load_unless_among(file, {});
    if (loaded) return loaded;
    const error& cause = loaded.error();
    return error(cause.code(), detail::join(file.native(), ": ", cause.message()), cause.driver_code());
  }

  /// Loads each `*.so` and `*.so.1.2` of the folders, in their order and within one by name. The first of an id wins.
  /// Whatever it passes over is reported: a second of an id, another name of the same file, and all that `load`
  /// refuses.
  plugin_search search(const std::vector<std::filesystem::path>& folders) const {
    plugin_search found;
    for (const std::filesystem::path& folder : folders) {
      const auto files = detail::libraries_in(folder);
      if (!files) {
        found.skipped.push_back({folder, files.error()});
        continue;
      }
      for (const std::filesystem::path& file : *files) {
        if (auto loaded = load_unless_among(file, found.plugins)) {
          found.plugins.push_back(std::move(*loaded));
        } else {
          found.skipped.push_back({file, loaded.error()});
        }
      }
    }
    return found;
  }

  /// A library is retired, and not unloaded, if another thread may still be in its code when nothing holds it: it had
  /// tensors on a device with events, or a release callback ran on another thread or after its last handle. This
  /// unloads those, and says how many. Call it once such threads are idle; otherwise they stay until the process ends.
  std::size_t unload_retired() const { return retired_->close_all(); }

 private:
  result<void> check_entry(const detail::plugin_entry* entry) const {
    if (entry == nullptr)
      return detail::fail(errc::unsupported, "it has no haft_plugin_entry; define it with HAFT_PLUGIN");
    const std::string_view release = entry->release != nullptr ? entry->release : "of no version";
    if (release != HAFT_VERSION_STRING) {
      return detail::fail(errc::unsupported, "it was built with haft ", release,
                          ", and this program with haft " HAFT_VERSION_STRING);
    }
    if (entry->abi != detail::plugin_abi()) {
      return detail::fail(errc::unsupported, "it was built with another standard library, or another mode of it");
    }
    if (entry->major != accepted_.major || entry->minor > accepted_.minor) {
      return detail::fail(errc::unsupported, "it has version ", entry->major, ".", entry->minor,
                          ", and this program takes ", accepted_.major, ".0 to ", accepted_.major, ".",
                          accepted_.minor);
    }
    if (entry->id == nullptr || *entry->id == '\0' || entry->open == nullptr) {
      return detail::fail(errc::invalid_argument, "its entry has no id or no function");
    }
    return {};
  }

  result<plugin> load_unless_among(const std::filesystem::path& file, std::span<const plugin> earlier) const {
    for (const plugin& other : earlier) {
      std::error_code ignored;
      if (!std::filesystem::equivalent(file, other.path, ignored)) continue;
      return detail::fail(errc::invalid_state, "it is the same file as ", other.path.native());
    }
    // dlopen looks for a bare name along the system's path, and takes a relative one that it knows for the file that it
    // was in an earlier working directory.
    std::error_code failure;
    const std::filesystem::path whole = std::filesystem::absolute(file, failure);
    if (failure) return error(errc::invalid_argument, failure.message(), failure.value());
    const auto opened = detail::open_library::open(whole, retired_);
    HAFT_TRY(opened);
    const auto enter = reinterpret_cast<const void* (*)()>((*opened)->find("haft_plugin_entry"));
    const auto* const entry = static_cast<const detail::plugin_entry*>(enter != nullptr ? enter() : nullptr);
    HAFT_TRY(check_entry(entry));
    for (const plugin& other : earlier) {
      if (other.id != entry->id) continue;
      return detail::fail(errc::invalid_state, "the id \"", other.id, "\" was loaded already, from ",
                          other.path.native());
    }

    const library code = detail::libraries::make(*opened);
    std::optional<result<plugin_contents>> contents;
    entry->open(&code, &contents);
    HAFT_TRY(*contents);
    plugin made{std::move(**contents), entry->id, {entry->major, entry->minor}, file};
    for (factory& one : made.factories) one.keep(code);
    made.object.object_ = code.kept_by(std::move(made.object.object_));
    return made;
  }

  plugin_version accepted_;
  std::shared_ptr<detail::retired_libraries> retired_ = std::make_shared<detail::retired_libraries>();
};

}  // namespace haft
