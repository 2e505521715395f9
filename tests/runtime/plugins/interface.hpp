// What the working plug-in offers to the loader's tests.
#pragma once

#include <haft/runtime/factory.hpp>

#include <vector>

namespace haft::test {

struct plugin_services {
  /// A tensor that no factory made.
  any_tensor (*make_tensor)(const library& code);
  /// A factory whose imports leave their release callbacks in `queue`, as a driver would, wrapped in the plug-in's
  /// code.
  factory (*make_deferring)(const library& code, std::vector<release_callback>& queue);
  library code;
};

}  // namespace haft::test
