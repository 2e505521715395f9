// What is particular to OpenCL, on any driver. The conformance suite has what all devices share.
#include "support/opencl.hpp"
#include "support/values.hpp"

#include <haft/memory/group.hpp>

#include <atomic>
#include <optional>
#include <thread>
#include <vector>

namespace buffer_test {
namespace {

using namespace haft;
using test::eventually;
using test::fails;
using test::succeeds;
using test::values_of;
using floats = std::vector<float>;
using mem = opencl::object<cl_mem>;

static_assert(std::is_trivially_copyable_v<tensor<float, dense<4>, passthrough, opencl::buffer>>);

struct fixture : test::opencl_fixture {
  /// A buffer that holds the start of a float ramp.
  mem ramp_buffer(std::size_t bytes, cl_mem_flags flags = CL_MEM_READ_WRITE) const {
    floats values = test::ramp<float>((bytes / 4) + 1);
    return mem::create("clCreateBuffer", clCreateBuffer, gpu.native(), flags | CL_MEM_COPY_HOST_PTR, bytes,
                       values.data())
        .value();
  }

  opencl::object<cl_command_queue> new_queue(cl_command_queue_properties properties = 0) const {
    const std::array<cl_queue_properties, 3> list{CL_QUEUE_PROPERTIES, properties, 0};
    return opencl::object<cl_command_queue>::create("clCreateCommandQueueWithProperties",
                                                    clCreateCommandQueueWithProperties, gpu.native(), gpu.device().id,
                                                    list.data())
        .value();
  }

  auto new_tensor(std::int64_t count) const { return allocate<float, opencl::buffer>(gpu, dense_nd<1>{count}).value(); }
};

cl_uint reference_count(cl_mem buffer) {
  cl_uint count = 0;
  clGetMemObjectInfo(buffer, CL_MEM_REFERENCE_COUNT, sizeof count, &count, nullptr);
  return count;
}

}  // namespace

TEST_CASE_METHOD(fixture, "an imported cl_mem is the same object, retained until the last handle goes") {
  const mem buffer = ramp_buffer(256);
  const strided_nd<2> layout{{2, 3}, {4, 1}};
  {
    const auto shared = import_memory<float, opencl::buffer>(gpu, buffer.get(), layout, {.origin = 16}).value();
    CHECK(reference_count(buffer.get()) == 2);
    CHECK(values_of(shared) == floats{16, 17, 18, 20, 21, 22});
    const auto used = use(shared, access::read).value();
    CHECK(used.native() == buffer.get());
    CHECK(used.byte_offset() == 64);
    CHECK(used.offset() == 16);
  }
  gpu.finish().value();
  CHECK(eventually([&] { return reference_count(buffer.get()) == 1; }));
  const auto borrowed = borrow<float, opencl::buffer>(gpu, buffer.get(), layout, 16).value();
  CHECK(reference_count(buffer.get()) == 1);
  CHECK(borrowed.context().value() == gpu);

  CHECK(succeeds(import_memory<float, opencl::buffer>(gpu, ramp_buffer(92).get(), layout, {.origin = 16})));
  CHECK(fails(import_memory<float, opencl::buffer>(gpu, ramp_buffer(91).get(), layout, {.origin = 16}), errc::too_small,
              {"needs 92 bytes, got 91"}));
  CHECK(fails(borrow<float, opencl::buffer>(gpu, ramp_buffer(91).get(), layout, 16), errc::too_small, {"92", "91"}));
  CHECK(fails(import_memory<float, opencl::buffer>(gpu, nullptr, layout), errc::invalid_argument, {"null"}));
  CHECK(fails(import_memory<float, opencl::buffer>(test::open_device(), buffer.get(), layout), errc::invalid_argument,
              {"another OpenCL context"}));
}

TEST_CASE_METHOD(fixture, "a cl_mem's access flags are kept to") {
  const auto with = [&](cl_mem_flags flags) {
    return import_memory<float, opencl::buffer>(gpu, ramp_buffer(16, flags).get(), dense_nd<1>{4}).value();
  };
  CHECK(fails(use(with(CL_MEM_READ_ONLY), access::write), errc::read_only));
  CHECK(fails(use(with(CL_MEM_WRITE_ONLY), access::read), errc::unsupported));
  CHECK(fails(map(with(CL_MEM_HOST_READ_ONLY), access::write), errc::read_only));
  CHECK(fails(map(with(CL_MEM_HOST_WRITE_ONLY), access::read), errc::unsupported));
  CHECK(fails(clone<host>({}, with(CL_MEM_HOST_NO_ACCESS)), errc::unsupported));
  CHECK(values_of(clone(with(CL_MEM_HOST_NO_ACCESS)).value()) == floats{0, 1, 2, 3});

  const auto upload_only = with(CL_MEM_HOST_WRITE_ONLY);
  test::write_ramp(slice(upload_only, {1}, {2}).value(), 8);
  CHECK(values_of(clone(upload_only).value()) == floats{0, 8, 9, 3});
}

TEST_CASE_METHOD(fixture, "an unaligned view is the root's cl_mem with an offset, and has no sub-buffer") {
  const auto root = new_tensor(100'000);
  test::write_ramp(root);
  const auto inner = slice(slice(root, {1}, {8}).value(), {2}, {3}).value();
  CHECK(values_of(inner) == floats{3, 4, 5});
  CHECK(use(inner, access::read).value().native() == use(root, access::read).value().native());
  CHECK(use(inner, access::read).value().byte_offset() == 12);

  const auto at = [&](std::int64_t bytes) { return use(slice(root, {bytes / 4}, {2}).value(), access::read).value(); };
  CHECK(fails(opencl::sub_buffer(gpu, at(321'984)), errc::misaligned, {"321984"}));
  const mem piece = opencl::sub_buffer(gpu, at(4096)).value();
  CHECK(values_of(borrow<float, opencl::buffer>(gpu, piece.get(), dense<2>{}).value()) == floats{1024, 1025});
}

TEST_CASE_METHOD(fixture, "what is written to a new buffer through sub-buffers alone outlasts them") {
  const auto root = new_tensor(384);
  SECTION("the caller's") {
    const auto used = use(root, access::write).value();
    const mem piece = opencl::sub_buffer(gpu, used).value();
    const float seven = 7;
    REQUIRE(clEnqueueFillBuffer(gpu.queue(), piece.get(), &seven, sizeof seven, 0, 384 * sizeof seven, 0, nullptr,
                                nullptr) == CL_SUCCESS);
  }
  SECTION("a group's") {
    memory_group<opencl::buffer> group(gpu);
    const auto piece = group.add<float>(dense_nd<1>{384}, lifetime{0, 1}).value();
    const auto shorter = group.add<float>(dense_nd<1>{100}, lifetime{1, 2}).value();
    group.acquire(root).value();
    fill(piece, 7.0F).value();
    fill(shorter, 7.0F).value();
  }

  gpu.finish().value();
  const auto successor = new_tensor(384);  // which takes the root's memory, if the driver has let go of that
  fill(successor, -1.0F).value();
  gpu.finish().value();
  CHECK(values_of(root) == floats(384, 7));
}

TEST_CASE_METHOD(fixture, "handles over one cl_mem, or over a buffer and its sub-buffer, know of each other") {
  const auto root = new_tensor(2048);
  test::write_ramp(root);
  const auto same = borrow<float, opencl::buffer>(gpu, use(root, access::read).value().native(), root.layout()).value();
  const mem piece = opencl::sub_buffer(gpu, use(slice(root, {1024}, {4}).value(), access::read).value()).value();
  const auto part = borrow<float, opencl::buffer>(gpu, piece.get(), dense_nd<1>{4}).value();
  {
    const auto mapped = map(root, access::read_write).value();
    CHECK(test::address_in(map(same, access::read).value()) == mapped.data());
    CHECK(fails(use(same, access::read), errc::busy));
    CHECK(fails(use(part, access::read), errc::busy));
    CHECK(fails(map(part, access::read), errc::busy));
  }
  {
    const auto used = use(root, access::read).value();
    CHECK(fails(use(part, access::write), errc::busy));
  }
  CHECK(succeeds(copy(slice(root, {1023}, {4}).value(), part)));
  CHECK(values_of(part) == floats{1023, 1024, 1025, 1026});
}

TEST_CASE_METHOD(fixture, "two cl_mems over the same host memory know of each other") {
  alignas(4096) std::array<float, 2048> memory{};
  const auto over = [&](std::size_t first, std::size_t count) {
    return mem::create("clCreateBuffer", clCreateBuffer, gpu.native(), cl_mem_flags{CL_MEM_USE_HOST_PTR},
                       count * sizeof(float), &memory[first])
        .value();
  };
  const std::array buffers{over(0, 2048), over(1024, 1024), over(0, 1024)};
  const auto handle = [&](std::size_t nth) {
    return borrow<float, opencl::buffer>(gpu, buffers[nth].get(), dense<1024>{}).value();
  };
  const auto used = use(handle(1), access::write).value();
  CHECK(fails(map(handle(0), access::read), errc::busy));
  CHECK(succeeds(use(handle(2), access::write)));
}

TEST_CASE_METHOD(fixture, "a null event is complete, and a route is of one kind of memory") {
  int runs = 0;
  CHECK(succeeds(opencl::event().on_complete([&] { ++runs; })));
  CHECK(runs == 1);
  CHECK(fails(gpu.route(memory_source::host | memory_source::dma_buf), errc::invalid_argument, {"one kind"}));
}

TEST_CASE_METHOD(fixture, "a context wraps the caller's, and refuses a queue that it cannot keep in order") {
  const auto queue = new_queue();
  const auto wrapped = opencl::context::share(gpu.native(), queue.get()).value();
  CHECK(wrapped.queue() == queue.get());
  CHECK(wrapped.device().name == gpu.device().name);
  CHECK(fails(opencl::context::share(test::open_device().native(), queue.get()), errc::invalid_argument));
  CHECK(fails(opencl::context::share(gpu.native(), new_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).get()),
              errc::unsupported, {"out of order"}));
}

TEST_CASE_METHOD(fixture, "a device is picked by name in any case, and GPUs come first") {
  const auto all = opencl::devices().value();
  CHECK(std::is_partitioned(all.begin(), all.end(), [](const auto& device) { return device.is_gpu(); }));
  CHECK(opencl::context::open().value().device().id == all.front().id);
  std::string shouted = gpu.device().name;
  for (char& letter : shouted) letter = static_cast<char>(std::toupper(letter));
  CHECK(opencl::context::open(shouted).value().device().name == gpu.device().name);
  CHECK(fails(opencl::context::open("abacus"), errc::no_device, {"abacus", gpu.device().name}));
}

TEST_CASE_METHOD(fixture, "an allocation that the device cannot make is refused with the numbers") {
  const std::string limit = std::to_string(gpu.device().max_allocation);
  CHECK(fails(allocate<char, opencl::buffer>(gpu, dense_nd<1>{gpu.device().max_allocation + 1}), errc::out_of_memory,
              {limit}));
  CHECK(fails(allocate<char, opencl::buffer>(gpu, dense<1>{}, {.alignment = 1 << 20}), errc::unsupported, {"1048576"}));
  CHECK(fails(allocate<char, opencl::buffer>(gpu, dense<1>{}, {.allocator = opencl::pinned(gpu)}), errc::unsupported,
              {"imported_host"}));

  memory_group<opencl::buffer> group(gpu);
  const dense_nd<1> most{(gpu.device().max_allocation / 4) * 3};
  group.add<char>(most, lifetime{0, 2}).value();
  group.add<char>(most, lifetime{1, 3}).value();
  CHECK(fails(group.acquire(), errc::out_of_memory, {"largest allocation", limit}));
  CHECK(fails(group.use_plan(plan_arena(group.requests().value()).value()), errc::out_of_memory, {limit}));
}

TEST_CASE_METHOD(fixture, "pooled tensors are sub-buffers of one arena, and one is mapped while another is used") {
  memory_group<opencl::buffer> group(gpu);
  const auto a = group.add<float>(dense<5>{}, lifetime{0, 1}).value();
  const auto b = group.add<float>(dense<5>{}, lifetime{0, 1}).value();
  group.acquire().value();
  const auto parent_of = [](const auto& piece) {
    const auto used = use(piece, access::read).value();
    cl_mem parent = nullptr;
    clGetMemObjectInfo(used.native(), CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), static_cast<void*>(&parent),
                       nullptr);
    return used.offset() == 0 ? parent : nullptr;
  };
  CHECK(parent_of(a) != nullptr);
  CHECK(parent_of(a) == parent_of(b));

  auto mapped = map(a, access::write).value();
  const auto used = use(b, access::write).value();
  CHECK(succeeds(opencl::sub_buffer(gpu, used)));
  CHECK(succeeds(fill(b, 2)));
  CHECK(fails(memory_group<opencl::buffer>(test::open_device()).acquire(new_tensor(64)), errc::invalid_argument,
              {"context"}));
}

TEST_CASE_METHOD(fixture, "tensors of two contexts are copied through the host, and freed in either order") {
  for (const bool first_goes_first : {true, false}) {
    std::optional first = allocate<float, opencl::buffer>(test::open_device(), dense_nd<1>{4}).value();
    std::optional second = allocate<float, opencl::buffer>(test::open_device(), dense_nd<1>{4}).value();
    test::write_ramp(*first);
    CHECK(succeeds(copy(*first, *second)));
    (first_goes_first ? first : second).reset();
    CHECK(values_of(first_goes_first ? *second : *first) == floats{0, 1, 2, 3});
    (first_goes_first ? second : first)->context().value().finish().value();
  }
}

TEST_CASE_METHOD(fixture, "a fill and a copy on the device are queued, and an event tells when they are done") {
  const auto a = new_tensor(4);
  const auto b = new_tensor(4);
  test::gate gate(gpu);
  fill(a, 7).value();
  copy(a, b).value();
  const opencl::event done = gpu.mark().value();
  CHECK_FALSE(done.is_complete().value());
  gate.open();
  CHECK(succeeds(done.wait()));
  CHECK(done.is_complete().value());
  CHECK(values_of(b) == floats{7, 7, 7, 7});
}

TEST_CASE_METHOD(fixture, "work on another queue is waited for by its own memory, and by no other") {
  const auto written = new_tensor(4);
  const auto other = new_tensor(4);
  const auto queue = new_queue();
  test::gate gate(gpu, queue.get());
  auto used = use(written, access::write).value();
  const float seven = 7;
  cl_event filled = nullptr;
  REQUIRE(clEnqueueFillBuffer(queue.get(), used.native(), &seven, 4, 0, 16, 0, nullptr, &filled) == CL_SUCCESS);
  CHECK(succeeds(used.end(opencl::event::adopt(filled))));

  test::write_ramp(other);  // blocks for good if the whole queue waits
  copy(written, other).value();
  CHECK_FALSE(gpu.mark().value().is_complete().value());
  gate.open();
  CHECK(values_of(other) == floats{7, 7, 7, 7});
}

TEMPLATE_TEST_CASE("a release callback waits for a queued copy, and for the event that a use ended with", "",
                   opencl::buffer, opencl::imported_host) {
  const fixture here;
  alignas(4096) const std::array<float, 1024> memory{0, 1, 2, 3};
  const mem buffer = here.ramp_buffer(16);
  const auto calls = std::make_shared<std::atomic<int>>(0);
  const auto imported = [&] {
    import_options options{.allow_snapshot = true, .on_release = [calls] { ++*calls; }};
    if constexpr (std::same_as<TestType, opencl::buffer>) {
      return import_memory<float, TestType>(here.gpu, buffer.get(), dense_nd<1>{4}, std::move(options)).value();
    } else {
      return import_memory<TestType>(here.gpu, memory, dense_nd<1>{4}, std::move(options)).value();
    }
  };
  const auto held_until_open = [&](test::gate& gate, int before) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    CHECK(*calls == before);
    gate.open();
    CHECK(eventually([&] { return calls.use_count() == 1; }));
    CHECK(*calls == before + 1);
  };

  const auto destination = here.new_tensor(4);
  test::gate queue_gate(here.gpu);
  copy(imported(), destination).value();
  held_until_open(queue_gate, 0);
  CHECK(values_of(destination) == floats{0, 1, 2, 3});

  test::gate elsewhere(here.gpu, nullptr);
  use(imported(), access::read).value().end(elsewhere.event()).value();
  held_until_open(elsewhere, 1);
}

TEST_CASE_METHOD(fixture, "host memory is shared where that is known, and else refused or copied as a snapshot") {
  alignas(4096) std::array<float, 1024> memory{1, 2};
  const auto both = [&](bool shares) {
    const auto strict = import_memory<opencl::imported_host>(gpu, memory, dense_nd<1>{2});
    CHECK((shares ? succeeds(strict) : fails(strict, errc::unsupported, {"allow_snapshot"})));
  };
  both(gpu.route(memory_source::host).has_value());
  auto root = import_memory<opencl::imported_host>(gpu, memory, dense_nd<1>{2}, {.allow_snapshot = true}).value();
  const bool shared = root.memory_info().value().sharing == sharing::shared;
  CHECK(shared == gpu.route(memory_source::host).has_value());
  memory[1] = 5;
  CHECK(values_of(clone<opencl::buffer>(gpu, root).value()) == floats{1, shared ? 5.F : 2.F});

  gpu.allow_sources(~memory_source::host);
  both(false);
  root.bind(memory, {.allow_snapshot = true}).value();
  memory[1] = 6;
  CHECK(root.memory_info().value().sharing == sharing::copied);
  CHECK(values_of(root) == floats{1, 5});
  CHECK(fails(map(root, access::write), errc::read_only, {"snapshot"}));
  CHECK(fails(use(root, access::read_write), errc::read_only));
  CHECK(fails(fill(root, 0), errc::read_only));
}

TEST_CASE_METHOD(fixture, "a copy that is allowed also makes up for a missed alignment") {
  alignas(4096) std::array<float, 1024> memory{1, 2, 3};
  const auto rest = std::span{memory}.subspan(1);
  CHECK(fails(import_memory<opencl::imported_host>(gpu, rest, dense_nd<1>{2}, {.alignment = 16}), errc::misaligned));
  const auto root =
      import_memory<opencl::imported_host>(gpu, rest, dense_nd<1>{2}, {.alignment = 16, .allow_snapshot = true})
          .value();
  CHECK(root.memory_info().value().sharing == sharing::copied);
  CHECK(values_of(root) == floats{2, 3});
}

TEST_CASE_METHOD(fixture, "a writer that joins a reader of shared memory leaves the caller's other bytes alone") {
  alignas(4096) std::array<float, 1024> memory{};
  const auto root = import_memory<opencl::imported_host>(gpu, memory, dense_nd<1>{16});
  REQUIRE(root.has_value() == gpu.route(memory_source::host).has_value());
  if (!root) return;
  auto reader = map(*root, access::read).value();
  fill(slice(*root, {0}, {4}).value(), 5).value();
  memory[512] = 7;
  reader.end().value();
  gpu.finish().value();
  CHECK(memory[3] == 5);
  CHECK(memory[512] == 7);
}

TEST_CASE_METHOD(fixture, "finish sees out the release callback of a binding that has ended") {
  alignas(4096) std::array<float, 1024> memory{};
  const auto destination = new_tensor(4);
  std::atomic<int> calls = 0;
  int late = 0;
  for (int round = 1; round <= 100; ++round) {
    const auto slowly = [&] {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      ++calls;
    };
    copy(import_memory<opencl::imported_host>(gpu, memory, dense_nd<1>{4},
                                              {.allow_snapshot = true, .on_release = slowly})
             .value(),
         destination)
        .value();
    gpu.finish().value();
    late += calls == round ? 0 : 1;
  }
  CHECK(late == 0);
}

TEST_CASE_METHOD(fixture, "failed work on another queue is reported once, to its own memory, and hides no other work") {
  const auto failing = [&](const auto& of, auto&& meanwhile) {
    const auto doomed = opencl::object<cl_event>::create("clCreateUserEvent", clCreateUserEvent, gpu.native()).value();
    use(of, access::read).value().end(opencl::event::share(doomed.get()).value()).value();
    meanwhile();
    clSetUserEventStatus(doomed.get(), CL_OUT_OF_RESOURCES);
  };
  const auto root = new_tensor(4);
  failing(root, [] {});
  CHECK(fails(fill(root, 1), errc::driver, {"another queue"}));
  CHECK(succeeds(fill(root, 1)));

  int refused = 0;
  for (int round = 0; round < 20; ++round) {  // a new buffer often gets the handle of the last
    failing(new_tensor(4), [] {});
    refused += fill(new_tensor(4), 1) ? 0 : 1;
  }
  CHECK(refused == 0);

  std::atomic<bool> released = false;
  test::gate running(gpu, nullptr);
  {
    const auto shared = import_memory<float, opencl::buffer>(gpu, ramp_buffer(16).get(), dense_nd<1>{4},
                                                             {.on_release = [&] { released = true; }})
                            .value();
    auto second = use(shared, access::read).value();
    failing(shared, [&] { second.end(running.event()).value(); });
  }
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  CHECK_FALSE(released);
  running.open();
  gpu.finish().value();
  CHECK(released);
}

}  // namespace buffer_test
