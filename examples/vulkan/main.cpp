// Converts a frame into planes on the GPU, masks some of its rows with a command of its own, and checks the result.
// Usage: vulkan [part of a device's name]
#include <haft/vulkan/vulkan.hpp>

#include <bit>
#include <cstdint>
#include <exception>
#include <iostream>
#include <mutex>
#include <stdexcept>
#include <vector>

namespace {

namespace vulkan = haft::vulkan;

void must(VkResult status) {
  if (status != VK_SUCCESS) throw std::runtime_error("a Vulkan call failed");
}

/// The application's own commands, on the device and the queue that haft works on.
class masker {
 public:
  explicit masker(const vulkan::context& of) : gpu_(of) {
    const VkCommandPoolCreateInfo wanted{VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, nullptr, 0, on_.queue_family};
    must(vkCreateCommandPool(on_.device, &wanted, nullptr, &pool_));
  }
  masker(const masker&) = delete;
  masker& operator=(const masker&) = delete;
  ~masker() {
    static_cast<void>(gpu_.finish());
    vkDestroyCommandPool(on_.device, pool_, nullptr);
  }

  /// Sets each element of a view that has no gaps. It needs no barrier: haft places them.
  void mask(const haft::handle auto& rows, float value) const {
    const auto used = haft::use(rows, haft::access::write).value();
    const VkDescriptorBufferInfo range = used.native();

    const VkCommandBufferAllocateInfo wanted{VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, nullptr, pool_,
                                             VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBuffer commands = nullptr;
    must(vkAllocateCommandBuffers(on_.device, &wanted, &commands));
    const VkCommandBufferBeginInfo begin{VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, nullptr, 0, nullptr};
    must(vkBeginCommandBuffer(commands, &begin));
    vkCmdFillBuffer(commands, range.buffer, range.offset + static_cast<VkDeviceSize>(used.byte_offset()),
                    sizeof value * static_cast<VkDeviceSize>(used.size()), std::bit_cast<std::uint32_t>(value));
    must(vkEndCommandBuffer(commands));

    const VkSubmitInfo batch{VK_STRUCTURE_TYPE_SUBMIT_INFO, nullptr, 0, nullptr, nullptr, 1, &commands, 0, nullptr};
    const std::lock_guard lock(on_.lock);  // it is released before the use ends
    must(vkQueueSubmit(on_.queue, 1, &batch, VK_NULL_HANDLE));
  }

 private:
  vulkan::context gpu_;
  const vulkan::shared_device& on_ = gpu_.native();
  VkCommandPool pool_ = VK_NULL_HANDLE;
};

}  // namespace

int main(int argc, char** argv) try {
  const auto gpu = vulkan::context::open(argc > 1 ? argv[1] : "").value();
  std::cout << gpu.device().name << '\n';

  const auto shade = [](int y, int x, int c) { return static_cast<std::uint8_t>((3 * y) + x + (50 * c)); };
  std::vector<std::uint8_t> pixels(std::size_t{480} * 640 * 3);
  const auto frame = haft::borrow(pixels, haft::dense<480, 640, 3>{}).value();
  for (int y = 0; y < 480; ++y) {
    for (int x = 0; x < 640 * 3; ++x) frame(y, x / 3, x % 3) = shade(y, x / 3, x % 3);
  }

  // The bytes go to the GPU as they are, and one of haft's kernels makes planes of floats from them.
  const auto bytes = haft::allocate<std::uint8_t, vulkan::buffer>(gpu, frame.layout()).value();
  const auto planes = haft::allocate<float, vulkan::buffer>(gpu, haft::dense<3, 480, 640>{}).value();
  haft::copy(frame, bytes).value();
  haft::copy(haft::permute<2, 0, 1>(bytes), planes, haft::affine{.scale = 1.F / 256}).value();

  const masker own(gpu);
  own.mask(haft::slice(planes, {1, 100, 0}, {1, 60, 640}).value(), -1);

  const auto mapped = haft::map(planes, haft::access::read).value();
  int wrong = 0;
  for (int c = 0; c < 3; ++c) {
    for (int y = 0; y < 480; ++y) {
      for (int x = 0; x < 640; ++x) {
        const bool is_masked = c == 1 && y >= 100 && y < 160;
        if (mapped(c, y, x) != (is_masked ? -1 : static_cast<float>(shade(y, x, c)) / 256)) ++wrong;
      }
    }
  }
  std::cout << "converted a 640x480 frame to planes, and masked 60 rows of one: " << wrong << " wrong values\n";
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& failure) {
  std::cerr << "vulkan: " << failure.what() << '\n';
  return 1;
}
