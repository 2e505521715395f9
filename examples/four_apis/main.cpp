// Vulkan writes a frame, CUDA converts it, and OpenCL and OpenGL ES read the result, all in the GPU's own memory.
// It needs a GPU that has all four APIs. Usage: four_apis [FRAMES]
#include <haft/cuda/cuda.hpp>
#include <haft/gles/gles.hpp>
#include <haft/opencl/opencl.hpp>
#include <haft/vulkan/vulkan.hpp>

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>

namespace {

namespace cuda = haft::cuda;
namespace gles = haft::gles;
namespace opencl = haft::opencl;
namespace vulkan = haft::vulkan;
using u8 = std::uint8_t;

constexpr std::int64_t height = 1080;
constexpr std::int64_t width = 1920;
constexpr std::int64_t travel = 251;  // The camera pans over so many columns of the scene, and starts again.
constexpr std::int64_t step = 8;      // Readers keep one pixel of every so many rows.
constexpr std::int64_t samples = height / step;

u8 shade(std::int64_t y, std::int64_t x, std::int64_t channel) { return static_cast<u8>(3 * y + x + 85 * channel); }

auto make_scene(const vulkan::context& gpu) {
  const auto scene = haft::allocate<u8, vulkan::buffer>(gpu, haft::dense_nd<3>{height, width + travel, 3}).value();
  auto pixels = haft::map(scene, haft::access::write).value();
  for (std::int64_t y = 0; y < height; ++y) {
    for (std::int64_t x = 0; x < width + travel; ++x) {
      for (std::int64_t channel = 0; channel < 3; ++channel) pixels(y, x, channel) = shade(y, x, channel);
    }
  }
  pixels.end().value();
  return haft::view(scene);
}

/// Reads all of each frame, and keeps samples of its last column on the GPU, to be checked at the end.
template <class Buffer>
class reader {
 public:
  reader(const typename Buffer::context& gpu, const auto& shared, std::int64_t frames)
      : planes_(haft::import_memory<Buffer>(gpu, shared).value()),
        halves_(haft::allocate<haft::f16, Buffer>(gpu, planes_.layout()).value()),
        log_(haft::allocate<float, Buffer>(gpu, haft::dense_nd<3>{frames, 3, samples}).value()) {}

  void read(std::int64_t frame) const {
    haft::copy(planes_, halves_).value();
    const auto column = haft::index<2>(halves_, width - 1).value();
    haft::copy(haft::slice(column, {0, 0}, {3, samples}, {1, step}).value(), haft::index<0>(log_, frame).value())
        .value();
  }

  std::int64_t wrong_samples() const {
    const auto seen = haft::map(log_, haft::access::read).value();
    std::int64_t wrong = 0;
    for (std::int64_t frame = 0; frame < log_.extent(0); ++frame) {
      for (std::int64_t i = 0; i < 3 * samples; ++i) {
        const u8 right = shade(i / 3 * step, width - 1 + frame % travel, i % 3);
        if (seen(frame, i % 3, i / 3) != static_cast<float>(right) / 256) ++wrong;
      }
    }
    return wrong;
  }

 private:
  haft::tensor<float, haft::dense_nd<3>, haft::imported, Buffer> planes_;
  haft::tensor<haft::f16, haft::dense_nd<3>, haft::owned, Buffer> halves_;
  haft::tensor<float, haft::dense_nd<3>, haft::owned, Buffer> log_;
};

struct usage {
  std::ptrdiff_t fds = std::distance(std::filesystem::directory_iterator("/proc/self/fd"), {});
  long resident_kib = 0;

  usage() {
    long all_pages = 0;
    std::ifstream("/proc/self/statm") >> all_pages >> resident_kib;
    resident_kib *= sysconf(_SC_PAGESIZE) / 1024;
  }
};

}  // namespace

int main(int argc, char** argv) try {
  const std::int64_t frames = argc > 1 ? std::stoll(argv[1]) : 10'000;
  if (frames < 100) throw std::invalid_argument("give 100 frames or more");
  const auto vk = vulkan::context::open().value();
  const auto cu = cuda::context::open().value();
  const auto cl = opencl::context::open().value();
  const auto gl = gles::context::open().value();
  const auto current = gl.make_current().value();
  std::cout << vk.device().name << '\n';

  // Two allocations, each of which several APIs open. An import that cannot share is an error, and never a copy.
  const haft::allocate_options shareable{.allocator = vulkan::shareable(vk)};
  const auto pixels = haft::allocate<u8, vulkan::buffer>(vk, haft::dense_nd<3>{height, width, 3}, shareable).value();
  const auto pixels_on_cuda = haft::import_memory<cuda::buffer>(cu, pixels).value();
  const auto planes = haft::allocate<float, cuda::buffer>(cu, haft::dense_nd<3>{3, height, width}, shareable).value();
  const reader<opencl::buffer> on_opencl(cl, planes, frames);
  const reader<gles::buffer> on_gles(gl, planes, frames);
  const auto scene = make_scene(vk);

  // Nothing here waits or signals: haft orders each call after the last one on the same memory.
  const auto run = [&](std::int64_t first, std::int64_t end) {
    for (std::int64_t frame = first; frame < end; ++frame) {
      haft::copy(haft::slice(scene, {0, frame % travel, 0}, {height, width, 3}).value(), pixels).value();
      haft::copy(haft::permute<2, 0, 1>(pixels_on_cuda), planes, haft::affine{.scale = 1.F / 256}).value();
      on_opencl.read(frame);
      on_gles.read(frame);
    }
    gl.finish().value();
  };

  // In the first tenth of the frames, kernels are built and the drivers' pools fill.
  const std::int64_t timed = frames - frames / 10;
  run(0, frames - timed);
  const usage before;
  const auto start = std::chrono::steady_clock::now();
  run(frames - timed, frames);
  const std::chrono::duration<double, std::micro> took = std::chrono::steady_clock::now() - start;
  const usage after;

  const std::int64_t wrong = on_opencl.wrong_samples() + on_gles.wrong_samples();
  std::cout << frames << " frames of 1920x1080, " << took.count() / static_cast<double>(timed) << " us each, " << wrong
            << " wrong samples\n"
            << "over the last " << timed << ": " << before.fds << " fds, then " << after.fds << "; "
            << before.resident_kib << " KiB resident, then " << after.resident_kib << '\n';
  return wrong == 0 && after.fds <= before.fds && after.resident_kib < before.resident_kib + 4096 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "four_apis: " << failure.what() << '\n';
  return 1;
}
