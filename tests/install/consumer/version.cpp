// Usage: version EXPECTED. Holds the version header equal to what the build system says.
#include <haft/version.hpp>

#include <cstdio>
#include <string>

#if !HAFT_VERSION_AT_LEAST(0, 1, 0)
#error "HAFT_VERSION_AT_LEAST must work in the preprocessor"
#endif

namespace {

constexpr bool at_least(int major, int minor, int patch) {
  return HAFT_VERSION_AT_LEAST(HAFT_VERSION_MAJOR + major, HAFT_VERSION_MINOR + minor, HAFT_VERSION_PATCH + patch);
}
static_assert(at_least(0, 0, 0) && at_least(0, 0, -1) && at_least(0, -1, 9) && at_least(-1, 9, 9));
static_assert(!at_least(0, 0, 1) && !at_least(0, 1, -9) && !at_least(1, -9, -9));

}  // namespace

int main(int count, char** arguments) {
  const std::string numbers = std::to_string(HAFT_VERSION_MAJOR) + '.' + std::to_string(HAFT_VERSION_MINOR) + '.' +
                              std::to_string(HAFT_VERSION_PATCH);
  const char* const expected = count == 2 ? arguments[1] : "not given";
  if (numbers == expected && numbers == HAFT_VERSION_STRING) return 0;
  std::fprintf(stderr, "<haft/version.hpp> has %s and \"%s\", and the project's version is %s\n", numbers.c_str(),
               HAFT_VERSION_STRING, expected);
  return 1;
}
