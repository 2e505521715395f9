// Tests on real dma-bufs. tools/test-dma-buf runs them.
#include "camera/pipeline.hpp"
#include "camera/v4l2_camera.hpp"
#include "exporters.hpp"
#include "support/opencl.hpp"

#include <haft/opencl/imported_dma_buf.hpp>

#include <csignal>
#include <future>

namespace haft::test {
namespace {

using dma_buf::buffer;
using namespace std::chrono_literals;

auto import_bytes(const buffer& from, import_options options = {}) {
  return import_memory<std::uint8_t, dma_buf::memory>({}, from, dense_nd<1>{4}, std::move(options)).value();
}

/// A mapping that haft knows nothing of.
std::shared_ptr<std::uint8_t> map_by_hand(const buffer& of) {
  void* const address = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, of.fd(), 0);
  REQUIRE(address != MAP_FAILED);
  return {static_cast<std::uint8_t*>(address), [](void* mapped) { munmap(mapped, 4096); }};
}

/// Interrupts this thread until the recorder has seen `interrupted`, and then calls `next`.
template <class Next>
std::future<bool> interrupt_then(recorder& system, const char* interrupted, Next next) {
  struct sigaction action{};
  action.sa_handler = [](int) {};
  REQUIRE(sigaction(SIGUSR1, &action, nullptr) == 0);
  return std::async(std::launch::async, [&system, interrupted, next, waiter = pthread_self()] {
    bool seen = false;
    eventually([&] {
      if (!seen) pthread_kill(waiter, SIGUSR1);
      for (const std::string& call : system.take()) seen = seen || call == interrupted;
      return seen;
    });
    return next() && seen;
  });
}

int run(const std::string& command) {
  INFO(command);
  std::fflush(stdout);
  return std::system(command.c_str());
}

TEST_CASE("the system heap gives zeroed whole pages") {
  const buffer made = dma_buf::heap{}.allocate(10'000).value();
  CHECK(made.is_dma_buf());
  CHECK(made.size() == 12'288);
  CHECK(fails(import_memory<std::uint8_t, dma_buf::memory>({}, made, dense_nd<1>{12'289}), errc::too_small, {"12288"}));
  const auto tensor = allocate<std::uint8_t, dma_buf::memory>({}, dense_nd<1>{4}).value();
  CHECK(tensor.memory_info()->route == "dma-buf");
  CHECK(values_of(tensor) == byte_list(4));
}

TEST_CASE("each exporter's buffer is mapped in place, inside a bracket that the kernel accepts") {
  const int before = open_fds();
  {
    const vgem_buffer vgem;
    for (const buffer& source :
         {dma_buf::heap{}.allocate(1).value(), udmabuf_over(memfd_of(byte_list(4096)).get(), 4096), vgem.get()}) {
      const auto other = map_by_hand(source);
      recorder system(source.fd());
      const auto tensor = import_bytes(buffer::share(source.fd()).value(), {.origin = 10});
      write_ramp(tensor, 1);
      CHECK(other.get()[13] == 4);
      other.get()[10] = 9;
      CHECK(values_of(tensor) == byte_list{9, 2, 3, 4});
      CHECK(system.take() ==
            calls{"mmap", "poll out", "START READ WRITE", "END READ WRITE", "poll in", "START READ", "END READ"});
    }
  }
  CHECK(open_fds() == before);
}

TEST_CASE("a memfd that is sealed against writes can be read") {
  const unique_fd fd = memfd_of({1, 2});
  REQUIRE(fcntl(fd.get(), F_ADD_SEALS, F_SEAL_WRITE) == 0);
  const auto tensor =
      import_memory<const std::uint8_t, dma_buf::memory>({}, buffer::share(fd.get()).value(), dense<2>{});
  CHECK(values_of(tensor.value()) == byte_list{1, 2});
}

TEST_CASE("a mapping waits for a pending fence, through a signal") {
  const vgem_buffer vgem;
  const auto other = map_by_hand(vgem.get());
  const std::uint32_t work = vgem.begin_work(access_mode::write);
  recorder system(vgem.get().fd());
  auto producer = interrupt_then(system, "poll in EINTR", [&] {
    other.get()[0] = 42;
    return vgem.end_work(work);
  });
  CHECK(values_of(import_bytes(vgem.get()))[0] == 42);
  CHECK(producer.get());
}

TEST_CASE("a pending reader holds back only writers") {
  const vgem_buffer vgem;
  const std::uint32_t work = vgem.begin_work(access_mode::read);
  CHECK(vgem.get().wait(access_mode::read, 0ms).value());
  CHECK(vgem.get().export_fence(access_mode::read).value().wait(0ms).value());
  CHECK(!vgem.get().wait(access_mode::write, 1ms).value());
  const dma_buf::fence exported = vgem.get().export_fence(access_mode::write).value();
  CHECK(!exported.wait(0ms).value());
  REQUIRE(vgem.end_work(work));
  CHECK(exported.wait(0ms).value());
  CHECK(vgem.get().wait(access_mode::write, 0ms).value());
}

TEST_CASE("a use's sync file stays on the buffer, and holds back the release callback") {
  const vgem_buffer vgem;
  const std::uint32_t work = vgem.begin_work(access_mode::write);
  const buffer target = dma_buf::heap{}.allocate(1).value();
  bool idle_at_release = false;
  auto tensor =
      import_bytes(target, {.on_release = [&] { idle_at_release = target.wait(access_mode::write, 0ms).value(); }});
  REQUIRE(succeeds(use(tensor, access::write).value().end(vgem.get().export_fence(access_mode::read).value())));
  CHECK(!target.wait(access_mode::read, 0ms).value());

  recorder system(target.fd());
  auto device = interrupt_then(system, "poll out EINTR", [&] { return vgem.end_work(work); });
  REQUIRE(succeeds(tensor.unbind()));
  CHECK(idle_at_release);
  CHECK(device.get());
}

TEST_CASE("vivid's colour bars read the same in every format") {
  const auto nodes = vivid_nodes();
  std::vector<std::pair<std::string, std::uint32_t>> formats{{nodes.front(), V4L2_PIX_FMT_NV12},
                                                             {nodes.front(), V4L2_PIX_FMT_NV21},
                                                             {nodes.front(), V4L2_PIX_FMT_YUV420},
                                                             {nodes.front(), V4L2_PIX_FMT_YUYV}};
  if (nodes.size() > 1) {  // the second is multi-planar
    formats.insert(formats.end(), {{nodes[1], V4L2_PIX_FMT_NV12M}, {nodes[1], V4L2_PIX_FMT_YUV420M}});
  }
  for (const auto& [node, fourcc] : formats) {
    CAPTURE(node, fourcc);
    example::v4l2_camera camera(node.c_str(), fourcc);
    const auto& buffers = camera.ring[camera.dequeue()];
    CHECK((buffers.size() > 1 || camera.layout.format == dma_buf::pixel_format{fourcc}));
    CHECK(fails(dma_buf::import_frame<std::uint8_t>({}, buffers, camera.layout), errc::read_only));
    const auto frame = dma_buf::import_frame<const std::uint8_t>({}, buffers, camera.layout).value();
    // The sixth of the eight bars is 75% red, which BT.601 codes as 65, 100, 212.
    const auto red = frame.crop({frame.width() * 11 / 32 * 2, frame.height() - 2, 2, 2}).value();
    CHECK(std::abs(values_of(red.y())[0] - 65) <= 2);
    CHECK(std::abs(values_of(red.u())[0] - 100) <= 2);
    CHECK(std::abs(values_of(red.v())[0] - 212) <= 2);
  }
}

TEST_CASE("the camera example runs on vivid") {
  CHECK(run("'" HAFT_EXAMPLES "/camera/camera' " + vivid_nodes()[0]) == 0);
}

TEST_CASE("the devices example finds that a dma-buf is shared") {
  CHECK(run("'" HAFT_EXAMPLES "/devices/devices' | grep -A1 '^  dma-buf' | grep -q 'tried: shared'") == 0);
}

TEST_CASE_METHOD(opencl_fixture, "OpenCL shares a camera's buffers", "[route]") {
  example::v4l2_camera camera(vivid_nodes().back().c_str(), V4L2_PIX_FMT_NV12M);
  example::pipeline pipeline(gpu, camera, 224);
  CHECK(pipeline.memory_info().sharing == sharing::shared);
  for (int frame = 0; frame < 6; ++frame) CHECK(pipeline.next() < 2e-3F);
}

TEST_CASE_METHOD(opencl_fixture, "OpenCL writes to a dma-buf once its pending fence is signalled", "[route]") {
  const vgem_buffer vgem;
  const auto other = map_by_hand(vgem.get());
  const auto tensor = import_memory<std::uint8_t, opencl::imported_dma_buf>(gpu, vgem.get(), dense_nd<1>{4}).value();
  const std::uint32_t work = vgem.begin_work(access_mode::write);
  recorder system(vgem.get().fd());
  auto producer = interrupt_then(system, "poll out EINTR", [&] {
    other.get()[0] = 42;
    return vgem.end_work(work);
  });
  {
    const auto used = use(tensor, access::read_write).value();
    REQUIRE(clEnqueueCopyBuffer(gpu.queue(), used.native(), used.native(), 0, 3, 1, 0, nullptr, nullptr) == CL_SUCCESS);
  }
  CHECK(producer.get());
  CHECK(values_of(tensor) == byte_list{42, 0, 0, 42});
  CHECK(other.get()[3] == 42);

  const auto allocated = allocate<std::uint8_t, opencl::imported_dma_buf>(gpu, dense_nd<1>{4096}).value();
  write_ramp(allocated);
  CHECK(values_of(allocated) == ramp<std::uint8_t>(4096));
}

TEST_CASE_METHOD(opencl_fixture, "Arm's import is not given a dma-buf's mapping as host memory", "[.arm]") {
  const auto mapped = map_by_hand(dma_buf::heap{}.allocate(1).value());
  CHECK(fails(import_memory<opencl::imported_host>(gpu, std::span{mapped.get(), 4096}, dense_nd<1>{4096}),
              errc::invalid_argument, {"imported_dma_buf"}));
}

// The loader reads its layers once, so each mode is a process.
TEST_CASE("the vendors' routes take real dma-bufs, as the layer plays them") {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  for (const auto& [mode, tags] : {std::pair{"arm", "[route],[arm]"}, {"khr", "[route]"}, {"qcom", "[route]"}}) {
    CHECK(run(detail::join("HAFT_TEST_DEVICE='test layer' OPENCL_LAYERS=\"$HAFT_TEST_LAYER\" HAFT_TEST_DRIVER=", mode,
                           " '", self, "' '", tags, "'")) == 0);
  }
}

}  // namespace
}  // namespace haft::test
