// An entry point as another release of haft would define it.
#include <cstdint>

struct entry {
  std::uint64_t abi;
  std::uint32_t major;
  std::uint32_t minor;
  const char* id;
};

extern "C" [[gnu::visibility("default")]] const void* haft_plugin_entry() {
  static constexpr entry other{0, 2, 0, "other"};
  return &other;
}
