// Shareable memory between two Vulkan devices, dma-bufs, and Vulkan in the run-time layer.
#include "dma_buf/files.hpp"
#include "fixture.hpp"
#include "runtime/support.hpp"

#include <haft/vulkan/imported_dma_buf.hpp>

namespace haft::test::vulkan_sharing_test {
namespace {

/// One device fills a tensor again and again, and the other reads its end each time.
void pass_back_and_forth(vulkan_fixture& rig) {
  const auto other = try_open_vulkan().value();
  const auto seen = allocate<float, vulkan::buffer>(other, dense<40, 3>{}).value();
  const auto run = [&] {
    auto here = rig.make<float>(dense<1 << 20>{}, {.allocator = vulkan::shareable(rig.gpu)});
    const auto there = import_memory<vulkan::buffer>(other, here).value();
    for (std::int64_t turn = 0; turn < 40; ++turn) {
      fill(here, static_cast<float>(turn)).value();
      copy(slice(there, {(1 << 20) - 3}, {3}).value(), index<0>(seen, turn).value()).value();
    }
    here.free().value();
    CHECK(values_of(slice(there, {0}, {2}).value()) == floats{39, 39});
  };
  const auto finish = [&] { return detail::first_error(rig.gpu.finish(), other.finish()); };
  rig.lag();
  run();  // a driver may open files of its own, as for each new fence
  REQUIRE(succeeds(finish()));
  run();
  REQUIRE(succeeds(finish()));
  const auto fds = open_fds();
  run();
  REQUIRE(succeeds(finish()));
  CHECK(open_fds() == fds);
  floats expected;
  for (int turn = 0; turn < 40; ++turn) expected.insert(expected.end(), 3, static_cast<float>(turn));
  CHECK(values_of(seen) == expected);
}

TEST_CASE_METHOD(vulkan_fixture, "two Vulkan devices share memory, by semaphores if the driver exports those",
                 "[any-gpu]") {
  pass_back_and_forth(*this);
  CHECK((driver.calls("vkImportSemaphoreFdKHR") != 0) == shared_state(gpu).driver->sharing()->makes_semaphores());
}

TEST_CASE("two Vulkan devices order their work by played semaphores") {
  vulkan_fixture rig(machine::importer);
  pass_back_and_forth(rig);
  CHECK(rig.driver.calls("vkImportSemaphoreFdKHR") >= 4);
  CHECK(rig.driver.calls("vkImportSemaphoreFdKHR") == 2 * rig.driver.calls("vkGetSemaphoreFdKHR"));
}

TEST_CASE_METHOD(vulkan_fixture, "Vulkan's exported fd is imported again, and a wrong one is refused", "[any-gpu]") {
  const auto made = make<float>(dense<4>{}, {.allocator = vulkan::shareable(gpu)});
  write_ramp(made);
  REQUIRE(succeeds(gpu.finish()));
  const shareable_memory sent = export_memory(made).value();
  CHECK((::fcntl(sent.fd(), F_GETFD) & FD_CLOEXEC) != 0);
  const auto receive = [&](int fd, const shareable_memory::description& described) {
    return import_memory<float, vulkan::buffer>(gpu, shareable_memory::share(fd, described).value(), dense<4>{});
  };
  CHECK(values_of(receive(sent.fd(), sent.describe()).value()) == ramp<float>(4));

  const auto fds = open_fds();
  shareable_memory::description wrong = sent.describe();
  wrong.allocation.memory_type = 31;
  CHECK(fails(receive(sent.fd(), wrong), errc::invalid_argument, {"type 31"}));
  CHECK_FALSE(receive(dma_buf::heap::memfd().allocate(4096)->fd(), sent.describe()));
  CHECK(open_fds() == fds);
}

TEST_CASE("Vulkan takes a dma-buf over for each access, and hands it back") {
  const vulkan_fixture rig(machine::importer);
  const dma_buf::buffer frame = dma_buf::heap::memfd().allocate(4096).value();
  const auto by_camera = import_memory<std::uint8_t, dma_buf::memory>({}, frame, dense<2, 3>{}).value();
  write_ramp(by_camera);
  const auto shared =
      import_memory<const std::uint8_t, vulkan::imported_dma_buf>(rig.gpu, frame, dense<2, 3>{}).value();
  CHECK(shared.memory_info()->route == "VK_EXT_external_memory_dma_buf");
  const auto planes = rig.make<float>(dense<3, 2>{});
  REQUIRE(succeeds(copy(permute<1, 0>(shared), planes)));
  CHECK(rig.driver.ownership_transfers() == "ar");
  CHECK(rig.driver.calls("vkCmdDispatch") == 1);
  CHECK(values_of(planes) == floats{0, 3, 1, 4, 2, 5});
}

TEST_CASE_METHOD(vulkan_fixture, "an any_tensor goes to Vulkan and back", "[any-gpu]") {
  const any_tensor buffer = allocate<vulkan::buffer>(gpu, f32_info({3, 2})).value();
  REQUIRE(succeeds(copy(permute(ramp_of<std::uint8_t>({2, 3}), {1, 0}).value(), buffer)));
  REQUIRE(succeeds(fill(index(buffer, 0, 1).value(), 9)));
  CHECK(read(clone<host>({}, clone(buffer).value()).value()) == floats{0, 3, 9, 9, 2, 5});
  const VkDescriptorBufferInfo native = use<vulkan::buffer>(buffer, access::read).value().native();
  CHECK(read(import_memory<vulkan::buffer>(gpu, native, f32_info({2}), {.origin = 4}).value()) == floats{2, 5});
}

TEST_CASE_METHOD(vulkan_fixture, "an edge from the host to Vulkan exports its memory, or else copies", "[any-gpu]") {
  factory_registry registry;
  registry.add(make_factory("cpu", {.granularity = 4096}).value()).value();
  registry.add(make_factory<vulkan::buffer>(gpu, "buffer").value()).value();
  registry.add(make_factory<vulkan::imported_host>(gpu, "shared").value()).value();
  const any_tensor produced = holding(registry.find("cpu")->allocate(f32_info({3})).value(), floats{1, 2, 3});
  for (const bool may_share : {true, false}) {
    gpu.allow_sources(may_share ? memory_source::all : memory_source::none);
    const auto plan = plan_edge(registry, {"in", {"cpu"}}, {"out", {"buffer", "shared"}}).value();
    auto connected = edge::connect(registry, plan, produced).value();
    CHECK(connected.run().value() == (may_share ? edge_strategy::exported : edge_strategy::copy));
    const any_tensor result = registry.find("buffer")->allocate(f32_info({3})).value();
    REQUIRE(succeeds(copy(connected.output(), result)));
    CHECK(read(result) == floats{1, 2, 3});
  }
}

}  // namespace
}  // namespace haft::test::vulkan_sharing_test
