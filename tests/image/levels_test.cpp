#include "support/test.hpp"
#include "trial.hpp"

namespace haft::test::imaging {

TEST_CASE("resample is within 0.1 of 255 of exact arithmetic at every vector level") {
  CHECK(check_host_levels() == std::string());
}

}  // namespace haft::test::imaging
