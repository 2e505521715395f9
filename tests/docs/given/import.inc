#include <haft/dma_buf/dma_buf.hpp>
#include <haft/dma_buf/v4l2.hpp>
#include <haft/opencl/imported_dma_buf.hpp>
#include <haft/opencl/opencl.hpp>

#include <iostream>

using namespace haft;

const auto gpu = opencl::context::open().value();

struct video_decoder {
  const opencl::context& gpu;

  ~video_decoder() { gpu.finish().value(); }  // sees out the callbacks that refer to it
  void recycle(int /*id*/) {}
} decoder{gpu};
int id = 0;

const auto foreign = allocate<float, opencl::buffer>(gpu, dense<32>{}).value();
const cl_mem mem = use(foreign, access::read).value().native();

const auto buffer = dma_buf::heap::memfd().allocate(4 << 20).value();
const int fd = buffer.fd();
const auto layout = dma_buf::contiguous_frame(dma_buf::pixel_format::nv12, 1920, 1080).value();

v4l2_format format{};
format.type = V4L2_BUF_TYPE_VIDEO_CAPTURE;
format.fmt.pix.pixelformat = V4L2_PIX_FMT_NV12;
format.fmt.pix.width = 1920;
format.fmt.pix.height = 1080;
const std::uint32_t fourcc = V4L2_PIX_FMT_NV12;
const std::uint64_t modifier = 0;
const int width = 1920;
const int height = 1080;
const std::array<std::uint32_t, 2> offsets{0, 1920 * 1080};
const std::array<std::uint32_t, 2> pitches{1920, 1920};
