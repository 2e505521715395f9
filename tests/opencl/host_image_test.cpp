// Mappings of a small part of a large buffer.
#include "copy/layout_pair.hpp"
#include "support/opencl.hpp"
#include "support/values.hpp"

#include <list>
#include <vector>

namespace host_image_test {
namespace {

using namespace haft;
using test::fails;
using test::succeeds;
using test::values_of;
using test::layer::bus_bytes;
using floats = std::vector<float>;

struct fixture : test::opencl_fixture {
  static constexpr std::int64_t side = 256;
  tensor<float, dense_nd<2>, owned, opencl::buffer> root =
      allocate<float, opencl::buffer>(gpu, dense_nd<2>{side, side}).value();

  fixture() {
    test::write_ramp(root);
    if (layer != nullptr) layer->forget_calls();
  }

  auto box(std::int64_t top, std::int64_t left, std::int64_t rows, std::int64_t columns) const {
    return slice(root, {top, left}, {rows, columns}).value();
  }
};

}  // namespace

TEST_CASE_METHOD(fixture, "a mapping of a small view moves only its own bytes", "[layer][discrete]") {
  const auto traffic_of = [&](const auto& view, auto mode) {
    layer->forget_calls();
    map(view, mode).value().end().value();
    return layer->traffic();
  };
  CHECK(traffic_of(box(10, 20, 8, 4), access::read) == bus_bytes{0, 128});
  CHECK(layer->calls("clEnqueueReadBufferRect") == 1);
  CHECK(traffic_of(flip<0>(box(10, 20, 8, 4)), access::read_write) == bus_bytes{128, 128});
  CHECK(traffic_of(box(10, 20, 8, 4), access::write) == bus_bytes{128, 0});
  CHECK(traffic_of(box(0, 7, side, 1), access::read) == bus_bytes{0, 1024});
  CHECK(traffic_of(slice(root, {0, 0}, {1, 4}, {1, 2}).value(), access::write) == bus_bytes{28, 28});
  CHECK(traffic_of(box(0, 0, 200, side), access::read) == bus_bytes{0, side * side * 4});

  const auto first = map(box(0, 0, 2, 8), access::read).value();
  CHECK(traffic_of(box(1, 4, 2, 8), access::read) == bus_bytes{0, 48});
}

TEST_CASE_METHOD(fixture, "random mappings that overlap see each other, and the buffer gets all their writes") {
  test::dice random(5);
  floats model = test::ramp<float>(side * side);
  using view = decltype(slice(root, {0, 0}, {1, 1}, {1, 1}))::value_type;
  struct open_mapping {
    mapping<float, view::layout_type, opencl::buffer> mapped;
    tensor<float, view::layout_type, passthrough> modelled;
  };
  std::list<open_mapping> open;
  float next = -1;
  int wrong = 0;
  for (int round = 0; round < 300; ++round) {
    const auto pick = [&, at = random.bits()](const auto& whole) {
      test::dice same(at);
      const std::int64_t most = same.one_in(20) ? 60 : 8;
      const std::array origin{same.between(0, 12), same.between(0, 70)};
      const std::array extents{same.between(1, most), same.between(1, most)};
      return slice(whole, origin, extents, {same.between(1, 3), same.one_in(2) ? 1 : same.between(1, 3)}).value();
    };
    const auto modelled = pick(borrow(model, root.layout()).value());
    const std::size_t mode = random.below(3);
    if (mode == 0) {
      wrong += values_of(pick(root)) == values_of(modelled) ? 0 : 1;
    } else {
      auto mapped = mode == 1 ? map(pick(root), access::write).value() : map(pick(root), access::read_write).value();
      test::for_each_index(modelled.extents(), [&](const auto& at) {
        if (mode == 1 || random.one_in(3)) mapped[at] = modelled[at] = next--;
      });
      open.push_back({std::move(mapped), modelled});
    }
    for (const open_mapping& one : open) wrong += values_of(one.mapped.view()) == values_of(one.modelled) ? 0 : 1;
    while (!open.empty() && random.one_in(2)) open.pop_front();
  }
  open.clear();
  CHECK(wrong == 0);
  CHECK((values_of(root) == model));
}

TEST_CASE_METHOD(fixture, "a mapping of a small view keeps the device from the buffer as any other does") {
  auto reader = map(box(0, 0, 2, 2), access::read).value();
  CHECK(succeeds(use(root, access::read)));
  CHECK(fails(use(root, access::write), errc::busy));
  CHECK(succeeds(fill(box(1, 2, 1, 2), 5)));
  CHECK(fails(use(root, access::read), errc::busy));
  CHECK(succeeds(reader.end()));
  CHECK(values_of(clone(box(1, 0, 1, 4)).value()) == floats{256, 257, 5, 5});
}

TEST_CASE_METHOD(fixture, "the next mapping takes over the last one's memory, once the bus is done with it",
                 "[layer][discrete]") {
  const auto address = [&] { return test::address_in(map(box(0, 0, 2, 2), access::write).value()); };
  const float* const first = address();
  gpu.finish().value();
  const test::gate gate(gpu);
  CHECK(address() == first);
  CHECK(address() != first);
}

TEST_CASE_METHOD(fixture, "a failed fetch or write-back of a small view is reported, and made good",
                 "[layer][discrete]") {
  layer->fail_call("clEnqueueReadBufferRect", 1, CL_OUT_OF_RESOURCES);
  CHECK(fails(map(box(0, 0, 2, 1), access::read_write), errc::driver, {"clEnqueueReadBufferRect"}));
  auto mapped = map(box(0, 0, 2, 1), access::read_write).value();
  CHECK(mapped(1, 0) == 256);
  mapped(0, 0) = 9;
  layer->fail_call("clEnqueueWriteBufferRect", 1, CL_OUT_OF_RESOURCES);
  CHECK(fails(mapped.end(), errc::driver, {"clEnqueueWriteBufferRect"}));
  CHECK(values_of(clone(box(0, 0, 2, 2)).value()) == floats{9, 1, 256, 257});
}

TEST_CASE_METHOD(test::opencl_fixture, "an open read mapping sees a later write, or that write is refused") {
  const std::int64_t columns = GENERATE(8, 4096);  // small views of the larger get a host image
  const auto root = allocate<float, opencl::buffer>(gpu, dense_nd<2>{8, columns}).value();
  const auto column = [&](std::int64_t nth) { return index<1>(root, nth).value(); };
  fill(root, 5).value();
  std::vector<std::decay_t<decltype(map(column(0), access::read).value())>> readers;
  for (const std::int64_t nth : {0, 2, 0}) readers.push_back(map(column(nth), access::read).value());
  CHECK(succeeds(fill(column(1), 6)));  // it lies between the readers' elements, and is none of them
  readers.push_back(map(column(1), access::read).value());
  CHECK(succeeds(fill(column(1), 7)));
  CHECK(readers[3](7) == 7);

  const result<void> written = fill(column(2), 8);
  if (!written) CHECK(test::fails(written, errc::busy, {"mapped for reading"}));
  CHECK(readers[1](7) == (written ? 8 : 5));
  readers.clear();
  CHECK(test::values_of(slice(root, {7, 0}, {1, 3}).value()) == std::vector<float>{5, 7, written ? 8.F : 5.F});
}

TEST_CASE_METHOD(test::opencl_fixture, "only the read mappings that are still open refuse a write") {
  const auto root = allocate<float, opencl::buffer>(gpu, dense<64>{}).value();
  const auto part = [&](std::int64_t first, std::int64_t count) { return slice(root, {first}, {count}).value(); };
  std::vector<std::decay_t<decltype(map(part(0, 1), access::read).value())>> readers;
  for (std::int64_t nth = 0; nth < 64; nth += 2) readers.push_back(map(part(nth, 1), access::read).value());
  map(part(0, 64), access::read).value().end().value();
  static_cast<void>(opencl::map_async(part(0, 4), access::read).value());
  opencl::map_async(part(4, 4), access::read).value().wait().value().end().value();
  readers[5].end().value();
  for (std::int64_t nth = 0; nth < 64; ++nth) CHECK(fill(part(nth, 1), 1).has_value() == (nth % 2 == 1 || nth == 10));
}

}  // namespace host_image_test
