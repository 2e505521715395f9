#include <haft/runtime/plugin.hpp>

#include <memory>

namespace {

haft::result<haft::plugin_contents> open(const haft::library& /*code*/) {
  return haft::plugin_contents{{}, std::make_shared<int>(42)};
}

}  // namespace

HAFT_PLUGIN("answer", 1, 0, open);
