// Each test is tagged with the drivers that it applies to; meson.build says which tags each mode of the layer runs.
#include "fixture.hpp"

#include <optional>

namespace haft::test::dma_buf_test {
namespace {

using device = opencl::imported_dma_buf;
using properties = std::vector<std::int64_t>;

class fd_fixture : public import_fixture {
 public:
  dma_buf::buffer buffer = buffer_of(ramp<std::uint8_t>(4096));

  dma_buf::buffer read_only_buffer() const {
    return dma_buf::buffer::share(reopen(buffer.fd(), O_RDONLY).get()).value();
  }
};

const dma_buf::frame_layout small_nv12{dma_buf::pixel_format::nv12, 4, 2, {{{0, 8}, {32, 8}}}};

TEST_CASE_METHOD(fd_fixture, "a dma-buf that is reported as shared is shared both ways", "[fd][arm-old][qcom-ion]") {
  const auto tensor = import_fd(buffer, 4, {.origin = 100, .allow_snapshot = true}).value();
  CHECK(tensor.memory_info()->sharing == sharing::shared);
  CHECK(tensor.memory_info()->route == expected.dma_buf_route);
  write_file(buffer.fd(), 101, {7});
  CHECK(seen_by_device(tensor) == byte_list{100, 7, 102, 103});
  increment(tensor);
  CHECK(values_of(tensor) == byte_list{101, 8, 103, 104});
  CHECK(read_file(buffer.fd(), 99, 6) == byte_list{99, 101, 8, 103, 104, 104});
}

TEST_CASE_METHOD(fd_fixture, "with no extension an fd is unsupported, unless it may be copied", "[discrete]") {
  CHECK(fails(import_fd(buffer, 4), errc::unsupported,
              {"unsupported", "cl_khr_external_memory_dma_buf", "allow_snapshot"}));
  CHECK(fails(allocate<std::uint8_t, device>({gpu, dma_buf::heap::memfd()}, dense_nd<1>{4}), errc::unsupported));
  CHECK(import_fd(buffer, 4, {.allow_snapshot = true}).value().memory_info()->sharing == sharing::copied);
}

TEST_CASE_METHOD(import_fixture, "a snapshot is taken inside the bracket, and then stands still", "[all]") {
  recorded_buffer source;
  gpu.allow_sources(~memory_source::dma_buf);
  CHECK(fails(import_fd(source.buffer, 4), errc::unsupported, {"allow_sources"}));
  const auto snapshot = import_fd(source.buffer, 4, {.origin = 8, .allow_snapshot = true}).value();
  CHECK(source.system.take() == calls{"mmap", "poll in", "START READ", "END READ"});
  write_file(source.fd.get(), 8, {0});
  CHECK(snapshot.memory_info()->sharing == sharing::copied);
  CHECK(seen_by_device(snapshot) == byte_list{8, 9, 10, 11});
  CHECK(values_of(snapshot) == byte_list{8, 9, 10, 11});
  CHECK(fails(use(snapshot, access::write), errc::read_only, {"snapshot"}));
  CHECK(source.system.take().empty());
}

TEST_CASE_METHOD(fd_fixture, "asking gives the answer that binding does", "[all]") {
  const dma_buf::buffer being_written = buffer_of(byte_list(4096));
  const auto writer =
      use(import_memory<std::uint8_t, dma_buf::memory>({}, being_written, dense_nd<1>{1}).value(), access::write)
          .value();
  for (const memory_source allowed : {memory_source::all, memory_source::none}) {
    gpu.allow_sources(allowed);
    for (const auto& source :
         {buffer, read_only_buffer(), being_written, buffer_of(byte_list(64)), buffer_of(byte_list(63))}) {
      for (const bool allow_snapshot : {false, true}) {
        auto tensor = unbound<std::uint8_t, device>(gpu, dense_nd<1>{64}).value();
        const auto asked = tensor.can_bind(source, {.allow_snapshot = allow_snapshot});
        CHECK(!tensor.has_memory());
        CHECK(succeeds(asked).text == succeeds(tensor.bind(source, {.allow_snapshot = allow_snapshot})).text);
        if (asked) CHECK(*asked == tensor.memory_info().value().sharing);
      }
    }
  }
}

TEST_CASE_METHOD(fd_fixture, "the driver sees no short buffer, and a read-only fd only as read-only", "[fd]") {
  CHECK(fails(import_fd(buffer, 4097), errc::too_small, {"4097", "4096"}));
  CHECK(fails(import_fd(read_only_buffer(), 4), errc::read_only));
  CHECK(succeeds(import_fd(buffer, 0)));
  CHECK(layer->calls(expected.dma_buf_import) == 0);
  const auto tensor = import_fd<const std::uint8_t>(read_only_buffer(), 4).value();
  CHECK((last_call(expected.dma_buf_import).flags & CL_MEM_READ_ONLY) != 0);
  CHECK(seen_by_device(tensor) == byte_list{0, 1, 2, 3});
  CHECK(values_of(tensor) == byte_list{0, 1, 2, 3});
}

TEST_CASE_METHOD(fd_fixture, "a tensor keeps its fd, and no round of imports leaks one", "[fd]") {
  const int before = open_fds();
  int refused = 0;
  for (int round = 0; round < 100; ++round) {
    const auto tensor = import_fd(buffer_of(byte_list(128, 7)), round % 2 == 0 ? 4 : 129);
    refused += tensor ? 0 : 1;
    if (tensor) CHECK(values_of(*tensor) == byte_list(4, 7));
  }
  CHECK(refused == 50);
  eventually([&] { return open_fds() == before; });
  CHECK(open_fds() == before);
}

TEST_CASE_METHOD(import_fixture, "mappings are bracketed, and kernels wait for fences", "[fd]") {
  recorded_buffer source;
  const auto tensor = import_fd(source.buffer, 4).value();
  write_ramp(tensor, 5);
  source.system.take();
  write_ramp(tensor, 1);
  CHECK(values_of(tensor) == byte_list{1, 2, 3, 4});
  CHECK(source.system.take() ==
        calls{"poll out", "START READ WRITE", "END READ WRITE", "poll in", "START READ", "END READ"});

  increment(tensor);
  const bool kernels_run_on_cpu = expected.mode == "strict";
  CHECK(source.system.take() ==
        (kernels_run_on_cpu ? calls{"poll out", "poll out", "START READ WRITE", "END READ WRITE"} : calls{"poll out"}));

  source.system.fail_next({0, EIO});
  CHECK(fails(map(tensor, access::write), errc::driver, {"DMA_BUF_IOCTL_SYNC"}));
  source.system.fail_next({EIO});
  CHECK(fails(use(tensor, access::write), errc::driver, {"fence"}));
  CHECK(seen_by_device(tensor) == byte_list{2, 3, 4, 5});
}

TEST_CASE_METHOD(fd_fixture, "mappings of a dma-buf are counted, and keep a writing device out", "[fd]") {
  const auto tensor = import_fd(buffer, 4, {.origin = 1}).value();
  layer->fail_any_call(1, CL_OUT_OF_RESOURCES);
  CHECK(fails(map(tensor, access::read), errc::driver));
  CHECK(succeeds(use(tensor, access::write)));

  auto first = map(tensor, access::read).value();
  auto second = map(tensor, access::read).value();
  REQUIRE(succeeds(first.end()));
  CHECK(second(3) == 4);
  CHECK(fails(use(tensor, access::write), errc::busy));
  write_ramp(tensor, 20);
  CHECK(read_file(buffer.fd(), 1, 4) ==
        byte_list{20, 21, 22, 23});  // at once, though a reader came first and is still here
  REQUIRE(succeeds(second.end()));
  {
    const auto writing = map(tensor, access::write).value();
    CHECK(fails(use(tensor, access::read), errc::busy));
  }
  const auto used = use(slice<0>(tensor, 0, 1).value(), access::write).value();
  CHECK(fails(map(slice<0>(tensor, 3, 1).value(), access::read), errc::busy));
  CHECK(layer->maps().empty());
  CHECK((layer->calls("clEnqueueUnmapMemObject") != 0) == (expected.mode == "qcom"));
}

TEST_CASE_METHOD(fd_fixture, "a dma-buf's release callback runs once, after views, mappings and kernels", "[fd]") {
  std::atomic<int> released = 0;
  std::atomic<std::uint8_t> at_release = 0;
  const auto note = [&] {
    std::uint8_t value = 0;
    at_release = pread(buffer.fd(), &value, 1, 3) == 1 ? value : 0;
    ++released;
  };
  auto root = import_fd(buffer, 4, {.on_release = note}).value();
  auto whole = view(root);
  root = {};
  CHECK(values_of(whole) == byte_list{0, 1, 2, 3});
  gate held(gpu);
  increment(whole);
  whole = {};
  CHECK(released == 0);
  held.open();
  REQUIRE(eventually([&] { return released != 0; }));
  CHECK(released == 1);
  CHECK(at_release == 4);
}

TEST_CASE_METHOD(fd_fixture, "without a callback, the end of a binding waits for its kernels", "[fd]") {
  auto tensor = import_fd(buffer, 4).value();
  increment(tensor);
  layer->forget_calls();
  REQUIRE(succeeds(tensor.bind(buffer_of(byte_list(128, 9)))));
  CHECK(layer->calls("clFinish") == 1);
  CHECK(read_file(buffer.fd(), 0, 4) == byte_list{1, 2, 3, 4});
  CHECK(seen_by_device(tensor) == byte_list(4, 9));
}

TEST_CASE_METHOD(fd_fixture, "an fd import that fails at any call leaks nothing and runs no callback", "[all]") {
  const bool shares = !expected.dma_buf_route.empty();
  std::atomic<int> released = 0;
  int imported = 0;
  CHECK(fail_each_call([&]() -> result<void> {
          const auto frame = dma_buf::import_frame<const std::uint8_t, device>(
              gpu, std::array{buffer_of(byte_list(128)), buffer_of(byte_list(128))}, small_nv12,
              {.allow_snapshot = !shares, .on_release = [&] { ++released; }});
          HAFT_TRY(frame);
          ++imported;
          HAFT_TRY(use(frame->y(), access::read));
          HAFT_TRY(map(frame->u(), access::read));
          return {};
        }) >= (shares ? 5 : 3));
  eventually([&] { return released == imported; });
  CHECK(released == imported);
}

TEST_CASE_METHOD(fd_fixture, "a frame in one buffer is one import, whose crops kernels see", "[fd]") {
  const dma_buf::buffer again = dma_buf::buffer::share(buffer.fd()).value();
  const auto frame =
      dma_buf::import_frame<const std::uint8_t, device>(gpu, std::array{buffer, again}, small_nv12).value();
  CHECK(layer->calls(expected.dma_buf_import) == 1);
  CHECK(frame.sharing() == sharing::shared);
  const auto right = frame.crop({2, 0, 2, 2}).value();
  CHECK(seen_by_device(right.planes()[1]) == byte_list{34, 35});
  CHECK(values_of(right.y()) == byte_list{2, 3, 10, 11});
  const auto y = use(right.y(), access::read).value();
  const auto v = use(right.v(), access::read).value();
  CHECK(y.native() == v.native());
  CHECK(v.offset() == 35);
}

TEST_CASE_METHOD(fd_fixture, "an allocation from a heap is shared, and has any padding that the route needs", "[fd]") {
  const auto tensor = allocate<std::uint8_t, device>({gpu, dma_buf::heap::memfd()}, dense_nd<1>{4}).value();
  CHECK(tensor.memory_info()->route == expected.dma_buf_route);
  increment(tensor);
  CHECK(values_of(tensor) == byte_list(4, 1));
}

TEST_CASE_METHOD(fd_fixture, "two imports over one mapping are never in use at once", "[strict][qcom]") {
  const auto first = use(import_fd(buffer, 4).value(), access::read).value();
  CHECK(fails(use(import_fd(buffer, 4).value(), access::read), errc::busy, {"same bytes"}));
}

TEST_CASE_METHOD(fd_fixture, "Arm's dma-buf import has the plain properties", "[arm]") {
  CHECK(succeeds(import_fd(buffer, 4)));
  CHECK(last_call("clImportMemoryARM").properties == properties{0x40B2, 0x40B4});
  CHECK(last_call("clImportMemoryARM").size == 4096);
}

TEST_CASE_METHOD(import_fixture, "protected memory reaches kernels, and never the host", "[arm]") {
  using secure = opencl::protected_dma_buf;
  recorded_buffer source;
  const auto frame = dma_buf::import_frame<std::uint8_t, secure>(gpu, source.buffer, small_nv12).value();
  CHECK(frame.y().memory_info()->route == expected.protected_route);
  CHECK(last_call("clImportMemoryARM").properties == properties{0x40B2, 0x40B4, 0x40B5, CL_TRUE});
  CHECK((last_call("clImportMemoryARM").flags & CL_MEM_HOST_NO_ACCESS) != 0);
  increment(frame.planes()[1]);
  REQUIRE(succeeds(gpu.finish()));
  CHECK(read_file(source.fd.get(), 32, 4) == byte_list{33, 34, 35, 36});
  CHECK(source.system.take() == calls{"poll out"});

  const std::array<cl_queue_properties, 3> profiling{CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  const auto queue = opencl::object<cl_command_queue>::create("a queue", clCreateCommandQueueWithProperties,
                                                              gpu.native(), gpu.device().id, profiling.data());
  const auto profiled = opencl::context::share(gpu.native(), queue.value().get()).value();
  CHECK(fails(dma_buf::import_frame<std::uint8_t, secure>(profiled, source.buffer, small_nv12), errc::unsupported,
              {"profiling"}));
}

TEST_CASE_METHOD(import_fixture, "protected memory is not copied, even where that is allowed", "[all]") {
  recorded_buffer source;
  if (!expected.protected_route.empty()) gpu.allow_sources(~memory_source::protected_dma_buf);
  CHECK(fails(import_fd<std::uint8_t, opencl::protected_dma_buf>(source.buffer, 4, {.allow_snapshot = true}),
              errc::unsupported));
  CHECK(source.system.take().empty());
}

TEST_CASE_METHOD(fd_fixture, "external memory gets its own fd, and is acquired once around all its uses", "[khr]") {
  const auto tensor = import_fd<const std::uint8_t>(buffer, 4).value();
  const properties given = last_call("clCreateBufferWithProperties").properties;
  REQUIRE(given.size() == 2);
  CHECK(given[0] == 0x2067);
  CHECK(given[1] != buffer.fd());
  auto first = use(tensor, access::read).value();
  auto second = use(tensor, access::read).value();
  CHECK(layer->calls("clEnqueueAcquireExternalMemObjectsKHR") == 1);
  REQUIRE(succeeds(first.end()));
  CHECK(layer->calls("clEnqueueReleaseExternalMemObjectsKHR") == 0);
  CHECK(fails(map(tensor, access::read), errc::busy));
  REQUIRE(succeeds(second.end()));
  CHECK(layer->calls("clEnqueueReleaseExternalMemObjectsKHR") == 1);
  const auto mapped = map(tensor, access::read).value();
  CHECK(fails(use(tensor, access::read), errc::busy));
}

TEST_CASE_METHOD(fd_fixture, "the driver is not given fd 0, though standard input is closed", "[intel]") {
  const unique_fd input(dup(0));
  close(0);
  const auto tensor = import_fd(buffer, 4);
  CHECK_FALSE(is_open(0));
  dup2(input.get(), 0);
  CHECK(seen_by_device(tensor.value()) == byte_list{0, 1, 2, 3});
}

TEST_CASE_METHOD(fd_fixture, "a driver's refusal of a memfd says what it was given", "[arm][khr][qcom]") {
  layer->fail_call(expected.dma_buf_import, 1, CL_INVALID_VALUE);
  CHECK(fails(import_fd(buffer, 4), errc::driver, {expected.dma_buf_import, "memfd"}));
}

TEST_CASE_METHOD(fd_fixture, "a driver that does not know the query of handle types takes no dma-buf", "[intel]") {
  layer->fail_call("clGetDeviceInfo", 1, CL_INVALID_VALUE);
  CHECK(fails(import_fd(buffer, 4), errc::unsupported, {"unsupported"}));
}

TEST_CASE_METHOD(fd_fixture, "Qualcomm's import has its padding and the buffer's cache policy", "[qcom]") {
  CHECK(gpu.route(memory_source::dma_buf).value().end_padding == 64);
  CHECK(gpu.route(memory_source::dma_buf).value().alignment == 4096);
  CHECK(fails(import_fd(buffer, 4033), errc::too_small, {"64", "4033", "4096"}));
  CHECK(succeeds(import_fd(buffer, 4032)));
  CHECK(last_call("clCreateBuffer").properties == properties{0x411D, 0x40A5, buffer.fd()});

  const auto uncached = dma_buf::buffer::share(buffer.fd(), dma_buf::caching::uncached).value();
  CHECK(fails(import_fd(uncached, 4), errc::driver));  // a memfd is cached, and the layer knows
  CHECK(last_call("clCreateBuffer").properties == properties{0x411D, 0x40A4, uncached.fd()});
  CHECK(layer->take_violations().size() == 1);

  const auto frame = dma_buf::import_frame<const std::uint8_t, device>(
      gpu, std::array{buffer, buffer_of(byte_list(36))}, small_nv12, {.allow_snapshot = true});
  CHECK(frame.value().sharing() == sharing::copied);
  CHECK(frame->y().memory_info()->sharing == sharing::shared);
}

}  // namespace
}  // namespace haft::test::dma_buf_test
