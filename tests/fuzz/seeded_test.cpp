// Runs the fuzz targets on a fixed series of random inputs, with no fuzzer.
#include "input.hpp"
#include "support/test.hpp"

#include <cstdlib>
#include <functional>
#include <random>
#include <vector>

void haft::fuzz::report(const std::string& finding, const char* file, int line) {
  FAIL(file << ':' << line << ": " << finding);
  std::abort();
}

namespace haft::fuzz::seeded {
namespace {

/// A target whose inputs were all refused early, or none ever, would prove little.
void run(const std::function<void(input&)>& target, unsigned inputs) {
  std::size_t accepted = 0;
  std::size_t refused = 0;
  std::vector<std::uint8_t> bytes(512);
  for (unsigned seed = 0; seed < inputs; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random());
    input in(bytes);
    target(in);
    accepted += in.accepted();
    refused += in.refused();
  }
  CHECK(accepted > inputs);
  CHECK(refused > inputs / 4);
}

}  // namespace

TEST_CASE("random layouts, views and copies agree with their oracle") { run(fuzz_layouts, 3000); }

TEST_CASE("random plan requests agree with their oracle") { run(fuzz_plans, 150); }

TEST_CASE("random plan requests with parts agree with their oracle") { run(fuzz_parts, 60); }

TEST_CASE("random .npy headers agree with their oracle") { run(fuzz_npy, 1000); }

#ifdef __linux__
TEST_CASE("random frames agree with their oracle") { run(fuzz_frames, 2000); }
#endif

#if __has_include(<dlpack/dlpack.h>)
TEST_CASE("random DLPack structs agree with their oracle") { run(fuzz_dlpack, 2000); }
#endif

}  // namespace haft::fuzz::seeded
