// Streams from a V4L2 device into a ring of buffers, which it exports as dma-bufs.
#pragma once

#include <haft/dma_buf/buffer.hpp>
#include <haft/dma_buf/v4l2.hpp>

#include <fcntl.h>
#include <sys/ioctl.h>

#include <array>
#include <cstdio>
#include <memory>
#include <system_error>
#include <vector>

namespace example {

class v4l2_camera {
 public:
  haft::dma_buf::frame_layout layout;                    // of the frame that was dequeued last
  std::vector<std::vector<haft::dma_buf::buffer>> ring;  // each frame has one buffer, or one for each plane
  haft::image::color_space color;

  /// A driver that lacks the wanted format chooses another, and then YUYV is asked for.
  explicit v4l2_camera(const char* path, std::uint32_t wanted = V4L2_PIX_FMT_NV12, std::uint32_t fd_mode = O_RDONLY)
      : file_(std::fopen(path, "r+e")) {
    if (!file_) throw std::system_error(errno, std::generic_category(), path);
    const bool is_multi =
        (call("VIDIOC_QUERYCAP", VIDIOC_QUERYCAP, v4l2_capability{}).device_caps & V4L2_CAP_VIDEO_CAPTURE_MPLANE) != 0;
    type_ = is_multi ? V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE : V4L2_BUF_TYPE_VIDEO_CAPTURE;
    format_ = set_format(wanted);
    if (!haft::dma_buf::from_v4l2(format_)) format_ = set_format(V4L2_PIX_FMT_YUYV);
    layout = haft::dma_buf::from_v4l2(format_).value();
    color = haft::dma_buf::color_space_of(format_).value();

    v4l2_requestbuffers request{};
    request.count = 4;
    request.type = type_;
    request.memory = V4L2_MEMORY_MMAP;
    ring.resize(call("VIDIOC_REQBUFS", VIDIOC_REQBUFS, request).count);
    for (std::uint32_t index = 0; index < ring.size(); ++index) {
      for (std::uint32_t plane = 0; plane < (is_multi ? format_.fmt.pix_mp.num_planes : 1U); ++plane) {
        const v4l2_exportbuffer which{type_, index, plane, fd_mode | O_CLOEXEC, -1, {}};
        ring[index].push_back(haft::dma_buf::buffer::adopt(call("VIDIOC_EXPBUF", VIDIOC_EXPBUF, which).fd).value());
      }
      requeue(index);
    }
    call("VIDIOC_STREAMON", VIDIOC_STREAMON, type_);
  }

  /// Waits for a frame, and gives its place in the ring. It skips those that the driver marks as damaged, and gives up
  /// if they keep coming.
  std::size_t dequeue() {
    constexpr int most_skipped = 30;
    for (int skipped = 0;; ++skipped) {
      const v4l2_buffer filled = call("VIDIOC_DQBUF", VIDIOC_DQBUF, slot(0));
      const auto found = haft::dma_buf::from_v4l2(format_, filled);
      if (!found) requeue(filled.index);
      if (found || skipped == most_skipped) {
        layout = found.value();
        return filled.index;
      }
    }
  }
  void requeue(std::size_t index) { call("VIDIOC_QBUF", VIDIOC_QBUF, slot(index)); }

 private:
  struct close_file {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  template <class Request, class Argument>
  Argument call(const char* name, Request request, Argument argument) {
    while (ioctl(fileno(file_.get()), request, &argument) != 0) {
      if (errno != EINTR) throw std::system_error(errno, std::generic_category(), name);
    }
    return argument;
  }

  v4l2_format set_format(std::uint32_t fourcc) {
    v4l2_format format{.type = type_, .fmt = {}};
    format = call("VIDIOC_G_FMT", VIDIOC_G_FMT, format);
    format.fmt.pix.pixelformat = fourcc;  // the multi-planar format has it in the same place
    return call("VIDIOC_S_FMT", VIDIOC_S_FMT, format);
  }

  v4l2_buffer slot(std::size_t index) {
    v4l2_buffer buffer{};
    buffer.index = static_cast<std::uint32_t>(index);
    buffer.type = type_;
    buffer.memory = V4L2_MEMORY_MMAP;
    if (type_ == V4L2_BUF_TYPE_VIDEO_CAPTURE_MPLANE) {
      buffer.m.planes = planes_.data();
      buffer.length = VIDEO_MAX_PLANES;
    }
    return buffer;
  }

  std::unique_ptr<std::FILE, close_file> file_;
  std::uint32_t type_ = 0;
  v4l2_format format_{};
  std::array<v4l2_plane, VIDEO_MAX_PLANES> planes_{};
};

}  // namespace example
