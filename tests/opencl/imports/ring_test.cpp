// The camera example's loop, for long enough to show a leak.
#include "camera/pipeline.hpp"
#include "camera/playback.hpp"
#include "fixture.hpp"
#include "support/allocation_count.hpp"
#include "support/process_maps.hpp"

#include <malloc.h>

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the sanitizers' name
extern "C" [[gnu::weak]] std::size_t __sanitizer_get_current_allocated_bytes();

namespace haft::test::ring_test {
namespace {

/// The whole process's, so the driver's too.
std::size_t heap_bytes() {
  if (&__sanitizer_get_current_allocated_bytes != nullptr) return __sanitizer_get_current_allocated_bytes();
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

float worst_of(example::pipeline<example::playback>& pipeline, int frames) {
  float worst = 0;
  for (int frame = 0; frame < frames; ++frame) worst = std::max(worst, pipeline.next());
  return worst;
}

// haft allocates only with operator new, and PoCL, which is written in C, with malloc. So the count is haft's alone.
// The layer uses operator new, which is why this runs without it.
TEST_CASE("over 10,000 frames fds and memory stay flat, and haft allocates nothing", "[pocl]") {
  const auto gpu = opencl::context::open("Portable Computing Language").value();
  example::playback camera(16, 12);
  std::optional<example::pipeline<example::playback>> pipeline;
  CHECK(allocations_in([&] { pipeline.emplace(gpu, camera, 8); }) > 0);
  float worst = worst_of(*pipeline, 100);
  const int fds = open_fds();
  const std::size_t heap = heap_bytes();
  CHECK(allocations_in([&] { worst = std::max(worst, worst_of(*pipeline, 10'000)); }) == 0);
  CHECK(heap_bytes() < heap + 80'000);  // the driver's threads cache some; a leak of 8 bytes a frame is more
  CHECK(open_fds() == fds);
  CHECK(memfd_mappings() == 4);
  CHECK(worst < 2e-3F);
}

TEST_CASE_METHOD(import_fixture, "a ring is imported once where it can be shared, and is right anywhere", "[all]") {
  example::playback camera(16, 12);
  example::pipeline pipeline(gpu, camera, 8);
  pipeline.next();  // builds the kernel
  const layer::object_counts objects = layer->live();
  layer->forget_calls();
  CHECK(worst_of(pipeline, 20) < 2e-3F);
  const bool shares = !expected.dma_buf_route.empty();
  CHECK(pipeline.memory_info().sharing == (shares ? sharing::shared : sharing::copied));
  CHECK(layer->calls(shares ? expected.dma_buf_import : "clCreateBuffer") == (shares ? 0 : 20));
  CHECK(layer->live() == objects);
}

TEST_CASE_METHOD(import_fixture, "a frame of odd size reaches the device with its last chroma samples", "[all]") {
  const auto layout = dma_buf::contiguous_frame(dma_buf::pixel_format::nv12, 5, 3).value();
  byte_list memory = ramp<std::uint8_t>(27);
  memory.resize(4096);
  const auto frame = dma_buf::import_frame<const std::uint8_t, opencl::imported_dma_buf>(gpu, buffer_of(memory), layout,
                                                                                         {.allow_snapshot = true})
                         .value();
  CHECK(values_of(frame.u()) == byte_list{15, 17, 19, 21, 23, 25});
  CHECK(values_of(frame.v()) == byte_list{16, 18, 20, 22, 24, 26});
}

}  // namespace
}  // namespace haft::test::ring_test
