#include "support/test.hpp"
#include "trial.hpp"

namespace haft::test::imaging {

TEST_CASE("resample is within 0.1 of 255 of exact arithmetic at every vector level") {
  const std::string fault = check_host_levels();
  CAPTURE(fault);
  CHECK(fault.empty());
}

}  // namespace haft::test::imaging
