// Each Vulkan call that can fail, and each of haft's own allocations, is failed in turn.
#include "dma_buf/files.hpp"
#include "faults/scenarios.hpp"
#include "fixture.hpp"

#include <haft/vulkan/imported_dma_buf.hpp>

#include <climits>

namespace haft::test::faults::on_vulkan {
namespace {

class vulkan_fault final : public counted_fault {
 public:
  explicit vulkan_fault(played_driver& of) : driver_(of) {
    of.refuse = [this](std::string_view call) {
      // haft repeats these until they work, and they are tested below.
      const bool is_repeated = call == "vkGetFenceStatus" || call == "vkWaitForFences" || call == "vkQueueWaitIdle" ||
                               call == "vkInvalidateMappedMemoryRanges";
      // Every trial makes the same calls up to its failure, however fast the device is.
      if (call == "vkGetFenceStatus" && !has_struck() && !heap_fault().has_struck()) return VK_NOT_READY;
      return !is_repeated && fails_now() ? VK_ERROR_OUT_OF_DEVICE_MEMORY : VK_SUCCESS;
    };
  }
  vulkan_fault(const vulkan_fault&) = delete;
  vulkan_fault& operator=(const vulkan_fault&) = delete;
  ~vulkan_fault() { driver_.refuse = {}; }

  std::string_view name() const override { return "a Vulkan call"; }
  bool explains(const error& returned) const override {
    const bool is_pinning = returned.message().starts_with("the allocator has no");  // an allocator gives no reason
    return returned.code() == errc::out_of_memory &&
           (returned.driver_code() == VK_ERROR_OUT_OF_DEVICE_MEMORY || is_pinning);
  }
  bool is_of_driver() const override { return true; }

 private:
  played_driver& driver_;
};

/// A context and a dma-buf keep memory for their next call, so the heap is checked when a whole case has ended.
class balanced_heap {
 public:
  balanced_heap() = default;
  balanced_heap(const balanced_heap&) = delete;
  balanced_heap& operator=(const balanced_heap&) = delete;
  ~balanced_heap() { CHECK(live_heap_blocks() == blocks_); }

 private:
  std::ptrdiff_t blocks_ = live_heap_blocks();
};

/// The trials share a context. When that has gone, the played driver looks for objects that are left.
void sweep_on(vulkan_fixture& rig, const std::function<void(trial&)>& run) {
  vulkan_fault calls(rig.driver);
  const auto check = [&] { REQUIRE(succeeds(rig.gpu.finish())); };
  for (fault* const of : {static_cast<fault*>(&calls), &heap_fault()}) {
    sweep(*of, run, {.afterwards = check, .shares_context = true});
  }
}

void sweep_vulkan(machine played, const std::function<void(trial&, vulkan_fixture&)>& run) {
  vulkan_fixture rig(played);
  const int fds = open_fds();
  sweep_on(rig, [&](trial& t) { run(t, rig); });
  CHECK(open_fds() == fds);
}

TEST_CASE("opening Vulkan and its first kernel survive each failure") {
  played_driver driver(machine::phone);
  vulkan_fault calls(driver);
  const auto scenario = [](trial& t) {
    const vulkan::context gpu = t.step(try_open_vulkan);
    const auto all = whole(t.step([&] { return allocate<float, vulkan::buffer>(gpu, dense_nd<2>{2, 2}); }));
    t.step([&] { return fill(cut(all, {0, 1, 2, 1}), 7); });
  };
  const auto check = [&] { REQUIRE(driver.live_objects() == 0); };
  sweep(calls, scenario, {.afterwards = check, .only_once = true});
}

TEST_CASE_METHOD(balanced_heap, "Vulkan's tensors survive each failure") {
  sweep_vulkan(GENERATE(machine::phone, machine::discrete), [](trial& t, const vulkan_fixture& rig) {
    roots<any>(t, erased<vulkan::buffer>(t, rig.gpu));
    nested_mappings<any>(t, erased<vulkan::buffer>(t, rig.gpu));
  });
}

TEST_CASE_METHOD(balanced_heap, "Vulkan's groups and ports survive each failure") {
  host_frame frame{};
  sweep_vulkan(machine::phone, [&](trial& t, const vulkan_fixture& rig) {
    groups<any>(t, erased<vulkan::buffer>(t, rig.gpu));
    ports<any>(t, erased<vulkan::buffer>(t, rig.gpu), frame);
  });
}

TEST_CASE_METHOD(balanced_heap, "Vulkan's copies survive each failure") {
  const auto scenario = GENERATE(0, 1, 2, 3);
  sweep_vulkan(scenario < 2 ? machine::phone : machine::discrete, [&](trial& t, const vulkan_fixture& rig) {
    const any::context gpu = erased<vulkan::buffer>(t, rig.gpu);
    if (scenario == 0) copies_in_place<any>(t, gpu);
    if (scenario == 1) round_trip<any>(t, gpu, {1, 0, 4, 8});
    if (scenario == 2) round_trip<any>(t, gpu, {1, 2, 4, 8}, host_order::transposed, vulkan::pinned(rig.gpu));
    if (scenario == 3) conversion<any>(t, gpu);
  });
}

TEST_CASE_METHOD(balanced_heap, "asynchronous calls on Vulkan survive each failure") {
  sweep_vulkan(machine::discrete, [](trial& t, const vulkan_fixture& rig) {
    const auto sent = new_matrix<host>(t, {}, 4, 8, counting);
    const auto back = new_matrix<host>(t, {}, 4, 8, other);
    const auto root = whole(t.step([&] { return allocate<float, vulkan::buffer>(rig.gpu, dense_nd<2>{4, 8}); }));
    t.step([&] { return vulkan::copy_async(flip<1>(sent), root); });
    t.step([&] {
      return vulkan::copy_async(flip<1>(root), back).and_then([](const vulkan::event& done) { return done.wait(); });
    });
    expect_values(t, whole(back), counting);
  });
}

template <class Device, class Source>
void sweep_imports(const std::array<Source, 2>& frames) {
  sweep_vulkan(machine::importer, [&](trial& t, const vulkan_fixture& rig) {
    imports<any>(t, erased<Device>(t, rig.gpu),
                 [&](std::size_t nth) { return calls_of<Device>::erase_source(frames[nth]); });
  });
}

TEST_CASE_METHOD(balanced_heap, "Vulkan's imports survive each failure") {
  std::array<host_frame, 2> pages{};
  sweep_imports<vulkan::imported_host>(
      std::array<host_bytes, 2>{std::as_writable_bytes(std::span(pages[0].data(), pages[0].size())),
                                std::as_writable_bytes(std::span(pages[1].data(), pages[1].size()))});
  const dma_buf::heap heap = dma_buf::heap::memfd();
  sweep_imports<vulkan::imported_dma_buf>(std::array{heap.allocate(4096).value(), heap.allocate(4096).value()});
}

TEST_CASE_METHOD(balanced_heap, "memory that two Vulkan devices share survives each failure") {
  vulkan_fixture rig(machine::importer);
  const vulkan::context reader = try_open_vulkan().value();
  const int fds = open_fds();
  sweep_on(rig, [&](trial& t) {
    const auto here = t.step([&] {
      return allocate<float, vulkan::buffer>(rig.gpu, dense_nd<2>{4, 8}, {.allocator = vulkan::shareable(rig.gpu)});
    });
    const auto there = t.step([&] { return import_memory<vulkan::buffer>(reader, here); });
    t.step([&] { return fill(whole(here), 3); });
    expect_values(t, whole(there), slope{3});
  });
  CHECK(succeeds(reader.finish()));
  CHECK(open_fds() == fds);
}

TEST_CASE("a Vulkan wait that lacks memory is repeated, and in the end counts as a lost device") {
  const std::string_view failing = GENERATE("vkGetFenceStatus", "vkWaitForFences", "vkInvalidateMappedMemoryRanges");
  vulkan_fixture rig(machine::phone);
  const auto there = rig.make<float>(dense_nd<2>{2, 2});
  int failures = 2;
  rig.driver.refuse = [&](std::string_view call) {
    if (call == failing && failures-- > 0) return VK_ERROR_OUT_OF_HOST_MEMORY;
    return call == "vkGetFenceStatus" ? VK_NOT_READY : VK_SUCCESS;
  };
  REQUIRE(succeeds(fill(there, 4)));
  CHECK(map(there, access::read).value()(1, 1) == 4);
  CHECK(failures < 0);
  if (failing != "vkInvalidateMappedMemoryRanges") return;
  failures = INT_MAX;
  CHECK(fails(map(there, access::read), errc::out_of_memory, {"VK_ERROR_OUT_OF_HOST_MEMORY"}));
  rig.driver.refuse = {};
  CHECK(fails(rig.gpu.finish(), errc::out_of_memory, {"stopped"}));
}

}  // namespace
}  // namespace haft::test::faults::on_vulkan
