// The conformance suite on the Vulkan devices.
#include "support/conformance.hpp"
#include "device/kits.hpp"
#include "fixture.hpp"

#include <haft/vulkan/imported_dma_buf.hpp>

namespace haft::test::vulkan_conformance_test {
namespace {

/// The checks share a context, and so its pipelines.
class vulkan_kit {
 public:
  explicit vulkan_kit(const std::shared_ptr<vulkan_fixture>& on) : rig(*on) {}
  vulkan_kit(const vulkan_kit&) = delete;
  vulkan_kit& operator=(const vulkan_kit&) = delete;
  ~vulkan_kit() { CHECK(succeeds(rig.gpu.finish())); }

  vulkan_fixture& rig;

  void add_one(const auto& used) {
    std::int64_t low = used.offset();
    std::int64_t high = used.offset();
    for (const std::size_t axis : {0U, 1U})
      (used.stride(axis) < 0 ? low : high) += (used.extent(axis) - 1) * used.stride(axis);
    rig.caller().with_bytes(used.native(), 4 * low, 4 * (high - low + 1), true, false,
                            [&](std::byte* first) { add_one_at(reinterpret_cast<float*>(first) - low, used); });
  }
};

/// Its foreign memory starts at an offset in its buffer.
class buffer_kit : public vulkan_kit {
 public:
  using vulkan_kit::vulkan_kit;
  using device = vulkan::buffer;
  const vulkan::context context = rig.gpu;

  ~buffer_kit() { CHECK(succeeds(context.finish())); }

  template <class T>
  VkDescriptorBufferInfo foreign(std::size_t count) {
    constexpr std::size_t lead = 256;
    kept_.push_back(rig.caller().make_buffer(lead + (count * sizeof(T))));
    return {kept_.back().handle.get(), lead, count * sizeof(T)};
  }

 private:
  std::vector<vulkan_caller::buffer> kept_;
};

/// The same device with a source of another type, so that the one compiled suite can take it.
struct host_in_disguise : vulkan::imported_host {
  struct source {
    host_bytes bytes;
  };
  static result<owner> import_from(const context& in, source from, const import_request& request) {
    if (from.bytes.size() < request.bytes) return detail::too_short(request.bytes, from.bytes.size());
    return imported_host::import_from(in, from.bytes, request);
  }
};

/// Its foreign memory starts within a page.
struct host_kit : pages, vulkan_kit {
  using vulkan_kit::vulkan_kit;
  using device = host_in_disguise;
  const vulkan::context context = rig.gpu;

  template <class T>
  device::source foreign(std::size_t count) {
    constexpr std::size_t lead = 256;
    return {pages::foreign<std::byte>(lead + (count * sizeof(T))).subspan(lead)};
  }
};

struct dma_buf_kit : vulkan_kit {
  using vulkan_kit::vulkan_kit;
  using device = vulkan::imported_dma_buf;
  const device::context context{rig.gpu, heap()};

  template <class T>
  dma_buf::buffer foreign(std::size_t count) const {
    return context.heap.allocate(detail::align_up((count * sizeof(T)) + 1, 4096)).value();
  }

  static bool is_real() { return std::getenv("HAFT_TEST_REAL_DMA_BUFS") != nullptr; }
  static dma_buf::heap heap() { return is_real() ? dma_buf::heap{} : dma_buf::heap::memfd(); }
};

TEST_CASE("vulkan::buffer conforms", "[any-gpu]") {
  const auto rig = std::make_shared<vulkan_fixture>();
  CHECK(check_conformance<buffer_kit>(rig).count(conformance::status::skipped) == 0);
}

TEST_CASE("vulkan::buffer conforms on a phone, and where its memory cannot be mapped") {
  const auto rig = std::make_shared<vulkan_fixture>(GENERATE(machine::phone, machine::discrete));
  CHECK(check_conformance<buffer_kit>(rig).count(conformance::status::skipped) == 0);
}

TEST_CASE("vulkan::imported_host conforms", "[any-gpu]") {
  const auto rig = std::make_shared<vulkan_fixture>();
  check_conformance<host_kit>(rig);
}

TEST_CASE("vulkan::imported_dma_buf conforms", "[dma-buf]") {
  const auto rig = std::make_shared<vulkan_fixture>(dma_buf_kit::is_real() ? machine::real : machine::importer);
  check_conformance<dma_buf_kit>(rig);
}

}  // namespace
}  // namespace haft::test::vulkan_conformance_test
