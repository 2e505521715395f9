// Transfers and mappings that take events and give one.
#include "support/joining_thread.hpp"
#include "support/opencl.hpp"
#include "support/values.hpp"

#include <haft/dma_buf/heap.hpp>
#include <haft/memory/group.hpp>
#include <haft/opencl/imported_dma_buf.hpp>

#include <atomic>
#include <optional>
#include <thread>
#include <vector>

namespace async_test {
namespace {

using namespace haft;
using opencl::copy_async;
using opencl::fill_async;
using opencl::map_async;
using test::eventually;
using test::fails;
using test::succeeds;
using test::values_of;
using floats = std::vector<float>;

struct fixture : test::opencl_fixture {
  auto new_tensor(std::int64_t count) const { return allocate<float, opencl::buffer>(gpu, dense_nd<1>{count}).value(); }
};

}  // namespace

TEST_CASE_METHOD(fixture, "a read that depends on a gated fill returns unfinished, and then gives its values") {
  const auto there = new_tensor(4);
  const auto here =
      allocate<float>(dense<4>{}, {.allocator = GENERATE(true, false) ? opencl::pinned(gpu) : allocator{}}).value();
  fill(here, 0).value();
  test::gate gate(gpu, nullptr);
  const opencl::event filled = fill_async(there, 7, gate.event()).value();
  const opencl::event read = copy_async(there, here, filled).value();
  CHECK_FALSE(filled.is_complete().value());
  CHECK_FALSE(read.is_complete().value());
  gate.open();
  CHECK(succeeds(read.wait()));
  CHECK(values_of(here) == floats{7, 7, 7, 7});
}

TEST_CASE_METHOD(fixture, "an upload waits for all its events and for a download of its memory, and keeps its scales") {
  std::vector<std::uint8_t> pixels(6);
  const auto here = borrow(pixels, dense<2, 3>{}).value();
  const auto there = allocate<std::uint8_t, opencl::buffer>(gpu, dense<2, 3>{}).value();
  const auto planes = allocate<float, opencl::buffer>(gpu, dense<3, 2>{}).value();
  std::vector<float> scale{1, 10, 100};
  const affine scaled{.axis = 0, .scale = scale};
  copy_async(permute<1, 0>(here), planes, scaled).value().wait().value();  // loads the kernel
  test::write_ramp(there);

  test::gate first(gpu, nullptr);
  test::gate second(gpu, nullptr);
  const auto read = copy_async(there, here, first.event()).value();
  const auto done = copy_async(permute<1, 0>(here), planes, scaled, {read, first.event()}).value();
  const auto last = fill_async(there, 0, {done, second.event()}).value();
  scale.assign(3, 0);
  first.open();
  CHECK(succeeds(done.wait()));
  CHECK_FALSE(last.is_complete().value());
  second.open();
  CHECK(values_of(planes) == floats{0, 3, 10, 40, 200, 500});
}

TEST_CASE_METHOD(fixture, "host memory lives until its transfer is done, though its tensor is freed or gone") {
  const auto there = new_tensor(4);
  floats frame{1, 2, 3, 4};
  floats next_frame(4);
  std::atomic<int> released = 0;
  test::gate gate(gpu, nullptr);

  auto input = import_memory(frame, dense<4>{}, {.on_release = [&] { ++released; }}).value();
  copy_async(input, there, gate.event()).value();
  copy_async(slice<0, 0, 2>(input), slice(there, {2}, {2}).value()).value();
  CHECK(values_of(input) == frame);
  CHECK(succeeds(input.bind(next_frame)));

  auto owned_output = allocate<float>(dense<4>{}).value();
  copy_async(there, owned_output).value();
  CHECK(succeeds(owned_output.free()));
  {
    memory_group<host> group;
    const auto pooled_output = group.add<float>(dense<4>{}, lifetime{0, 1}).value();
    group.acquire().value();
    copy_async(there, pooled_output).value();
    CHECK(succeeds(group.release()));
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  CHECK(released == 0);
  gate.open();
  CHECK(eventually([&] { return released == 1; }));
  CHECK(values_of(there) == floats{1, 2, 1, 2});
}

TEST_CASE_METHOD(fixture, "ending an import with no release callback waits until its memory is free") {
  const auto there = new_tensor(4);
  floats frame{1, 2, 3, 4};
  auto input = import_memory(frame, dense<4>{}).value();
  test::gate gate(gpu, nullptr);
  copy_async(input, there, gate.event()).value();
  const test::joining_thread opener([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    gate.open();
  });
  CHECK(succeeds(input.unbind()));
  frame.assign(4, -1);
  CHECK(values_of(there) == floats{1, 2, 3, 4});
}

TEST_CASE_METHOD(fixture, "pinned memory is allocated while the driver's thread frees some") {
  const auto there = new_tensor(4);
  for (int round = 0; round < 200; ++round) {
    const auto here = allocate<float>(dense<4>{}, {.allocator = opencl::pinned(gpu)}).value();
    fill(here, round).value();
    copy_async(here, there).value();
  }
  CHECK(values_of(there) == floats(4, 199));
}

TEST_CASE_METHOD(fixture, "a mapping never blocks on another thread's blocking copy", "[layer]") {
  const auto there = new_tensor(4);
  floats out(4);
  test::gate gate(gpu, nullptr);
  fill_async(there, 7, gate.event()).value();
  test::joining_thread reader([&] { copy(there, borrow(out, dense<4>{}).value()).value(); });
  CHECK(eventually([&] { return layer->calls("clEnqueueReadBuffer") == 1; }));
  CHECK(fails(map_async(there, access::write), errc::busy, {"another thread"}));
  auto pending = map_async(there, access::read).value();
  gate.open();
  CHECK(pending.wait().value()(3) == 7);
  reader.join();
  CHECK(out == floats(4, 7));
}

TEST_CASE_METHOD(fixture, "an upload waits for the caller's own read of its memory") {
  const auto a = new_tensor(4);
  const auto b = new_tensor(4);
  floats between(4);
  fill(a, 7).value();
  cl_event read = nullptr;
  test::gate gate(gpu);
  REQUIRE(clEnqueueReadBuffer(gpu.queue(), use(a, access::read).value().native(), CL_FALSE, 0, 16, between.data(), 0,
                              nullptr, &read) == CL_SUCCESS);
  copy_async(borrow(between, dense<4>{}).value(), b, opencl::event::adopt(read)).value();
  gate.open();
  CHECK(values_of(b) == floats(4, 7));
}

TEST_CASE_METHOD(fixture, "a small upload reads what an earlier download wrote, and needs no user event for that") {
  const std::int64_t count = GENERATE(1, 2, 3, 1001, 65'536, 65'537);
  const std::int64_t start = GENERATE(0, 1);
  const auto new_bytes = [&] { return allocate<std::uint8_t, opencl::buffer>(gpu, dense_nd<1>{count}).value(); };
  const auto a = new_bytes();
  const auto b = new_bytes();
  std::vector<std::uint8_t> memory(70'000);
  const auto between = borrow(std::span(memory).subspan(static_cast<std::size_t>(start)), a.layout()).value();
  test::write_ramp(a, 1);
  test::gate gate(gpu);
  if (layer != nullptr) layer->watch_user_events(true);
  copy_async(a, between).value();
  const auto sent = copy_async(between, b).value();
  static_cast<void>(new_tensor(4));  // a release, which a pending user event would make undefined
  if (layer != nullptr) layer->watch_user_events(false);
  gate.open();
  CHECK(succeeds(sent.wait()));
  CHECK(values_of(b) == values_of(a));
}

TEST_CASE_METHOD(fixture, "a copy behind this thread's event returns, whichever call fails", "[layer]") {
  const auto there = new_tensor(4);
  floats frame{1, 2, 3, 4};
  const bool has_callback = GENERATE(true, false);
  for (std::size_t nth = 1;; ++nth) {
    CAPTURE(nth);
    std::atomic<int> released = 0;
    const auto count = [&] { ++released; };
    auto input = import_memory(frame, dense<4>{}, {.on_release = has_callback ? count : release_callback{}}).value();
    fill(there, 0).value();
    test::gate gate(gpu, nullptr);
    const opencl::event opened = gate.event();
    layer->fail_calls_from(nth, CL_OUT_OF_RESOURCES);
    const auto sent = copy_async(input, there, opened);
    const bool has_struck = layer->has_struck();
    layer->cancel_failure();
    gate.open();
    REQUIRE(succeeds(input.unbind()));
    REQUIRE(succeeds(gpu.finish()));
    CHECK(released == (has_callback ? 1 : 0));
    if (sent) CHECK(values_of(there) == frame);
    if (!has_struck) break;
  }
}

TEST_CASE_METHOD(fixture, "finish, and the end of a context, see out its transfers") {
  for (int round = 0; round < 10; ++round) {
    floats out(4);
    bool released = false;
    std::optional other = test::open_device();
    {
      const auto there = allocate<float, opencl::buffer>(*other, dense<4>{}).value();
      fill(there, round).value();
      copy_async(there, allocate<float>(dense<4>{}, {.allocator = opencl::pinned(*other)}).value()).value();
      copy_async(there, import_memory(out, dense<4>{}, {.on_release = [&] { released = true; }}).value()).value();
    }
    if (round % 2 == 0) {
      other->finish().value();
    } else {
      other.reset();
    }
    CHECK(released);
    CHECK(out[3] == static_cast<float>(round));
  }
}

TEST_CASE_METHOD(fixture, "a mapping begins and ends behind events, and keeps its memory") {
  const std::int64_t count = GENERATE(4, 100'000);
  std::optional root = new_tensor(count);
  const auto head = slice(*root, {0}, {4}).value();
  test::gate gate(gpu, nullptr);
  const auto filled = fill_async(*root, 7, gate.event()).value();
  auto pending = map_async(head, access::read_write, filled).value();
  CHECK_FALSE(pending.ready().is_complete().value());
  CHECK(fails(root->free(), errc::busy));
  CHECK(fails(use(head, access::read), errc::busy));
  root.reset();
  gate.open();
  auto mapped = pending.wait().value();
  CHECK(fails(pending.wait(), errc::invalid_state));
  CHECK(mapped(3) == 7);
  mapped(0) = 1;

  test::gate later(gpu, nullptr);
  CHECK(fails(opencl::unmap_async(test::open_device(), mapped), errc::invalid_argument, {"another context"}));
  const auto unmapped = opencl::unmap_async(gpu, mapped, later.event()).value();
  CHECK(mapped.data() == nullptr);
  CHECK_FALSE(unmapped.is_complete().value());
  later.open();
  CHECK(succeeds(unmapped.wait()));
  CHECK(values_of(head) == floats{1, 7, 7, 7});
}

TEST_CASE_METHOD(fixture, "a pending mapping that is dropped waits for nothing and changes nothing") {
  auto root = new_tensor(GENERATE(4, 100'000));
  const auto head = slice(root, {0}, {4}).value();
  test::write_ramp(head);
  map_async(head, access::write).value().ready().wait().value();
  test::gate gate(gpu, nullptr);
  static_cast<void>(map_async(head, access::read_write, gate.event()).value());
  static_cast<void>(map_async(head, access::write, gate.event()).value());
  CHECK(succeeds(use(root, access::write)));
  gate.open();
  CHECK(values_of(head) == floats{0, 1, 2, 3});
}

TEST_CASE_METHOD(fixture, "what the queue cannot do is refused, and changes nothing") {
  const auto a = new_tensor(4);
  const auto b = new_tensor(4);
  test::write_ramp(b);
  const opencl::context other = test::open_device();
  const test::gate never(gpu, nullptr);
  CHECK(fails(copy_async(a, new_tensor(5)), errc::shape_mismatch));
  CHECK(fails(copy_async(a, allocate<float, opencl::buffer>(other, a.layout()).value()), errc::unsupported,
              {"contexts"}));
  CHECK(
      fails(copy_async(a, b, test::gate(other, nullptr).event()), errc::invalid_argument, {"another OpenCL context"}));
  const auto doomed = opencl::object<cl_event>::create("clCreateUserEvent", clCreateUserEvent, gpu.native()).value();
  clSetUserEventStatus(doomed.get(), CL_OUT_OF_RESOURCES);
  CHECK(fails(fill_async(b, 9, doomed.get()), errc::driver, {"CL_OUT_OF_RESOURCES"}));
  {
    const auto mapped = map(b, access::read).value();
    CHECK(fails(copy_async(a, b, never.event()), errc::busy, {"mapped"}));
    CHECK(fails(fill_async(b, 9, never.event()), errc::busy));
    CHECK(fails(copy_async(allocate<float>(dense<4>{}).value(), b, never.event()), errc::busy));
  }
  CHECK(fails(copy_async(unallocated<float>(dense<4>{}).value(), b, never.event()), errc::unbound));
  {
    const auto used = use(a, access::write).value();
    CHECK(fails(map_async(a, access::read, never.event()), errc::busy));
  }
  CHECK(eventually([done = gpu.mark().value()] { return done.is_complete().value(); }));
  CHECK(values_of(b) == floats{0, 1, 2, 3});
}

TEST_CASE_METHOD(fixture, "an empty tensor passes its events on") {
  const auto none = new_tensor(0);
  CHECK_FALSE(copy_async(none, none).value());
  test::gate gate(gpu, nullptr);
  std::vector<opencl::event> events(2);
  events[1] = gate.event();
  CHECK_FALSE(fill_async(none, 1, events).value().is_complete().value());
  auto pending = map_async(none, access::read, events).value();
  gate.open();
  CHECK(test::address_in(pending.wait().value()) == nullptr);
}

TEMPLATE_TEST_CASE("imported memory takes asynchronous transfers and mappings, on every route", "[imports]",
                   opencl::imported_host, opencl::imported_dma_buf) {
  const fixture here;
  const auto made = [&] {
    if constexpr (std::same_as<TestType, opencl::imported_host>) {
      return allocate<float, TestType>(here.gpu, dense_nd<1>{4});
    } else {
      return allocate<float, TestType>({here.gpu, dma_buf::heap::memfd()}, dense_nd<1>{4});
    }
  }();
  if (!made) {
    CHECK(fails(made, errc::unsupported));
    return;
  }
  const floats in{1, 2, 3, 4};
  floats out(4);
  test::gate gate(here.gpu, nullptr);
  copy_async(borrow(in, dense<4>{}).value(), *made, gate.event()).value();
  fill_async(slice(*made, {1}, {2}).value(), 9).value();
  const auto read = copy_async(flip<0>(*made), borrow(out, dense<4>{}).value()).value();
  auto pending = map_async(*made, access::read).value();
  CHECK_FALSE(read.is_complete().value());
  gate.open();
  const auto mapped = pending.wait().value();
  CHECK(values_of(mapped.view()) == floats{1, 9, 9, 4});
  CHECK(succeeds(read.wait()));
  CHECK(out == floats{4, 9, 9, 1});
}

TEST_CASE_METHOD(fixture, "each call of staged, mirrored and asynchronous transfers may fail", "[layer][discrete]") {
  set_chunk_bytes(48);
  const auto root = new_tensor(10'000);
  const auto spread = slice(root, {0}, {20}, {100}).value();
  const auto scenario = [&]() -> result<floats> {
    const auto here = allocate<float>(dense_nd<2>{20, 2}).value();
    const auto column = index<1>(here, 0).value();
    test::write_ramp(here);
    HAFT_TRY(copy(column, spread));
    HAFT_TRY(copy(flip<0>(spread), column));
    const auto read = copy_async(slice(spread, {0}, {2}).value(), slice(column, {0}, {2}).value());
    HAFT_TRY(read);
    const auto sent = copy_async(column, spread, *read);
    HAFT_TRY(sent);
    auto pending = map_async(slice(spread, {1}, {2}).value(), access::read_write, *sent);
    HAFT_TRY(pending);
    auto mapped = pending->wait();
    HAFT_TRY(mapped);
    (*mapped)(0) += 100;
    HAFT_TRY(opencl::unmap_async(gpu, *mapped));
    floats out(3);
    HAFT_TRY(copy(slice(spread, {0}, {3}).value(), borrow(out, dense<3>{}).value()));
    return out;
  };
  fill(root, 7).value();
  REQUIRE(succeeds(scenario()));  // builds the kernels, so that each run makes the same calls
  const auto keeps_neighbours = [&] { CHECK(values_of(slice(root, {99}, {2}, {2}).value()) == floats{7, 7}); };
  CHECK(test::fail_each_call(*layer, scenario, floats{0, 102, 34}, keeps_neighbours) > 30);
}

TEST_CASE_METHOD(test::opencl_fixture, "pinned and unmap_async take whatever converts to a context") {
  const auto staged = allocate<float>(dense<4>{}, {.allocator = opencl::pinned(std::cref(gpu))}).value();
  const auto there = allocate<float, opencl::buffer>(gpu, dense<4>{}).value();
  auto mapped = map(there, access::write).value();
  test::write_ramp(mapped.view());
  opencl::unmap_async(std::cref(gpu), mapped).value().wait().value();
  copy(there, staged).value();
  CHECK(test::values_of(staged) == std::vector<float>{0, 1, 2, 3});
}

}  // namespace async_test
