// Where Vulkan's tensors lie, and how the host reaches them.
#include "fixture.hpp"
#include "support/values.hpp"

#include <algorithm>

namespace haft::test::vulkan_memory_test {
namespace {

using bytes = std::vector<std::uint8_t>;
using line = tensor<std::uint8_t, dense_nd<1>, owned, vulkan::buffer>;

dense_nd<1> of_length(std::int64_t count) { return dense_nd<1>{count}; }

bytes counted(std::size_t count) {
  bytes values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<std::uint8_t>(i % 251);
  return values;
}

TEST_CASE("each use of memory gets the Vulkan type that suits it") {
  using kinds = vk::memory_types;
  using enum vk::memory_use;
  constexpr VkMemoryPropertyFlags local = kinds::local, combined = kinds::visible | kinds::coherent;
  const auto types = [](bool is_discrete, std::initializer_list<VkMemoryPropertyFlags> all) {
    VkPhysicalDeviceMemoryProperties made{};
    for (const VkMemoryPropertyFlags flags : all) made.memoryTypes[made.memoryTypeCount++] = {flags, 0};
    return kinds(made, is_discrete);
  };
  const kinds card = types(true, {0, local | combined, local, combined, combined | kinds::cached});
  CHECK(card.choose(tensors) == 2);
  CHECK(card.choose(arguments) == 1);
  CHECK(card.choose(staging) == 4);
  CHECK(card.choose(staging, 0b01111) == 3);
  CHECK_FALSE(card.is_mappable(1));

  const kinds phone = types(
      false, {local | VK_MEMORY_PROPERTY_PROTECTED_BIT, local | combined, local | kinds::visible | kinds::cached});
  CHECK(phone.choose(tensors) == 2);
  CHECK(phone.choose(exported) == 1);
  CHECK_FALSE(phone.choose(pinned));

  const kinds board = types(false, {local | combined});
  CHECK(board.choose(staging) == 0);
  CHECK(board.is_mappable(0));
}

TEST_CASE("a thousand tensors fit in a phone's few allocations, and give them back") {
  const vulkan_fixture rig(machine::phone);
  std::vector<line> all;
  for (int i = 0; i < 1000; ++i) {
    fill(all.emplace_back(rig.make<std::uint8_t>(of_length(std::int64_t{4} * (1 + (i * 37 % 5000))))), i % 200).value();
  }
  const std::size_t allocations = rig.driver.calls("vkAllocateMemory");
  CHECK(allocations <= 3);
  for (int i = 0; i < 1000; i += 2) {  // into the gaps
    line& one = all[static_cast<std::size_t>(i)];
    one.free().value();
    one.allocate().value();
    fill(one, i % 200).value();
  }
  CHECK(rig.driver.calls("vkAllocateMemory") == allocations);
  int wrong = 0;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto mapped = map(all[i], access::read).value();
    if (mapped(0) != i % 200 || mapped(mapped.extent(0) - 1) != i % 200) ++wrong;
  }
  CHECK(wrong == 0);

  all.clear();
  result<line> next = rig.make<std::uint8_t>(of_length(std::int64_t{200} << 20));  // these are never touched
  for (; next; next = allocate<std::uint8_t, vulkan::buffer>(rig.gpu, of_length(std::int64_t{200} << 20))) {
    all.push_back(std::move(*next));
  }
  CHECK(all.size() == 16);
  CHECK(fails(next, errc::out_of_memory, {"only 16 allocations"}));
  all.clear();
  CHECK(rig.driver.live_allocations() == 0);
}

TEST_CASE("memory that the host can see is mapped in place, and other memory is staged") {
  const machine played = GENERATE(machine::real, machine::phone, machine::discrete);
  const vulkan_fixture rig(played);
  const line there = rig.make<std::uint8_t>(of_length(1000));
  write_ramp(there);
  const line twin = rig.make<std::uint8_t>(of_length(1000));
  REQUIRE(succeeds(copy(there, twin)));
  CHECK(values_of(twin) == ramp<std::uint8_t>(1000));
  CHECK(rig.gpu.device().maps_directly == (played != machine::discrete));
  CHECK(rig.driver.calls("vkCmdCopyBuffer") == (played == machine::discrete ? 3 : 1));
  CHECK(rig.driver.calls("vkFlushMappedMemoryRanges") == (played == machine::phone ? 1 : 0));
}

TEST_CASE("a mapping of memory that is not coherent keeps what another is writing") {
  vulkan_fixture rig(machine::phone);
  const line root = rig.make<std::uint8_t>(of_length(1024));
  const VkDescriptorBufferInfo whole = use(root, access::read).value().native();
  const auto part = [&](VkDeviceSize first) {
    return borrow<std::uint8_t, vulkan::buffer>(rig.gpu, {whole.buffer, first, 8}, dense<8>{}).value();
  };
  REQUIRE(succeeds(fill(root, 1)));
  {
    const auto writer = map(part(300), access::read_write).value();
    writer(0) = 2;
    CHECK(fails(use(part(400), access::write), errc::busy));  // a flush would overwrite the device's bytes there
    REQUIRE(succeeds(fill(part(512), 3)));
    const auto reader = map(root, access::read).value();
    CHECK(reader(300) == 2);
    CHECK(reader(512) == 3);
  }
  CHECK(values_of(clone(part(300)).value()) == bytes{2, 1, 1, 1, 1, 1, 1, 1});
}

TEST_CASE_METHOD(vulkan_fixture, "a VkBuffer is borrowed at any offset, and nothing around the range changes",
                 "[any-gpu]") {
  bytes expected = counted(10'000);
  const vulkan_caller::buffer own = caller().make_buffer(expected.size(), expected.data());
  const auto part = [&](VkDeviceSize first, std::int64_t count) {
    const VkDescriptorBufferInfo range{own.handle.get(), first, static_cast<VkDeviceSize>(count)};
    return borrow<std::uint8_t, vulkan::buffer>(gpu, range, of_length(count));
  };
  {
    const auto used = use(part(259, 6).value(), access::read).value();
    CHECK(used.native().offset % gpu.device().offset_alignment == 0);
    CHECK(used.native().offset + static_cast<VkDeviceSize>(used.byte_offset()) == 259);
    CHECK(used.native().offset + used.native().range == 265);
  }
  REQUIRE(succeeds(copy(flip<0>(part(3, 9).value()), part(259, 9).value())));
  std::reverse_copy(&expected[3], &expected[12], &expected[259]);
  REQUIRE(succeeds(fill(part(501, 6).value(), 77)));  // it ends within a word
  std::fill_n(&expected[501], 6, 77);
  {
    const auto near_start = map(part(0, 4).value(), access::read).value();
    const auto near_end = map(part(9'990, 10).value(), access::write).value();
    for (std::int64_t i = 0; i < 10; ++i) near_end(i) = expected[9'990 + static_cast<std::size_t>(i)] = near_start(1);
  }
  REQUIRE(succeeds(gpu.finish()));
  CHECK(std::memcmp(own.bytes.data(), expected.data(), expected.size()) == 0);

  CHECK(fails(part(1'000'000, 4), errc::out_of_range, {"1000000"}));
  CHECK(fails(part(~VkDeviceSize{1}, 4), errc::out_of_range));
  CHECK(fails(borrow<float, vulkan::buffer>(gpu, {own.handle.get(), 0, VK_WHOLE_SIZE}, dense<2>{}),
              errc::invalid_argument, {"VK_WHOLE_SIZE"}));
  CHECK(fails(borrow<float, vulkan::buffer>(gpu, {own.handle.get(), 0, 4}, dense<2>{}), errc::too_small));
  CHECK(fails(borrow<float, vulkan::buffer>(gpu, {own.handle.get(), 2, 8}, dense<2>{}), errc::misaligned));
  CHECK(fails(import_memory<float, vulkan::buffer>(gpu, VkDescriptorBufferInfo{}, dense<2>{}), errc::invalid_argument,
              {"null"}));
}

TEST_CASE_METHOD(vulkan_fixture, "a VkBuffer can be destroyed as soon as its import has ended", "[any-gpu]") {
  lag();
  const vulkan_caller::buffer own = caller().make_buffer(8);
  REQUIRE(succeeds(fill(import_memory<std::uint8_t, vulkan::buffer>(gpu, own.range(), of_length(8)).value(), 4)));
  CHECK(own.bytes[7] == std::byte{4});
}

TEST_CASE("a large dense copy goes by a kernel on NVIDIA's GPUs, unless no kernel can reach its end") {
  vulkan_fixture rig(machine::discrete);
  const bytes sent = counted((std::size_t{4} << 20) + 3);
  const VkDescriptorBufferInfo own = rig.caller().keep_buffer(sent.size(), sent.data());
  for (const std::int64_t count : {std::ssize(sent) - 4, std::ssize(sent) - 3, std::ssize(sent)}) {
    const line to = rig.make<std::uint8_t>(of_length(count));
    const std::size_t before = rig.driver.calls("vkCmdDispatch");
    REQUIRE(succeeds(copy(borrow<std::uint8_t, vulkan::buffer>(rig.gpu, own, to.layout()).value(), to)));
    CHECK(rig.driver.calls("vkCmdDispatch") - before == (count == std::int64_t{4} << 20 ? 1 : 0));
    const auto mapped = map(to, access::read).value();
    CHECK(std::memcmp(mapped.data(), sent.data(), static_cast<std::size_t>(count)) == 0);
  }
}

TEST_CASE("a large transfer is staged a chunk at a time") {
  vulkan_fixture rig(GENERATE(machine::phone, machine::discrete));
  shared_state(rig.gpu).vk.bus.chunk_bytes = 1000;
  rig.lag();
  std::ptrdiff_t most_buffers = 0;
  rig.driver.refuse = [&, lags = rig.driver.refuse](std::string_view call) {
    most_buffers = std::max(most_buffers, static_cast<std::ptrdiff_t>(rig.driver.calls("vkCreateBuffer") -
                                                                      rig.driver.calls("vkDestroyBuffer")));
    return lags(call);
  };
  const bytes sent = counted(30'000);
  bytes back(sent.size());
  const auto rows = [](const auto& all) { return slice(all, {0, 100}, {5, 5'500}).value(); };
  const auto there = rig.make<std::uint8_t>(dense<5, 6'000>{});
  REQUIRE(succeeds(copy(borrow(sent, there.layout()).value(), there)));
  REQUIRE(succeeds(rig.gpu.finish()));
  REQUIRE(succeeds(vulkan::copy_async(rows(there), rows(borrow(back, there.layout()).value())).value().wait()));
  rig.driver.refuse = {};
  bytes expected = sent;
  for (std::size_t i = 0; i < expected.size(); ++i) expected[i] = i % 6'000 >= 100 && i % 6'000 < 5'600 ? sent[i] : 0;
  CHECK(back == expected);
  CHECK(rig.driver.calls("vkCmdCopyBuffer") == 30 + 28);
  CHECK(most_buffers <= 1 + 5);
}

TEST_CASE("pinned memory crosses the bus with no staging, where a device has any") {
  const machine played = GENERATE(machine::phone, machine::discrete);
  const vulkan_fixture rig(played);
  const auto here = allocate<std::uint8_t>(of_length(5000), {.allocator = vulkan::pinned(rig.gpu)}).value();
  const line there = rig.make<std::uint8_t>(of_length(5000));
  write_ramp(here);
  const std::size_t buffers = rig.driver.calls("vkCreateBuffer");
  REQUIRE(succeeds(copy(here, there)));
  REQUIRE(succeeds(fill(here, 0)));
  REQUIRE(succeeds(vulkan::copy_async(there, here).value().wait()));
  CHECK(values_of(here) == ramp<std::uint8_t>(5000));
  CHECK(rig.driver.calls("vkCreateBuffer") - buffers == (played == machine::discrete ? 0 : 2));
}

TEST_CASE_METHOD(vulkan_fixture, "queued transfers of ordinary memory keep their order", "[any-gpu]") {
  const line first = make<std::uint8_t>(of_length(8));
  const line second = make<std::uint8_t>(of_length(8));
  bytes between(8);
  const auto on_host = borrow(between, of_length(8)).value();
  lag();
  REQUIRE(succeeds(fill(first, 6)));
  REQUIRE(succeeds(vulkan::copy_async(first, on_host)));
  CHECK(between == bytes(8, 0));
  REQUIRE(succeeds(vulkan::copy_async(on_host, second)));
  CHECK(values_of(second) == bytes(8, 6));

  const auto shared = import_memory<vulkan::imported_host>(gpu, between, of_length(8)).value();
  REQUIRE(succeeds(fill(shared, 7)));
  REQUIRE(succeeds(vulkan::copy_async(on_host, second)));
  REQUIRE(succeeds(fill(first, 8)));
  REQUIRE(succeeds(vulkan::copy_async(first, on_host)));
  REQUIRE(succeeds(copy(shared, first)));
  CHECK(values_of(second) == bytes(8, 7));
  CHECK(values_of(first) == bytes(8, 8));
}

TEST_CASE_METHOD(vulkan_fixture, "Vulkan shares host memory that starts and ends within a page", "[any-gpu]") {
  bytes all = counted(9'000);
  bytes expected = all;
  const std::span<std::uint8_t> middle = std::span(all).subspan(20, 8'001);
  {
    const auto shared = import_memory<vulkan::imported_host>(gpu, middle, of_length(8'001)).value();
    CHECK(shared.memory_info()->sharing == sharing::shared);
    CHECK(address_in(map(shared, access::read).value()) == middle.data());
    REQUIRE(succeeds(copy(flip<0>(slice(shared, {1}, {3'000}).value()), slice(shared, {4'001}, {3'000}).value())));
    CHECK(driver.calls("vkCmdDispatch") == 1);
    REQUIRE(
        succeeds(fill(slice(shared, {7'998}, {3}).value(), 9)));  // the host does this, for the sake of the last word
    CHECK(driver.calls("vkCmdDispatch") == 1);
  }
  std::reverse_copy(&expected[21], &expected[3'021], &expected[4'021]);
  std::fill_n(&expected[8'018], 3, 9);
  CHECK(all == expected);

  const std::span<const std::uint8_t> odd = middle.subspan(1, 4);
  CHECK(fails(import_memory<vulkan::imported_host>(gpu, odd, of_length(4)), errc::misaligned,
              {"4 bytes", "allow_snapshot"}));
  const auto snapshot = import_memory<vulkan::imported_host>(gpu, odd, of_length(4), {.allow_snapshot = true}).value();
  CHECK(snapshot.memory_info()->sharing == sharing::copied);
  CHECK(values_of(snapshot) == bytes(odd.begin(), odd.end()));
}

TEST_CASE("a Vulkan device without the extensions says why it shares nothing") {
  const vulkan_fixture rig(machine::phone);
  CHECK(rig.gpu.import_sources() == memory_source::native);
  CHECK(fails(allocate<float, vulkan::imported_host>(rig.gpu, dense<4>{}), errc::unsupported,
              {"VK_EXT_external_memory_host", "allocate or clone"}));
  CHECK(fails(rig.gpu.route(memory_source::dma_buf), errc::unsupported, {"VK_EXT_external_memory_dma_buf"}));
}

}  // namespace
}  // namespace haft::test::vulkan_memory_test
