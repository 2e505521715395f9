// What the working plug-in offers to the loader's tests.
#pragma once

#include <haft/runtime/factory.hpp>

#include <utility>
#include <vector>

namespace haft::test {

struct plugin_services {
  /// A tensor that no factory made.
  any_tensor (*make_tensor)(const library& code);
  /// A factory whose imports leave their release callbacks in `queue`, as a driver would, wrapped in the plug-in's
  /// code.
  factory (*make_deferring)(const library& code, std::vector<release_callback>& queue);
  library code;
  /// Such a tensor, and a view of it from before its `keep`.
  std::pair<any_tensor, any_tensor> (*make_with_view)(const library& code);
};

}  // namespace haft::test
