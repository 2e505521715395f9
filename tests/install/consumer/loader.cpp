// Usage: loader PLUGIN
#include <haft/runtime/loader.hpp>

int main(int count, char** arguments) {
  if (count != 2) return 2;
  const haft::plugin loaded = haft::plugin_loader().load(arguments[1]).value();
  return loaded.id == "answer" && *loaded.object.as<int>().value() == 42 ? 0 : 1;
}
