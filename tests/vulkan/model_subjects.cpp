// The Vulkan devices as subjects of the model. HAFT_TEST_VULKAN_MACHINE names the machine that the driver plays.
#include "fixture.hpp"
#include "model/add_subject.hpp"

#include <haft/vulkan/imported_dma_buf.hpp>

namespace haft::test::model::on_vulkan {
namespace {

/// One for all the devices, so that they copy to each other on it.
std::shared_ptr<vulkan_fixture> shared_fixture() {
  static std::weak_ptr<vulkan_fixture> last;
  if (auto alive = last.lock()) return alive;
  const std::map<std::string_view, machine> machines{{"real", machine::real},
                                                     {"phone", machine::phone},
                                                     {"discrete", machine::discrete},
                                                     {"importer", machine::importer}};
  const char* const name = std::getenv("HAFT_TEST_VULKAN_MACHINE");
  auto made = std::make_shared<vulkan_fixture>(machines.at(name != nullptr ? name : "real"));
  last = made;
  return made;
}

class on_fixture {
 public:
  const std::shared_ptr<vulkan_fixture> rig = shared_fixture();

  std::vector<value> read(const auto& used) const {
    const used_range range(used);
    std::vector<value> values;
    rig->caller().with_bytes(used.native(), range.begin, range.bytes, false, true, [&](const std::byte* found) {
      values = gather(reinterpret_cast<const value*>(found) + range.origin, used.layout());
    });
    return values;
  }
  void write(const auto& used, value first) const {
    const used_range range(used);
    rig->caller().with_bytes(used.native(), range.begin, range.bytes, true, true, [&](std::byte* found) {
      scatter(reinterpret_cast<value*>(found) + range.origin, used.layout(), first);
    });
  }
  void allow_sharing(bool allowed) const { rig->gpu.allow_sources(allowed ? memory_source::all : memory_source::none); }

  result<void> finish() const {
    HAFT_TRY(rig->gpu.finish());
    const std::vector<std::string> complaints = rig->driver.take_complaints();
    return complaints.empty() ? result<void>{} : error(errc::driver, complaints.front());
  }
};

class buffer_kit : public on_fixture {
 public:
  using device = vulkan::buffer;
  const vulkan::context context = rig->gpu;

  void add_foreign(std::span<const value> contents) {
    ranges_.push_back(rig->caller().keep_buffer(contents.size_bytes(), contents.data()));
  }
  VkDescriptorBufferInfo source(int foreign) const { return nth(ranges_, foreign); }
  VkDescriptorBufferInfo native(int foreign) const { return source(foreign); }
  void peek(int foreign, std::span<value> start) const {
    rig->caller().with_bytes(source(foreign), 0, std::ssize(std::as_bytes(start)), false, true,
                             [&](const std::byte* found) { std::memcpy(start.data(), found, start.size_bytes()); });
  }

 private:
  std::vector<VkDescriptorBufferInfo> ranges_;
};

struct host_kit : foreign_pages, on_fixture {
  using device = vulkan::imported_host;
  const vulkan::context context = rig->gpu;
};

struct dma_buf_kit : foreign_memfds, on_fixture {
  using device = vulkan::imported_dma_buf;
  const device::context context{rig->gpu, dma_buf::heap::memfd()};
};

[[maybe_unused]] const bool are_added = [] {
  subjects_on_request()["vulkan::buffer"] = [](std::vector<subject>& all) {
    add_gpu<buffer_kit>(all, {.excludes = {.by_root = true, .stays_written = true, .guards_readers = true},
                              .borrows = true,
                              .queues_copies = true,
                              .calls_back_late = true});
  };
  subjects_on_request()["vulkan::imported_host"] = [](std::vector<subject>& all) {
    add_gpu<host_kit>(all, {.excludes = {.by_root = true, .maps_writable = true},
                            .queues_copies = true,
                            .calls_back_late = true,
                            .shares = true});
  };
  subjects_on_request()["vulkan::imported_dma_buf"] = [](std::vector<subject>& all) {
    add_gpu<dma_buf_kit>(all, {.excludes = {.by_buffer = true, .by_root = true, .acquires = true},
                               .queues_copies = true,
                               .calls_back_late = true,
                               .shares = true});
  };
  return true;
}();

}  // namespace
}  // namespace haft::test::model::on_vulkan
