#include <haft/detail/host_copy/kernels/levels.hpp>

#include "engine_checks.hpp"
#include "support/test.hpp"

namespace engine_test {
namespace {

void run(const std::vector<haft::test::engine_check>& checks) {
  for (const haft::test::engine_check& check : checks) {
    INFO(check.behaviour);
    const std::string fault = check.run();
    INFO(fault);
    CHECK(fault.empty());
  }
}

}  // namespace

TEST_CASE("moves are right at every vector level", "[moves]") { run(haft::test::move_checks()); }

#if defined(HAFT_DETAIL_X86_64)
TEST_CASE("a level is chosen only if the processor has every extension that its kernels use", "[moves]") {
  using haft::detail::engine::processor;
  using enum haft::detail::engine::vector_level;
  CHECK(processor{.ssse3 = true, .avx2 = true, .f16c_and_fma = true, .avx512 = true}.level() == avx512);
  CHECK(processor{.ssse3 = true, .avx2 = true, .f16c_and_fma = true, .avx512 = false}.level() == avx2);
  CHECK(processor{.ssse3 = true, .avx2 = true, .f16c_and_fma = false, .avx512 = false}.level() == ssse3);
  CHECK(processor{.ssse3 = true, .avx2 = false, .f16c_and_fma = true, .avx512 = true}.level() == ssse3);
  CHECK(processor{.ssse3 = false, .avx2 = false, .f16c_and_fma = false, .avx512 = false}.level() == baseline);
}
#endif

TEST_CASE("gaps in the source are left alone", "[gaps]") { run(haft::test::gap_checks()); }

TEST_CASE("a copy is shared out evenly", "[shares]") { run(haft::test::share_checks()); }

TEST_CASE("conversions are right at every vector level", "[conversions]") { run(haft::test::conversion_checks()); }

}  // namespace engine_test
