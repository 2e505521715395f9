// Vulkan on real dma-bufs. tools/test-dma-buf runs these.
#include "camera/v4l2_camera.hpp"
#include "dma_buf/exporters.hpp"
#include "fixture.hpp"

#include <haft/vulkan/imported_dma_buf.hpp>

#include <future>
#include <thread>

namespace haft::test {
namespace {

using vulkan::imported_dma_buf;

// It is one case, since a pipeline takes long to build in an emulated guest.
TEST_CASE_METHOD(vulkan_fixture, "Vulkan shares real dma-bufs") {
  REQUIRE(succeeds(gpu.route(memory_source::dma_buf)));
  const vgem_buffer vgem;

  for (const dma_buf::buffer& source :
       {dma_buf::heap{}.allocate(1).value(), udmabuf_over(memfd_of(byte_list(4096)).get(), 4096), vgem.get()}) {
    const auto on_host = import_memory<std::uint8_t, dma_buf::memory>({}, source, dense<2, 3>{}).value();
    write_ramp(on_host);
    const auto shared = import_memory<std::uint8_t, imported_dma_buf>(gpu, source, dense<2, 3>{}).value();
    CHECK(shared.memory_info()->sharing == sharing::shared);
    REQUIRE(succeeds(copy(flip<0>(index<0>(shared, 0).value()), index<0>(shared, 1).value())));
    CHECK(values_of(on_host) == byte_list{0, 1, 2, 2, 1, 0});
  }
  CHECK(driver.ownership_transfers() == "ararar");

  {
    INFO("a kernel waits for the work that another device has pending");
    const auto shared = import_memory<std::uint8_t, imported_dma_buf>(gpu, vgem.get(), dense<4>{}).value();
    const auto seen = make<std::uint8_t>(dense<4>{});
    const std::shared_ptr<void> pages(mmap(nullptr, 4096, PROT_WRITE, MAP_SHARED, vgem.get().fd(), 0),
                                      [](void* mapped) { munmap(mapped, 4096); });
    REQUIRE(pages.get() != MAP_FAILED);
    auto producer = std::async(std::launch::async, [&, work = vgem.begin_work(access_mode::write)] {
      std::this_thread::sleep_for(std::chrono::milliseconds(500));
      std::memset(pages.get(), 42, 4);
      return vgem.end_work(work);
    });
    REQUIRE(succeeds(copy(shared, seen)));
    CHECK(values_of(seen) == byte_list(4, 42));
    CHECK(producer.get());
  }

  {
    INFO("a camera's frame is converted where it lies");
    // lavapipe maps each dma-buf for writing, so it takes no fd that is read-only.
    example::v4l2_camera camera(vivid_nodes().front().c_str(), V4L2_PIX_FMT_NV12, O_RDWR);
    const auto frame =
        dma_buf::import_frame<const std::uint8_t, imported_dma_buf>(gpu, camera.ring[camera.dequeue()], camera.layout)
            .value();
    // The sixth of the eight bars is 75% red, which BT.601 codes as 65, 100, 212.
    const auto red = frame.crop({frame.width() * 11 / 32 * 2, frame.height() - 2, 2, 2}).value();
    const auto luma = make<float>(dense<2, 2>{});
    const std::size_t before = driver.calls("vkCmdDispatch");
    REQUIRE(succeeds(copy(red.y(), luma)));
    CHECK(driver.calls("vkCmdDispatch") == before + 1);
    CHECK(std::abs(values_of(luma)[3] - 65) <= 2);
  }

  const auto allocated = allocate<std::uint8_t, imported_dma_buf>(gpu, dense<6>{}).value();
  REQUIRE(succeeds(fill(allocated, 7)));
  CHECK(values_of(allocated) == byte_list(6, 7));
}

}  // namespace
}  // namespace haft::test
