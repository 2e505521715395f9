// OpenCL's import of shareable memory, under the layer, which refuses a command on memory that was not acquired.
#include "simulated_api.hpp"
#include "support/opencl.hpp"

#include <haft/memory/group.hpp>

namespace haft::test::simulated::sharing_opencl_test {
namespace {

struct both_apis : fixture, opencl_fixture {
  const context maker = context::open();
};

TEST_CASE_METHOD(both_apis, "OpenCL's kernels, transfers and mappings take shareable memory over, and give it back") {
  const auto theirs = shareable_row(maker);
  const auto mine = import_memory<opencl::buffer>(gpu, theirs).value();
  REQUIRE(succeeds(fill(theirs, 1)));
  CHECK(is_all(mine, 1));

  map(mine, access::read_write).value()(0) = 2;
  CHECK(map(theirs, access::read).value()(0) == 2);
  REQUIRE(succeeds(copy(flip<0>(mine), mine, affine{.scale = 10.F})));
  CHECK(map(theirs, access::read).value()(15) == 20);
  CHECK(is_all(slice(theirs, {0}, {15}).value(), 10));
  REQUIRE(succeeds(gpu.finish()));
}

TEST_CASE_METHOD(both_apis, "an OpenCL arena is exported if another API has made its memory") {
  memory_group<opencl::buffer> group(gpu, {.allocator = core::shareable(maker)});
  const std::array pooled{group.add<int>(row{16}, lifetime{0, 1}).value(),
                          group.add<int>(row{16}, lifetime{0, 1}).value()};
  REQUIRE(succeeds(group.acquire()));
  REQUIRE(succeeds(fill(pooled[0], 1)));
  REQUIRE(succeeds(fill(pooled[1], 2)));
  CHECK(is_all(import_memory<buffer>(maker, pooled[0]).value(), 1));
  CHECK(is_all(import_memory<buffer>(maker, pooled[1]).value(), 2));
}

TEST_CASE_METHOD(both_apis, "OpenCL refuses shareable memory of another GPU") {
  const auto theirs = shareable_row(context::open({.gpu = 2}));
  CHECK(fails(import_memory<opencl::buffer>(gpu, theirs), errc::unsupported, {"another GPU"}));
  CHECK(gpu.import_sources() == (memory_source::native | memory_source::shareable));
}

}  // namespace
}  // namespace haft::test::simulated::sharing_opencl_test
