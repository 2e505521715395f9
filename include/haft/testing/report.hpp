// What a run of the conformance suite found.
#pragma once

#include <haft/core/error.hpp>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace haft::conformance {

enum class status { passed, failed, skipped };

/// A check on one storage gives one finding if it passed or was skipped, and else one for each step that failed.
struct finding {
  conformance::status status = status::passed;
  std::string check;
  std::string storage;     ///< "owned", "imported", "pooled", "sub_view" or "passthrough"; empty if it is about all.
  std::string message;     ///< What was expected and what came, or why the check was skipped.
  std::string file;        ///< Of the step that failed; empty if no one step did.
  std::uint32_t line = 0;  ///< In that file.
};

struct report {
  std::vector<finding> findings;

  std::size_t count(status wanted) const {
    std::size_t found = 0;
    for (const finding& each : findings) found += each.status == wanted ? 1 : 0;
    return found;
  }

  /// Whether nothing failed. A skip is no failure.
  bool ok() const { return count(status::failed) == 0; }

  /// For people: each failure, each reason for skipping, and the totals.
  std::string text() const {
    std::string all;
    std::vector<std::string_view> skips;
    for (const finding& each : findings) {
      if (each.status == status::skipped) skips.emplace_back(each.message);
      if (each.status != status::failed) continue;
      if (!each.file.empty()) all += detail::join(each.file, ":", each.line, ": ");
      all += "FAILED: " + each.check + (each.storage.empty() ? "" : " [" + each.storage + "]");
      all += "\n  " + each.message + "\n";
    }
    for (auto reason = skips.begin(); reason != skips.end(); ++reason) {
      if (std::find(skips.begin(), reason, *reason) != reason) continue;
      all += detail::join("skipped ", std::count(reason, skips.end(), *reason), ": ", *reason, "\n");
    }
    return all + detail::join(count(status::passed), " passed, ", count(status::failed), " failed, ", skips.size(),
                              " skipped\n");
  }
};

}  // namespace haft::conformance
