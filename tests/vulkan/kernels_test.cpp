// The kernels' tests on Vulkan, and what only that API asks of a launch.
#include "fixture.hpp"
#include "gpu_kernels/rig.hpp"

#include <haft/detail/gpu_kernels/spirv_source.hpp>

#include <numeric>

namespace haft::test::vulkan_kernels_test {
namespace {

class raw_vulkan_buffer final : public raw_buffer {
 public:
  raw_vulkan_buffer(vulkan_fixture& on, const raw_bytes& contents)
      : gpu_(on.gpu), buffer_(on.caller().make_buffer(contents.size(), contents.data())) {
    id = vk::id_of(buffer_.handle.get());
  }
  ~raw_vulkan_buffer() override { static_cast<void>(gpu_.finish()); }

  raw_bytes read() const override {
    gpu_.finish().value();
    return {buffer_.bytes.begin(), buffer_.bytes.end()};
  }

 private:
  vulkan::context gpu_;
  vulkan_caller::buffer buffer_;
};

template <machine Played>
class vulkan_kernels : public kernel_device {
 public:
  vulkan_fixture on{Played};

  kernels::kernel_driver& driver() override { return shared_state(on.gpu).driver->kernels(); }
  std::unique_ptr<raw_buffer> make_buffer(const raw_bytes& contents, std::size_t /*alignment*/) override {
    return std::make_unique<raw_vulkan_buffer>(on, contents);
  }
};

using on_a_phone = vulkan_kernels<machine::phone>;

[[maybe_unused]] const bool has_vulkan_kernels =
    add_kernel_api<vulkan_kernels<machine::real>>("vulkan") && add_kernel_api<on_a_phone>("vulkan-phone");

TEST_CASE("the SPIR-V was made from today's source of the kernels", "[vulkan]") {
  std::uint64_t hash = 0xcbf29ce484222325;
  for (const char letter : kernels::spirv_source()) hash = (hash ^ static_cast<unsigned char>(letter)) * 0x100000001b3;
  INFO("run tools/make-spirv");
  CHECK(hash == vk::spirv::source_hash);
  CHECK(vk::spirv::decoded().size() == vk::spirv::word_count);
}

TEST_CASE("the SPIR-V asks for nothing that a device may lack", "[vulkan]") {
  constexpr std::uint32_t shader = 1, variable = 59, push_constant = 9;
  const std::vector<std::uint32_t> words = vk::spirv::module_for({}, false);
  std::vector<std::uint32_t> capabilities;
  std::size_t others = 0;
  for (std::size_t at = 5; at < words.size(); at += words[at] >> 16) {
    const std::uint32_t what = words[at] & 0xffffU;
    if (what == vk::spirv::capability) capabilities.push_back(words[at + 1]);
    if (what == vk::spirv::extension || (what == variable && words[at + 3] == push_constant)) ++others;
  }
  CHECK(capabilities == std::vector{shader});  // so it has no integers of 8, 16 or 64 bits
  CHECK(others == 0);
  CHECK(words[1] == 0x00010300);  // the version that Vulkan 1.1 takes
}

TEST_CASE_METHOD(on_a_phone, "on Vulkan a launch of more than 65,535 groups is folded", "[vulkan]") {
  kernels::kernel_limits narrow = universal(*this);
  narrow.group_size = 1;
  CHECK(rig(*this, narrow).fills({{65'537}, {}, {{2}}}, 1));
  CHECK(on.driver.widest_dispatch() == 32'769);
}

TEST_CASE_METHOD(on_a_phone, "a copy reaches further than a phone's binding of 128 MiB", "[vulkan]") {
  constexpr std::int64_t rows = 5, pitch = std::int64_t{10} << 20;  // 160 MiB from the first row to the last
  const auto wide = on.make<float>(strided_nd<2>{{rows, 3}, {pitch, 1}});
  const auto small = on.make<float>(strided_nd<2>{{rows, 3}, {1, rows}});
  std::vector<float> sent(15);
  std::iota(sent.begin(), sent.end(), 1.F);
  std::vector<float> back(15);
  REQUIRE(succeeds(copy(borrow(sent, dense<5, 3>{}).value(), small)));
  const std::size_t before = on.driver.calls("vkCmdDispatch");
  REQUIRE(succeeds(copy(small, wide)));
  CHECK(on.driver.calls("vkCmdDispatch") - before == 2);
  REQUIRE(succeeds(fill(small, 0)));
  REQUIRE(succeeds(copy(wide, small)));
  REQUIRE(succeeds(copy(small, borrow(back, dense<5, 3>{}).value())));
  CHECK(back == sent);
}

}  // namespace
}  // namespace haft::test::vulkan_kernels_test
