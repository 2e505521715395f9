// An entry point as another release of haft would define it.
#include <cstdint>

struct entry {
  std::uint64_t abi;
  std::uint32_t major;
  std::uint32_t minor;
  const char* id;
  const char* release;
};

extern "C" [[gnu::visibility("default")]] const void* haft_plugin_entry() {
  static constexpr entry other{0, 2, 0, "other", "0.0.1"};
  return &other;
}
