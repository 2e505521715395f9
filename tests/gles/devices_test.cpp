// Copies between a GLES buffer and each other device.
#include "fixture.hpp"
#include "support/values.hpp"

#ifdef __linux__
#include <haft/dma_buf/dma_buf.hpp>
#endif
#ifdef HAFT_TEST_OPENCL
#include <haft/opencl/opencl.hpp>
#endif

using namespace haft;
using test::succeeds;
using test::values_of;

namespace {

using bytes = std::vector<std::uint8_t>;
using floats = std::vector<float>;

/// Each way: a plain move, a move that reorders, and conversions that widen and narrow.
template <class Device>
void check_copies(const test::gles_fixture& gl, const typename Device::context& context) {
  const auto their_bytes = allocate<std::uint8_t, Device>(context, dense_nd<2>{2, 3}).value();
  const auto their_floats = allocate<float, Device>(context, dense_nd<2>{3, 2}).value();
  const auto our_bytes = gl.make<std::uint8_t>(dense_nd<2>{2, 3});
  const auto our_floats = gl.make<float>(dense_nd<2>{3, 2});
  const std::array scale{1.F, 10.F, 100.F};

  const auto check = [&](const auto& from_bytes, const auto& from_floats, const auto& to_bytes, const auto& to_floats) {
    test::write_ramp(from_bytes, 1);
    test::write_ramp(from_floats, 200);
    CHECK(succeeds(copy(from_floats, to_floats)));
    CHECK(values_of(to_floats) == floats{200, 201, 202, 203, 204, 205});
    CHECK(succeeds(copy(flip<1>(from_bytes), to_bytes)));
    CHECK(values_of(to_bytes) == bytes{3, 2, 1, 6, 5, 4});
    CHECK(succeeds(copy(permute<1, 0>(from_bytes), to_floats, affine{.axis = 0, .scale = scale})));
    CHECK(values_of(to_floats) == floats{1, 4, 20, 50, 300, 600});
    CHECK(succeeds(copy(permute<1, 0>(from_floats), to_bytes, quantize{.scale = 2.F, .zero_point = 153})));
    CHECK(values_of(to_bytes) == bytes{253, 254, 255, 254, 255, 255});
  };
  check(their_bytes, their_floats, our_bytes, our_floats);
  check(our_bytes, our_floats, their_bytes, their_floats);
}

}  // namespace

TEST_CASE("copies go to and from the host") { check_copies<host>(test::gles_fixture(), {}); }

TEST_CASE("copies go between two GLES buffers") {
  test::gles_fixture gl;
  check_copies<gles::buffer>(gl, gl.context);
}

#ifdef __linux__
TEST_CASE("copies go to and from a dma-buf") { check_copies<dma_buf::memory>(test::gles_fixture(), dma_buf::heap::memfd()); }
#endif

#ifdef HAFT_TEST_OPENCL
TEST_CASE("copies go to and from an OpenCL buffer") {
  // HAFT_TEST_DEVICE may name a renderer that has no OpenCL.
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  const auto named = opencl::context::open(name != nullptr ? name : "");
  check_copies<opencl::buffer>(test::gles_fixture(), named ? *named : opencl::context::open().value());
}
#endif
