// The kernel's own exporters of dma-bufs. A missing device fails the test.
#pragma once

#include "files.hpp"

#include <linux/udmabuf.h>

#include <filesystem>
#include <fstream>

namespace haft::test {

inline unique_fd open_node(const std::string& path) {
  unique_fd fd(open(path.c_str(), O_RDWR | O_CLOEXEC));
  INFO(path << " is needed; tools/test-dma-buf provides it");
  REQUIRE(fd.get() >= 0);
  return fd;
}

inline dma_buf::buffer udmabuf_over(int memfd, std::size_t size) {
  REQUIRE(fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK) == 0);
  udmabuf_create request{static_cast<std::uint32_t>(memfd), UDMABUF_FLAGS_CLOEXEC, 0, size};
  return dma_buf::buffer::adopt(ioctl(open_node("/dev/udmabuf").get(), UDMABUF_CREATE, &request)).value();
}

/// One page from the virtual GPU, on which it can leave work pending. The kernel ends such work after ten seconds.
/// The requests are those of drm.h and vgem_drm.h, which the kernel's headers of a distribution leave to libdrm.
class vgem_buffer {
 public:
  const dma_buf::buffer& get() const { return buffer_; }

  std::uint32_t begin_work(access_mode mode) const {
    return request<0x41>(std::array<std::uint32_t, 4>{handle_, writes(mode) ? 1U : 0U})[2];
  }

  /// For any thread.
  bool end_work(std::uint32_t fence) const {
    std::array<std::uint32_t, 2> which{fence};
    return ioctl(card_.get(), _IOW('d', 0x42, decltype(which)), &which) == 0;
  }

 private:
  static std::string find_card() {
    for (const char* folder : {"/sys/devices/platform/vgem/drm", "/sys/devices/faux/vgem/drm"}) {
      std::error_code absent;
      for (const auto& entry : std::filesystem::directory_iterator(folder, absent)) {
        const std::string name = entry.path().filename();
        if (name.starts_with("card")) return "/dev/dri/" + name;
      }
    }
    return "vgem's card";
  }

  template <unsigned Number, class Fields>
  Fields request(Fields fields) const {
    REQUIRE(ioctl(card_.get(), _IOWR('d', Number, Fields), &fields) == 0);
    return fields;
  }

  unique_fd card_ = open_node(find_card());
  std::uint32_t handle_ = request<0xB2>(std::array<std::uint32_t, 8>{32, 32, 32})[4];  // a dumb buffer
  dma_buf::buffer buffer_ =
      dma_buf::buffer::adopt(
          static_cast<int>(request<0x2D>(std::array<std::uint32_t, 3>{handle_, O_RDWR | O_CLOEXEC})[2]))
          .value();
};

/// The capture nodes of the virtual camera, in order.
inline std::vector<std::string> vivid_nodes() {
  std::vector<std::string> nodes;
  std::error_code absent;
  for (const auto& entry : std::filesystem::directory_iterator("/sys/class/video4linux", absent)) {
    std::string name;
    std::ifstream(entry.path() / "name") >> name;
    if (name.starts_with("vivid") && name.ends_with("vid-cap")) nodes.push_back("/dev" / entry.path().filename());
  }
  std::sort(nodes.begin(), nodes.end());
  INFO("the vivid camera is needed; tools/test-dma-buf provides it");
  REQUIRE(!nodes.empty());
  return nodes;
}

}  // namespace haft::test
