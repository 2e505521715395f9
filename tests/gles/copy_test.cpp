// Copies and fills: which way each takes, that it is right within any limits, and that it reaches every other device.
#include "fixture.hpp"
#include "support/values.hpp"

#ifdef __linux__
#include <haft/dma_buf/dma_buf.hpp>
#endif
#ifdef HAFT_TEST_OPENCL
#include <haft/opencl/opencl.hpp>
#endif

#include <algorithm>
#include <random>

namespace copy_test {

using namespace haft;
using test::succeeds;
using test::values_of;

namespace {

/// Where a view's elements are in its buffer.
struct place {
  strided_nd<3> layout;
  std::int64_t origin;

  std::size_t operator[](const std::array<std::int64_t, 3>& at) const {
    std::int64_t offset = origin;
    for (std::size_t axis = 0; axis < 3; ++axis) offset += at[axis] * layout.strides()[axis];
    return static_cast<std::size_t>(offset);
  }
};

constexpr std::size_t room = 1200;

/// Axes in any order and direction, with gaps or without.
place random_place(std::mt19937& random, const std::array<std::int64_t, 3>& extents) {
  const auto below = [&](unsigned limit) { return static_cast<std::int64_t>(random() % limit); };
  const std::int64_t unit = below(2) == 0 ? 1 : 4;  // so that narrow elements often come in whole words
  std::array<std::size_t, 3> order{2, 1, 0};
  if (unit == 1) std::shuffle(order.begin(), order.end(), random);
  std::array<std::int64_t, 3> strides{};
  std::int64_t origin = unit * below(20);
  std::int64_t step = 1;
  for (const std::size_t axis : order) {
    const bool descends = below(4) == 0;
    strides[axis] = descends ? -step : step;
    if (descends) origin += step * (extents[axis] - 1);
    step = (step * extents[axis]) + (unit * below(2));
  }
  return {{extents, strides}, origin};
}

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

TEMPLATE_TEST_CASE("copies and fills of any layout match an index loop, however small a block is", "", std::uint8_t,
                   std::uint16_t, std::uint32_t, std::uint64_t) {
  const GLint64 block = GENERATE(0, 320);
  test::gles_fixture gl(block, block == 0 ? 0 : 256);
  std::mt19937 random(11);
  std::array<std::vector<TestType>, 2> models{std::vector<TestType>(room), std::vector<TestType>(room)};
  for (auto& model : models) {
    for (TestType& value : model) value = static_cast<TestType>(random() * 0x100000001ULL / 3);
  }
  const std::array names{gl.buffer_of(models[0]), gl.buffer_of(models[1])};
  const auto view = [&](std::size_t which, const place& where) {
    return borrow<TestType, gles::buffer>(gl.context, names[which], where.layout, where.origin).value();
  };

  for (int round = 0; round < 120; ++round) {
    INFO("round " << round);
    const auto extent = [&](unsigned most) { return static_cast<std::int64_t>(1 + (random() % most)); };
    const std::array extents{extent(5), extent(5), extent(2) == 1 ? extent(9) : 4 * extent(6)};
    const place from = random_place(random, extents);
    const place to = random_place(random, extents);
    const std::size_t source = random() % 2;  // in the same buffer, they mostly overlap
    const std::vector<TestType> old = models[source];
    if (round % 3 == 0) {
      REQUIRE(succeeds(fill(view(0, to), old[0])));
      test::for_each_index(extents, [&](const auto& at) { models[0][to[at]] = old[0]; });
    } else {
      REQUIRE(succeeds(copy(view(source, from), view(0, to))));
      test::for_each_index(extents, [&](const auto& at) { models[0][to[at]] = old[from[at]]; });
    }
    REQUIRE(test::contents_of<TestType>(names[0], room) == models[0]);
    if (round % 6 == 0) {  // or fills would leave little to tell apart
      models[0] = models[1];
      std::shuffle(models[0].begin(), models[0].end(), random);
      copy(borrow(models[0], dense<1, 1, room>{}).value(), view(0, {{{1, 1, room}, {0, 0, 1}}, 0})).value();
    }
  }
  CHECK(gl.watch.take().dispatches > 0);
}

TEST_CASE("a move between buffers is one command or one dispatch, whatever its layout") {
  test::gles_fixture gl;
  using way = std::array<std::size_t, 3>;  // commands, dispatches, maps
  const auto way_of = [&](const auto& source) {
    gl.watch.take();
    const auto copied = clone(source).value();
    const auto counts = gl.watch.take();
    CHECK(values_of(copied) == values_of(source));
    return way{counts.copy_commands, counts.dispatches, counts.maps};
  };
  const auto words = gl.make<float>(dense<40, 30>{});
  const auto narrow = gl.make<std::uint8_t>(dense<20, 5000>{});
  test::write_ramp(words);
  test::write_ramp(narrow);
  CHECK(way_of(words) == way{1, 0, 0});
  CHECK(way_of(permute<1, 0>(words)) == way{0, 1, 0});
  CHECK(way_of(broadcast<2>(slice(words, {3, 0}, {1, 30}).value(), {5, 30}).value()) == way{0, 1, 0});
  CHECK(way_of(slice(narrow, {3, 1}, {1, 7}).value()) == way{1, 0, 0});
  CHECK(way_of(slice(narrow, {0, 4}, {20, 8}).value()) == way{0, 1, 0});
  CHECK(way_of(slice(narrow, {0, 1}, {3, 7}).value()) == way{0, 1, 0});
  CHECK(way_of(slice(narrow, {0, 1}, {20, 4999}).value()) == way{0, 1, 0});
  CHECK(way_of(slice(narrow, {0, 0}, {1, 50}, {1, 3}).value()) == way{0, 1, 0});
}

TEST_CASE("a conversion between buffers is one dispatch, and the host sees no byte of it") {
  test::gles_fixture gl;
  const auto pixels = gl.make<std::uint8_t>(dense<1, 2, 3>{});
  const auto planes = gl.make<f16>(dense<3, 1, 2>{});
  const auto narrow = gl.make<std::int8_t>(dense<3, 1, 2>{});
  test::write_ramp(pixels, 1);
  gl.watch.take();
  CHECK(succeeds(copy(permute<2, 0, 1>(pixels), planes, affine{.axis = 0, .scale = {1.F, 10.F, 100.F}})));
  CHECK(succeeds(copy(planes, narrow, quantize{.scale = 4.F, .zero_point = -1})));
  const auto counts = gl.watch.take();
  CHECK(counts.dispatches == 2);
  CHECK(counts.bytes_read + counts.bytes_written == 0);
  CHECK(values_of(narrow) == std::vector<std::int8_t>{-1, 0, 4, 12, 74, 127});
}

TEST_CASE("only the narrower type crosses the bus, in as many boxes as it takes") {
  test::gles_fixture gl;
  shared_state(gl.context).stages.chunk_bytes = 256;
  const dense<20, 30> shape;
  const auto wide = gl.make<float>(shape);
  bytes sent = test::ramp<std::uint8_t>(600);
  bytes back(600);
  CHECK(succeeds(copy(flip<1>(borrow(sent, shape).value()), wide)));
  CHECK(gl.watch.take().bytes_written == 600);
  CHECK(succeeds(copy(flip<1>(wide), borrow(back, shape).value())));
  CHECK(gl.watch.take().bytes_read == 600);
  CHECK(back == sent);
}

TEST_CASE("a large transfer goes through pinned memory, and never maps the tensor's buffer") {
  test::gles_fixture gl;
  const dense<200, 100> shape;
  const auto there = gl.make<float>(shape);
  floats sent = test::ramp<float>(20'000);
  floats back(sent.size());
  CHECK(succeeds(copy(borrow(sent, shape).value(), there)));
  CHECK(gl.watch.take().client_waits == 0);
  CHECK(succeeds(copy(there, borrow(back, shape).value())));
  CHECK(gl.watch.take().maps == 0);
  CHECK(back == sent);
}

TEST_CASE("the bytes in the partial word that ends the caller's buffer are copied and filled too") {
  test::gles_fixture gl;
  const GLuint name = gl.buffer_of(bytes{1, 2, 3, 4, 5, 6, 7});
  const auto all = borrow<std::uint8_t, gles::buffer>(gl.context, name, dense<7>{}).value();
  CHECK(succeeds(copy(flip<0>(all), all)));
  CHECK(succeeds(fill(slice(all, {4}, {2}, {2}).value(), 9)));
  CHECK(test::contents_of<std::uint8_t>(name, 7) == bytes{7, 6, 5, 4, 9, 2, 9});
  CHECK(test::fails(gles::fill_async(all, 0), errc::unsupported, {"partial word"}));
}

TEST_CASE("interleaved views of one buffer are copied in one pass, and those that share an element in two") {
  test::gles_fixture gl;
  const auto whole = gl.make<float>(dense<2, 4>{});
  const auto columns = [&](std::int64_t first) { return slice(whole, {0, first}, {2, 2}).value(); };
  test::write_ramp(whole);
  gl.watch.take();
  CHECK(succeeds(copy(columns(2), columns(0))));
  CHECK(gl.watch.take().dispatches == 1);
  CHECK(succeeds(copy(columns(0), columns(1))));
  CHECK(gl.watch.take().dispatches == 2);
  CHECK(values_of(whole) == floats{2, 2, 3, 3, 6, 6, 7, 7});
}

TEST_CASE("a fill of narrow elements stays on the device, and keeps the bytes beside its ragged ends") {
  test::gles_fixture gl;
  std::vector<std::uint8_t> model(40);
  const GLuint name = gl.buffer_of(model);
  std::uint8_t value = 0;
  for (std::int64_t first = 0; first < 5; ++first) {
    for (const std::int64_t count : {1, 2, 3, 4, 7, 30}) {
      const auto run = borrow<std::uint8_t, gles::buffer>(gl.context, name, dense_nd<1>{count}, first).value();
      CHECK(succeeds(fill(run, ++value)));
      CHECK(gl.watch.take().bytes_written == 0);
      std::fill_n(model.begin() + first, count, value);
      CHECK(test::contents_of<std::uint8_t>(name, 40) == model);
    }
  }
}

TEST_CASE("what the host writes comes after the copies and shaders that were queued, and waits for none") {
  test::gles_fixture gl;
  const dense<3, 2048> rows;
  const auto ones = gl.make<float>(rows);
  const auto written = gl.make<float>(rows);
  std::vector<float> expected(static_cast<std::size_t>(written.size()), 1);
  fill(ones, 1).value();
  (GENERATE(false, true) ? fill(written, 1) : copy(ones, written)).value();
  SECTION("by a copy") {
    expected = test::ramp<float>(expected.size());
    copy(borrow(expected, rows).value(), written).value();
  }
  SECTION("through a mapping of runs that are far apart") {
    test::write_ramp(slice(written, {0, 5}, {3, 2}).value(), 2);
    for (std::size_t k = 0; k < 6; ++k) expected[(k / 2 * 2048) + 5 + (k % 2)] = static_cast<float>(k + 2);
  }
  const auto counts = gl.watch.take();
  CHECK(counts.finishes + counts.client_waits + counts.maps_of_queued_buffers == 0);
  CHECK(values_of(written) == expected);
}

TEST_CASE("a view that spans more than the smallest largest block is copied in parts") {
  constexpr std::int64_t block = std::int64_t{1} << 27;
  test::gles_fixture gl(block);
  const auto whole = gl.make<float>(dense_nd<2>{3, (block / 8) + 100});
  const auto corner = slice(whole, {0, 50}, {3, 2}).value();
  test::write_ramp(corner);
  CHECK(succeeds(copy(flip<0>(corner), corner)));
  CHECK(gl.watch.take().dispatches == 4);
  CHECK(values_of(corner) == std::vector<float>{4, 5, 2, 3, 0, 1});
}

TEST_CASE("copies go to and from the host") { check_copies<host>(test::gles_fixture(), {}); }

TEST_CASE("copies go between two GLES buffers") {
  const test::gles_fixture gl;
  check_copies<gles::buffer>(gl, gl.context);
}

#ifdef __linux__
TEST_CASE("copies go to and from a dma-buf") {
  check_copies<dma_buf::memory>(test::gles_fixture(), dma_buf::heap::memfd());
}
#endif

#ifdef HAFT_TEST_OPENCL
TEST_CASE("copies go to and from an OpenCL buffer") {
  // HAFT_TEST_DEVICE may name a renderer that has no OpenCL.
  const char* const name = std::getenv("HAFT_TEST_DEVICE");
  const auto named = opencl::context::open(name != nullptr ? name : "");
  check_copies<opencl::buffer>(test::gles_fixture(), named ? *named : opencl::context::open().value());
}
#endif

}  // namespace copy_test
