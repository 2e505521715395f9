// A device of the embedded profile that has no compiler, so haft can run no kernel. The test layer plays it.
#include "support/opencl.hpp"
#include "support/values.hpp"

#include <vector>

namespace embedded_test {
namespace {

using namespace haft;
using test::fails;
using test::succeeds;
using test::values_of;
using floats = std::vector<float>;

struct fixture : test::opencl_fixture {
  tensor<float, dense_nd<2>> here = allocate<float>(dense_nd<2>{20, 2}).value();
  tensor<float, dense_nd<2>, owned, opencl::buffer> tall = clone<opencl::buffer>(gpu, here).value();
  tensor<float, dense_nd<2>, owned, opencl::buffer> wide = clone<opencl::buffer>(gpu, permute<1, 0>(here)).value();

  fixture() {
    REQUIRE(layer != nullptr);
    test::write_ramp(here);
    copy(here, tall).value();
    fill(wide, 0).value();
  }
};

floats corner_of(const auto& matrix) { return values_of(slice(matrix, {0, 0}, {2, 2}).value()); }

}  // namespace

TEST_CASE_METHOD(fixture, "without a compiler the host does the work of kernels", "[layer]") {
  CHECK(succeeds(copy(permute<1, 0>(tall), wide)));
  CHECK(corner_of(wide) == floats{0, 2, 1, 3});
  CHECK(succeeds(copy(flip<0>(wide), wide)));
  CHECK(corner_of(wide) == floats{1, 3, 0, 2});
  CHECK(succeeds(copy(here, permute<1, 0>(wide), affine{.scale = 2.F})));
  CHECK(corner_of(wide) == floats{0, 4, 2, 6});
  CHECK(succeeds(fill(index<1>(tall, 1).value(), 9)));
  CHECK(corner_of(tall) == floats{0, 9, 2, 9});
  CHECK(succeeds(copy(permute<1, 0>(wide), here)));
  CHECK(corner_of(here) == floats{0, 2, 4, 6});
  CHECK(layer->calls("clBuildProgram") == 0);
}

TEST_CASE_METHOD(fixture, "without a compiler an asynchronous call that needs a kernel says so", "[layer]") {
  const auto is_refused = [](const auto& queued) { return fails(queued, errc::unsupported, {"compiler", "blocking"}); };
  CHECK(is_refused(opencl::copy_async(permute<1, 0>(tall), wide)));
  CHECK(is_refused(opencl::copy_async(here, tall, affine{.scale = 2.F})));
  CHECK(is_refused(opencl::copy_async(permute<1, 0>(wide), here)));
  CHECK(is_refused(opencl::fill_async(index<1>(tall, 1).value(), 9)));
  CHECK(corner_of(tall) == floats{0, 1, 2, 3});

  CHECK(succeeds(opencl::fill_async(tall, 7)));
  CHECK(succeeds(opencl::copy_async(tall, here).value().wait()));
  CHECK(corner_of(here) == floats{7, 7, 7, 7});
  const auto mapped = map(tall, access::write).value();
  CHECK(fails(opencl::copy_async(here, tall), errc::busy));
}

TEST_CASE_METHOD(fixture, "floats that round to zero are not trusted with conversions", "[layer]") {
  CHECK(detail::cl::limits_of(gpu.device()).value().floats == detail::gpu::float_quality::rough);
}

}  // namespace embedded_test
