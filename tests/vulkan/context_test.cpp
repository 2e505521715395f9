// Opening and sharing a device, the order of haft's work and the caller's, and a device that is lost.
#include "fixture.hpp"
#include "support/joining_thread.hpp"
#include "support/values.hpp"

#include <atomic>

namespace haft::test::vulkan_context_test {
namespace {

using words = std::vector<std::uint32_t>;

/// A second device on the fixture's GPU, with timeline semaphores and no extension.
class callers_device {
 public:
  explicit callers_device(const vulkan::context& beside) : given(beside.native()) {
    const float priority = 1;
    const VkDeviceQueueCreateInfo queue{
        VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, given.queue_family, 1, &priority};
    const VkPhysicalDeviceTimelineSemaphoreFeatures timelines{
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES, nullptr, VK_TRUE};
    auto wanted = vk::typed<VkDeviceCreateInfo>(VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, &timelines);
    wanted.queueCreateInfoCount = 1;
    wanted.pQueueCreateInfos = &queue;
    vulkan_caller::must(api_.vkCreateDevice(given.physical_device, &wanted, nullptr, &given.device));
    api_.vkGetDeviceQueue(given.device, given.queue_family, 0, &given.queue);
    given.lock = *this;
  }
  callers_device(const callers_device&) = delete;
  callers_device& operator=(const callers_device&) = delete;
  ~callers_device() { api_.vkDestroyDevice(given.device, nullptr); }

  vulkan::shared_device given;
  bool is_locked = false;

  void lock() { is_locked = true; }
  void unlock() { is_locked = false; }

 private:
  vk::instance_functions api_{given.get_instance_proc_addr, given.instance};
};

TEST_CASE_METHOD(vulkan_fixture, "a Vulkan device is opened by a part of its name or its maker's", "[any-gpu]") {
  const vulkan::device_info& found = gpu.device();
  CHECK(vulkan::context::open(found.name.substr(1, 5))->device().name == found.name);
  CHECK(vulkan::context::open(found.vendor)->device().vendor == found.vendor);
  CHECK(fails(vulkan::context::open("no such GPU"), errc::no_device, {"no such GPU", found.name}));
}

TEST_CASE("a headless context takes a family that only computes, if there is one") {
  constexpr VkQueueFlags draws = VK_QUEUE_GRAPHICS_BIT, computes = VK_QUEUE_COMPUTE_BIT, copies = VK_QUEUE_TRANSFER_BIT;
  const auto chosen = [](std::initializer_list<VkQueueFlags> all) {
    std::vector<VkQueueFamilyProperties> families;
    for (const VkQueueFlags flags : all) families.push_back({flags, 1, 0, {}});
    return vk::choose_family(families);
  };
  CHECK(chosen({draws | computes, copies, computes | copies}) == 2);
  CHECK(chosen({draws, draws | computes}) == 1);
  CHECK_FALSE(chosen({draws, copies}));
}

TEST_CASE("a machine without a Vulkan loader, driver or device gets advice", "[any-gpu]") {
  played_driver driver;
  driver.refuse = [](std::string_view call) {
    return call == "vkCreateInstance" ? VK_ERROR_INCOMPATIBLE_DRIVER : VK_SUCCESS;
  };
  CHECK(fails(try_open_vulkan(), errc::no_device, {"no Vulkan driver", "apt install"}));
  driver.refuse = [](std::string_view call) {
    return call == "vkEnumeratePhysicalDevices" ? VK_ERROR_INITIALIZATION_FAILED : VK_SUCCESS;
  };
  CHECK(fails(try_open_vulkan(), errc::no_device, {"no Vulkan device"}));
  vk::loader() = nullptr;
  CHECK(fails(try_open_vulkan(), errc::no_device, {"no Vulkan loader"}));
}

TEST_CASE_METHOD(vulkan_fixture, "a Vulkan device that is described wrongly is refused", "[any-gpu]") {
  const auto share_with = [&](auto change) {
    vulkan::shared_device given = gpu.native();
    change(given);
    return vulkan::context::share(given);
  };
  CHECK(fails(vulkan::context::share({}), errc::invalid_argument, {"instance"}));
  CHECK(fails(share_with([](auto& given) { given.queue = nullptr; }), errc::invalid_argument, {"queue"}));
  CHECK(fails(share_with([](auto& given) { given.queue_family = 99; }), errc::invalid_argument, {"99"}));
  CHECK(fails(share_with([](auto& given) { given.api_version = VK_API_VERSION_1_0; }), errc::unsupported, {"1.1"}));
  CHECK(fails(gpu.wait_for({}), errc::invalid_argument, {"semaphore"}));
}

TEST_CASE_METHOD(vulkan_fixture, "haft works on the caller's device, and holds the caller's lock on its queue",
                 "[any-gpu]") {
  callers_device own(gpu);
  int unlocked = 0;
  driver.refuse = [&](std::string_view call) {
    if (call.starts_with("vkQueue") != own.is_locked) ++unlocked;
    return VK_SUCCESS;
  };
  {
    const auto shared = vulkan::context::share(own.given).value();
    CHECK(shared.native().device == own.given.device);
    CHECK(fails(shared.route(memory_source::host), errc::unsupported, {"VK_EXT_external_memory_host", "not enabled"}));
    CHECK(fails(allocate<float, vulkan::buffer>(shared, dense<4>{}, {.allocator = vulkan::shareable(shared)}),
                errc::unsupported, {"VK_KHR_external_memory_fd"}));
    const auto made = allocate<std::uint32_t, vulkan::buffer>(shared, dense<3>{}).value();
    REQUIRE(succeeds(fill(made, 7)));
    CHECK(values_of(made) == words{7, 7, 7});
  }
  driver.refuse = {};
  CHECK(driver.calls("vkQueueSubmit") != 0);
  CHECK(unlocked == 0);
}

TEST_CASE_METHOD(vulkan_fixture, "haft's queue waits for the caller's timeline semaphore, and signals it",
                 "[any-gpu]") {
  const callers_device own(gpu);
  const vulkan_caller user(own.given);
  const VkSemaphoreTypeCreateInfo timeline{VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, nullptr,
                                           VK_SEMAPHORE_TYPE_TIMELINE, 0};
  const VkSemaphoreCreateInfo wanted{VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &timeline, 0};
  const auto gate = vk::owned_semaphore::create(user.api, "a semaphore", user.api.vkCreateSemaphore, &wanted).value();
  const auto function = [&](const char* name) { return own.given.get_instance_proc_addr(own.given.instance, name); };

  const auto shared = vulkan::context::share(own.given).value();
  const auto there = allocate<std::uint32_t, vulkan::buffer>(shared, dense<2>{}).value();
  words back(2);
  REQUIRE(succeeds(shared.wait_for(gate.get(), 1)));
  CHECK(succeeds(fill(there, 5)));
  const auto read = vulkan::copy_async(there, borrow(back, dense<2>{}).value());
  const auto signalled = shared.signal(gate.get(), 2);
  CHECK((read && !read->is_complete().value_or(true)));
  CHECK(back == words{0, 0});

  const VkSemaphoreSignalInfo open{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, gate.get(), 1};
  reinterpret_cast<PFN_vkSignalSemaphore>(function("vkSignalSemaphore"))(own.given.device, &open);
  REQUIRE(succeeds(signalled.value().wait()));
  CHECK(back == words{5, 5});
  std::uint64_t reached = 0;
  reinterpret_cast<PFN_vkGetSemaphoreCounterValue>(function("vkGetSemaphoreCounterValue"))(own.given.device, gate.get(),
                                                                                           &reached);
  CHECK(reached == 2);
}

TEST_CASE_METHOD(vulkan_fixture, "haft places the barriers around the caller's work", "[any-gpu]") {
  const auto first = make<std::uint32_t>(dense<4>{});
  const auto second = make<std::uint32_t>(dense<4>{});
  const std::array<std::function<void()>, 2> writers{
      [&] { fill(first, 1).value(); }, [&] { caller().fill_words(use(first, access::write).value(), 2); }};
  lag();
  for (const std::size_t earlier : {0U, 1U}) {
    for (const std::size_t later : {0U, 1U}) {
      const auto run = [&] {
        writers[earlier]();
        writers[later]();
        const result<void> copied = copy(first, second);
        return detail::first_error(gpu.finish(), copied);
      };
      INFO(earlier << " and then " << later);
      REQUIRE(succeeds(run()));
      CHECK(values_of(second) == words(4, later == 0 ? 1 : 2));
      CHECK(driver.take_complaints().empty());
      if (!played_driver::has_layers()) continue;
      driver.drops_barriers = true;  // to show that the layers would tell
      static_cast<void>(run());
      driver.drops_barriers = false;
      CHECK_FALSE(driver.take_complaints().empty());
    }
  }
}

TEST_CASE_METHOD(vulkan_fixture, "a Vulkan buffer outlives its tensor for as long as commands need it", "[any-gpu]") {
  lag();
  auto written = make<std::uint32_t>(dense<64>{});
  auto used = make<std::uint32_t>(dense<64>{});
  REQUIRE(succeeds(fill(written, 1)));
  caller().fill_words(use(used, access::write).value(), 2);
  REQUIRE(succeeds(written.free()));
  REQUIRE(succeeds(used.free()));
  CHECK(driver.calls("vkDestroyBuffer") == 0);
  REQUIRE(succeeds(gpu.finish()));
  CHECK(driver.calls("vkDestroyBuffer") == 2);
}

TEST_CASE_METHOD(vulkan_fixture, "a program that runs far ahead of its GPU is held back", "[any-gpu]") {
  const auto to = make<std::uint32_t>(dense<700, 2, 2>{});
  lag();
  words expected;
  for (std::int64_t i = 0; i < 700; ++i) {
    expected.insert(expected.end(), {0, 0, 0, 0});
    expected[expected.size() - 4] = expected[expected.size() - 2] = static_cast<std::uint32_t>(i);
  }
  REQUIRE(succeeds(fill(to, 0)));
  for (std::int64_t i = 0; i < 700; ++i) {  // each with arguments of its own
    fill(slice(to, {i, 0, 0}, {1, 2, 1}).value(), static_cast<std::uint32_t>(i)).value();
  }
  CHECK(driver.calls("vkCreateFence") == vk::command_queue::most_slots);
  CHECK(values_of(to) == expected);
}

TEST_CASE_METHOD(vulkan_fixture, "a Vulkan context waits for another's event, and runs callbacks", "[any-gpu]") {
  const auto other = try_open_vulkan().value();
  const auto here = make<std::uint32_t>(dense<2>{});
  const auto there = allocate<std::uint32_t, vulkan::buffer>(other, dense<2>{}).value();
  words between(2);
  const auto on_host = borrow(between, dense<2>{}).value();
  lag();
  const auto read = vulkan::copy_async(here, on_host, vulkan::fill_async(here, 9).value()).value();
  int runs = 0;
  REQUIRE(succeeds(read.on_complete([&] { ++runs; })));
  CHECK(runs == 0);
  REQUIRE(succeeds(vulkan::copy_async(on_host, there, read)));
  CHECK(values_of(there) == words{9, 9});
  REQUIRE(succeeds(gpu.finish()));
  CHECK(runs == 1);
}

TEST_CASE("a lost Vulkan device is an error in every call, and still lets go of everything") {
  vulkan_fixture rig(GENERATE(machine::real, machine::phone, machine::discrete));
  const auto there = rig.make<std::uint32_t>(dense<4>{});
  words here(4);
  const auto on_host = borrow(here, dense<4>{}).value();
  int releases = 0;
  auto bound = import_memory<std::uint32_t, vulkan::buffer>(rig.gpu, rig.caller().keep_buffer(16), dense<4>{},
                                                            {.on_release = [&] { ++releases; }})
                   .value();
  rig.lag();
  REQUIRE(succeeds(fill(bound, 3)));
  const auto read = vulkan::copy_async(bound, on_host).value();
  rig.driver.is_lost = true;

  const auto is_lost = [](const auto& outcome) {
    return fails(outcome, errc::driver, {"VK_ERROR_DEVICE_LOST"}) &&
           outcome.error().driver_code() == VK_ERROR_DEVICE_LOST;
  };
  if (GENERATE(false, true)) CHECK(is_lost(fill(there, 1)));  // so that either a submission or a wait finds it out
  CHECK(is_lost(read.wait()));
  CHECK(is_lost(read.is_complete()));
  CHECK(here == words(4));
  CHECK(is_lost(rig.gpu.finish()));
  CHECK(is_lost(rig.gpu.mark()));
  CHECK(is_lost(map(there, access::read)));
  CHECK(is_lost(use(there, access::read)));
  CHECK(is_lost(copy(there, on_host)));
  CHECK(is_lost(copy(on_host, there)));
  CHECK(is_lost(copy(bound, there)));
  CHECK(succeeds(bound.unbind()));
  CHECK(releases == 1);
}

TEST_CASE("threads share one Vulkan context", "[threads]") {
  vulkan_fixture rig(GENERATE(machine::phone, machine::discrete));
  std::atomic<int> wrong = 0;
  const auto work = [&](int first) {
    for (int turn = 0; turn < 30; ++turn) {
      const auto from = rig.make<std::uint32_t>(dense<64>{});
      const auto to = rig.make<std::uint32_t>(dense<64>{});
      write_ramp(from, first + turn);
      copy(flip<0>(from), to).value();
      words back(64);
      vulkan::copy_async(flip<0>(to), borrow(back, dense<64>{}).value()).value().wait().value();
      if (back != values_of(from) || back[0] != static_cast<std::uint32_t>(first + turn)) ++wrong;
    }
  };
  {
    const joining_thread one([&] { work(1); });
    const joining_thread two([&] { work(2); });
    work(3);
  }
  CHECK(wrong == 0);
}

}  // namespace
}  // namespace haft::test::vulkan_context_test
