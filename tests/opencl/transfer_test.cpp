// Copies to, from and within a buffer, in any layouts: their values, and the bytes that they send over the bus.
#include "copy/expected.hpp"
#include "support/opencl.hpp"
#include "support/values.hpp"

#include <haft/memory/group.hpp>

#include <atomic>
#include <thread>
#include <vector>

namespace transfer_test {
namespace {

using namespace haft;
using test::fails;
using test::int64s;
using test::succeeds;
using test::values_of;
using test::layer::bus_bytes;
using u8 = std::uint8_t;

/// Any order and direction of the axes, with gaps now and then. A source may also repeat its elements.
int64s random_strides(test::dice& random, const int64s& extents, bool is_source) {
  int64s strides(extents.size());
  const int64s order = random.one_in(2) ? test::identity_order(extents.size()) : random.order(extents.size());
  const bool is_plain = random.one_in(3);
  std::int64_t step = !is_plain && random.one_in(6) ? 2 : 1;
  for (std::size_t k = order.size(); k-- > 0;) {
    const auto axis = static_cast<std::size_t>(order[k]);
    if (!is_plain && is_source && random.one_in(6)) {
      strides[axis] = random.between(0, 1);
      continue;
    }
    strides[axis] = !is_plain && random.one_in(5) ? -step : step;
    step = (step * extents[axis]) + (!is_plain && random.one_in(3) ? random.between(1, 40) : 0);
  }
  return strides;
}

/// A tensor in memory with a margin on each side, which is the same on the host and in a buffer.
template <class T>
struct twin {
  static constexpr std::int64_t margin = 3;

  twin(const opencl::context& gpu, geometry of, test::dice& random)
      : layout{{of.extents[0], of.extents[1], of.extents[2]}, {of.strides[0], of.strides[1], of.strides[2]}},
        origin(margin - of.span().begin),
        memory(static_cast<std::size_t>(origin + of.span().end + margin)) {
    for (T& value : memory) value = static_cast<T>(random.between(0, 200));
    buffer =
        opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu.native(),
                                       cl_mem_flags{CL_MEM_COPY_HOST_PTR}, sizeof(T) * memory.size(), memory.data())
            .value();
  }

  auto on_host() { return borrow(memory, layout, origin).value(); }
  auto on_device(const opencl::context& gpu) const {
    return borrow<T, opencl::buffer>(gpu, buffer.get(), layout, origin).value();
  }
  void read_back(const opencl::context& gpu) {
    REQUIRE(clEnqueueReadBuffer(gpu.queue(), buffer.get(), CL_TRUE, 0, sizeof(T) * memory.size(), memory.data(), 0,
                                nullptr, nullptr) == CL_SUCCESS);
  }

  strided_nd<3> layout;
  std::int64_t origin;
  std::vector<T> memory;
  opencl::object<cl_mem> buffer;
};

constexpr auto on_new_threads = [](std::size_t count, executor::task task) {
  std::vector<std::thread> threads;
  threads.reserve(count);
  for (std::size_t k = 0; k < count; ++k) threads.emplace_back(task, k);
  for (std::thread& thread : threads) thread.join();
};

struct fixture : test::opencl_fixture {
  bool counts_traffic() const { return layer != nullptr && !gpu.device().unified_memory; }

  /// The driver has seen the calls of one copy since `forget_calls`.
  void check_against_driver(const copy_report& explained) const {
    INFO(explained);
    if (counts_traffic()) CHECK(explained.bus_bytes == layer->traffic().up + layer->traffic().down);
    const std::size_t commands = layer->calls("clEnqueueNDRangeKernel") + layer->calls("clEnqueueNativeKernel") +
                                 layer->calls("clEnqueueCopyBuffer");
    CHECK((explained.device_passes != 0) == (commands != 0));
  }

  template <class S, class D, class Conversion>
  void check_copy(const test::layout_pair& layouts, const Conversion& conversion, test::dice& random) const {
    twin<S> source(gpu, layouts.from(), random);
    twin<D> destination(gpu, layouts.to(), random);
    std::vector<D> expected = destination.memory;
    layouts.for_each([&](std::ptrdiff_t read, std::ptrdiff_t written, const int64s& index) {
      expected.begin()[destination.origin + written] = test::expected_element<S, D>(
          source.memory.begin()[source.origin + read], conversion, test::channel_of(conversion, index));
    });

    const std::size_t route = random.below(5);
    const bool blocks = !random.one_in(3);
    const executor threads = random.one_in(4) ? executor{2, on_new_threads} : executor{};
    INFO(layouts.describe() << ", route " << route << (blocks ? "" : ", asynchronous") << ", " << threads.threads());
    copy_report explained;
    const auto run = [&](const auto& from, const auto& to) {
      if (blocks) explained = explain_copy(from, to, conversion, threads).value();
      if (layer != nullptr) layer->forget_calls();
      return blocks ? copy(from, to, conversion, threads)
                    : opencl::copy_async(from, to, conversion).and_then([](const auto& done) { return done.wait(); });
    };
    const bool downloads = route >= 3;
    REQUIRE(succeeds(route == 0  ? run(source.on_device(gpu), destination.on_device(gpu))
                     : downloads ? run(source.on_device(gpu), destination.on_host())
                                 : run(source.on_host(), destination.on_device(gpu))));
    if (counts_traffic()) {
      const std::size_t size = blocks ? std::min(sizeof(S), sizeof(D)) : downloads ? sizeof(D) : sizeof(S);
      const std::size_t most = route == 0 ? 0 : static_cast<std::size_t>(layouts.to().count()) * size;
      CHECK(layer->traffic().up <= (downloads ? 0 : most));
      CHECK(layer->traffic().down <= (downloads ? most : 0));
    }
    if (blocks && layer != nullptr) check_against_driver(explained);
    if (!downloads) destination.read_back(gpu);
    REQUIRE((destination.memory == expected));
  }

  /// `make(extents)` gives the conversion.
  template <class S, class D>
  void check_random_copies(std::uint64_t seed, const auto& make) const {
    test::dice random(seed);
    for (int round = 0; round < 120; ++round) {
      test::layout_pair layouts;
      layouts.extents = {random.between(1, 4), random.between(1, 6), random.between(1, round % 3 == 0 ? 1500 : 12)};
      if (round % 8 == 0) layouts.extents = {4, 6, random.between(700, 1500)};  // enough for a native kernel
      layouts.source_strides = random_strides(random, layouts.extents, true);
      layouts.destination_strides = random_strides(random, layouts.extents, false);
      const auto count = static_cast<std::size_t>(layouts.to().count());
      set_chunk_bytes(random.one_in(2) ? std::size_t{1} << 20 : 8 + random.below(count) + (count / 4));
      check_copy<S, D>(layouts, make(random.between(0, 2), layouts.extents), random);
    }
  }
};

/// Powers of two, so that no sum is rounded.
std::span<const float> scales(std::int64_t count) {
  static const std::vector<float> all = [] {
    std::vector<float> made(1500);
    for (std::size_t k = 0; k < made.size(); ++k) made[k] = static_cast<float>(1 << (k % 3)) / 2;
    return made;
  }();
  return std::span{all}.first(static_cast<std::size_t>(count));
}

template <class Conversion>
Conversion along(std::int64_t axis, const int64s& extents) {
  const std::span<const float> list = scales(extents[static_cast<std::size_t>(axis)]);
  if constexpr (std::same_as<Conversion, affine>) {
    return {.axis = axis, .scale = list, .bias = 3};
  } else {
    return {.axis = axis, .scale = list, .zero_point = 3};
  }
}

}  // namespace

TEST_CASE_METHOD(fixture, "random copies in each direction write what an index loop says, and nothing else") {
  check_random_copies<float, float>(1, [](auto&&...) { return detail::cast{}; });
  check_random_copies<u8, float>(2, along<dequantize>);
  check_random_copies<float, u8>(3, along<quantize>);
  check_random_copies<float, float>(4, along<affine>);
}

TEST_CASE_METHOD(fixture, "only a view's own bytes cross the bus, in the narrower type", "[layer][discrete]") {
  const auto floats = allocate<float, opencl::buffer>(gpu, dense_nd<2>{100, 600}).value();
  const auto bytes = allocate<u8, opencl::buffer>(gpu, dense_nd<2>{100, 600}).value();
  const auto host_floats = allocate<float>(dense_nd<2>{100, 600}).value();
  const auto host_bytes = allocate<u8>(dense_nd<2>{100, 600}).value();
  fill(host_floats, 1).value();
  fill(host_bytes, 1).value();
  const auto elsewhere = allocate<float, opencl::buffer>(test::open_device(), dense_nd<2>{100, 600}).value();
  const auto traffic_of = [&](const auto& from, const auto& to) {
    layer->forget_calls();
    copy(slice(from, {1, 2}, {10, 20}).value(), slice(to, {30, 40}, {10, 20}).value()).value();
    return layer->traffic();
  };
  CHECK(traffic_of(host_floats, floats) == bus_bytes{800, 0});
  CHECK(traffic_of(host_bytes, floats) == bus_bytes{200, 0});
  CHECK(traffic_of(host_floats, bytes) == bus_bytes{200, 0});
  CHECK(traffic_of(floats, host_floats) == bus_bytes{0, 800});
  CHECK(traffic_of(bytes, host_floats) == bus_bytes{0, 200});
  CHECK(traffic_of(floats, host_bytes) == bus_bytes{0, 200});
  CHECK(traffic_of(bytes, floats) == bus_bytes{});
  CHECK(traffic_of(bytes, elsewhere) == bus_bytes{200, 200});
  CHECK(traffic_of(elsewhere, bytes) == bus_bytes{200, 204});  // one element shows that the source can be read

  const auto row = [](const auto& of) { return broadcast<2>(index<0>(of, 0).value(), {100, 600}).value(); };
  CHECK(traffic_of(row(host_floats), floats) == bus_bytes{80, 0});
  CHECK(traffic_of(row(floats), host_floats) == bus_bytes{0, 80});
}

TEST_CASE_METHOD(fixture, "a copy that has to map is explained with what its mappings move", "[layer][discrete]") {
  const auto floats = allocate<float, opencl::buffer>(gpu, dense_nd<2>{64, 256}).value();
  const auto longs = allocate<long double, opencl::buffer>(gpu, dense_nd<2>{64, 256}).value();
  REQUIRE(succeeds(fill(floats, 1)));
  for (const std::int64_t columns : {256, 200, 4}) {  // whole buffers, the driver's mappings, and host images
    const auto from = slice(floats, {0, 0}, {64, columns}).value();
    const auto to = slice(longs, {0, 0}, {64, columns}).value();
    for (const bool widens : {true, false}) {
      const copy_report explained = (widens ? explain_copy(from, to) : explain_copy(to, from)).value();
      CHECK(explained.mappings == 1);
      CHECK(explained.host_converts);
      layer->forget_calls();
      REQUIRE(succeeds(widens ? copy(from, to) : copy(to, from)));
      INFO(explained);
      CHECK(explained.bus_bytes == layer->traffic().up + layer->traffic().down);
    }
  }
}

TEST_CASE_METHOD(fixture, "long rows cross in one command, with no staging and no kernel", "[layer][discrete]") {
  const auto there = allocate<float, opencl::buffer>(gpu, dense_nd<2>{100, 600}).value();
  const auto here = allocate<float>(dense_nd<2>{50, 500}).value();
  test::write_ramp(here);
  layer->forget_calls();
  copy(slice(here, {1, 2}, {10, 400}).value(), slice(there, {30, 40}, {10, 400}).value()).value();
  CHECK(layer->calls("clEnqueueWriteBufferRect") == 1);
  CHECK(layer->calls("clCreateBuffer") + layer->calls("clEnqueueNDRangeKernel") == 0);
  CHECK(values_of(slice(there, {31, 439}, {2, 1}).value()) == std::vector<float>{1401, 1901});
}

TEST_CASE_METHOD(fixture, "kernels and staging memory are made once for a context, whatever the shapes", "[layer]") {
  const auto round = [&](std::int64_t rows) {
    const auto here = allocate<u8>(dense_nd<2>{rows, 7}).value();
    const auto a = allocate<float, opencl::buffer>(gpu, dense_nd<2>{rows, 3}).value();
    const auto b = allocate<float, opencl::buffer>(gpu, dense_nd<2>{3, rows}).value();
    fill(here, 2).value();
    layer->forget_calls();
    copy(slice(here, {0, 0}, {rows, 3}).value(), a).value();
    copy(permute<1, 0>(a), b).value();
    fill(index<1>(a, 1).value(), 0).value();
    return layer->calls("clBuildProgram") + layer->calls("clCreateBuffer");
  };
  CHECK(round(5) > 0);
  CHECK(round(5) == 0);
  CHECK(round(6) == 0);
}

TEST_CASE_METHOD(fixture, "strided, converting, overlapping and blocked copies are queued, and do not wait") {
  const auto a = allocate<float, opencl::buffer>(gpu, dense_nd<2>{3, 2}).value();
  const auto blocked = allocate<u8, opencl::buffer>(gpu, dense_nd<3>{1, 2, 4}).value();
  const std::array zero_points{10, 20};
  const auto work = [&] {
    fill(index<1>(a, 0).value(), 9).value();
    copy(flip<0>(a), a).value();
    pack_channels<0>(a, blocked, quantize{.axis = 1, .zero_point = zero_points}).value();
  };
  work();  // some drivers wait for the queue when they load a kernel
  test::write_ramp(a);
  test::gate gate(gpu);
  work();
  CHECK_FALSE(gpu.mark().value().is_complete().value());
  gate.open();
  CHECK(values_of(blocked) == std::vector<u8>{19, 19, 19, 10, 25, 23, 21, 20});
}

TEST_CASE_METHOD(fixture, "an overlap larger than the kept temporary gets one of its own") {
  set_chunk_bytes(16);
  const auto line = allocate<float, opencl::buffer>(gpu, dense_nd<1>{7}).value();
  test::write_ramp(line);
  copy(flip<0>(line), line).value();
  CHECK(values_of(line) == std::vector<float>{6, 5, 4, 3, 2, 1, 0});
}

TEST_CASE_METHOD(fixture, "what no kernel can do is done on the host") {
  const auto wide = allocate<long double, opencl::buffer>(gpu, dense_nd<1>{3}).value();
  const auto narrow = allocate<float, opencl::buffer>(gpu, dense_nd<1>{3}).value();
  std::vector<float> values{1, 2, 3};
  const auto here = borrow(values, dense_nd<1>{3}).value();
  CHECK(succeeds(copy(here, wide)));
  CHECK(succeeds(copy(flip<0>(wide), narrow)));
  CHECK(values_of(narrow) == std::vector<float>{3, 2, 1});
  CHECK(fails(opencl::copy_async(wide, here), errc::unsupported, {"long double", "f32"}));

  const auto constant = opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu.native(),
                                                       cl_mem_flags{CL_MEM_READ_ONLY}, std::size_t{24}, nullptr);
  const auto spread = borrow<float, opencl::buffer>(gpu, constant->get(), strided_nd<1>{{3}, {2}}).value();
  CHECK(succeeds(copy(here, spread)));
  CHECK(succeeds(fill(slice(spread, {1}, {2}).value(), 7)));
  CHECK(values_of(spread) == std::vector<float>{1, 7, 7});
  CHECK(fails(opencl::copy_async(narrow, spread), errc::unsupported, {"access flags"}));
}

TEST_CASE_METHOD(fixture, "threads send their own parts of one buffer at once") {
  set_chunk_bytes(1024);
  const auto all = allocate<float, opencl::buffer>(gpu, dense_nd<2>{3000, 3}).value();
  std::atomic<int> wrong = 0;
  executor{3, on_new_threads}.for_each(3, [&](std::size_t k) {
    const auto column = index<1>(all, static_cast<std::int64_t>(k)).value();
    for (int round = 0; round < 10; ++round) {
      const std::vector<u8> sent(3000, static_cast<u8>((10 * k) + static_cast<std::size_t>(round)));
      std::vector<u8> back(6000);
      const bool done = copy(borrow(sent, dense_nd<1>{3000}).value(), column) &&
                        copy(column, borrow(back, strided_nd<1>{{3000}, {2}}).value());
      if (!done || back[0] != sent[0] || back[5998] != sent[0] ||
          values_of(column)[1500] != static_cast<float>(sent[0]))
        ++wrong;
    }
  });
  CHECK(wrong == 0);
}

TEST_CASE_METHOD(fixture, "pinned memory is an ordinary host tensor, which may outlive its context") {
  auto pinned =
      allocate<float>(dense_nd<1>{4}, {.alignment = 8192, .allocator = opencl::pinned(test::open_device())}).value();
  static_assert(std::same_as<decltype(pinned), tensor<float, dense_nd<1>>>);
  CHECK(pinned.memory_info().value().alignment >= 8192);
  CHECK(succeeds(pinned.free()));
  CHECK(succeeds(pinned.allocate()));
  test::write_ramp(pinned);
  CHECK(values_of(clone<opencl::buffer>(gpu, pinned).value()) == test::ramp<float>(4));

  const test::gate gate(gpu);  // neither making nor freeing it waits for the queue
  CHECK(succeeds(allocate<u8>(dense<8>{}, {.allocator = opencl::pinned(gpu)})));
  CHECK(
      fails(allocate<u8>(dense_nd<1>{std::int64_t{1} << 60}, {.allocator = opencl::pinned(gpu)}), errc::out_of_memory));
}

TEST_CASE_METHOD(fixture, "threads stage ordinary memory, and leave pinned memory to the bus", "[layer][discrete]") {
  set_chunk_bytes(1024);
  const dense_nd<1> layout{1024};
  const auto there = allocate<float, opencl::buffer>(gpu, layout).value();
  const auto writes_for = [&](const allocator& from, const executor& threads) {
    const auto here = allocate<float>(layout, {.allocator = from}).value();
    test::write_ramp(here);
    layer->forget_calls();
    copy(here, there, threads).value();
    return layer->calls("clEnqueueWriteBuffer");
  };
  CHECK(writes_for({}, {}) == 1);
  CHECK(writes_for({}, {2, on_new_threads}) == 4);
  CHECK(writes_for(opencl::pinned(gpu), {2, on_new_threads}) == 1);
}

TEST_CASE_METHOD(fixture, "rows and planes reach the last byte of a buffer that lacks their last padding") {
  const strided_nd<3> padded{{2, 2, 2}, {12, 4, 1}};
  const auto there = allocate<u8, opencl::buffer>(gpu, dense<18>{}).value();
  fill(there, 99).value();
  const auto view = borrow<u8, opencl::buffer>(gpu, use(there, access::read).value().native(), padded).value();
  const std::vector<u8> sent = test::ramp<u8>(8);
  std::vector<u8> back(8);
  copy(borrow(sent, dense<2, 2, 2>{}).value(), view).value();
  copy(view, borrow(back, dense<2, 2, 2>{}).value()).value();
  CHECK(back == sent);
  CHECK(values_of(there) == std::vector<u8>{0, 1, 99, 99, 2, 3, 99, 99, 99, 99, 99, 99, 4, 5, 99, 99, 6, 7});
}

TEST_CASE_METHOD(fixture, "a large copy between pieces of an arena, or onto itself, keeps to their own bytes") {
  constexpr std::int64_t side = 150;
  memory_group<opencl::buffer> group(gpu);
  const auto add = [&] { return group.add<float>(dense_nd<2>{side, side}, lifetime{0, 1}).value(); };
  const std::array pieces{add(), add(), add()};
  group.acquire().value();
  for (const auto& piece : pieces) test::write_ramp(piece);
  std::vector<float> biases = test::ramp<float>(side);
  test::gate gate(gpu);
  if (layer != nullptr) layer->forget_calls();
  copy(permute<1, 0>(pieces[2]), pieces[1], affine{.axis = 0, .scale = 2.F, .bias = biases}).value();
  copy(permute<1, 0>(pieces[1]), pieces[1]).value();
  biases.assign(side, -1);
  if (layer != nullptr) CHECK(layer->calls("clEnqueueNativeKernel") == (gpu.device().is_gpu() ? 0 : 3));
  gate.open();

  std::vector<float> expected = test::ramp<float>(side * side);
  CHECK((values_of(pieces[0]) == expected && values_of(pieces[2]) == expected));
  for (std::size_t k = 0; k < expected.size(); ++k) expected[k] = static_cast<float>((2 * k) + (k % side));
  CHECK((values_of(pieces[1]) == expected));
}

}  // namespace transfer_test
