// Each test is tagged with the drivers that it applies to; meson.build says which tags each mode of the layer runs.
#include "fixture.hpp"
#include "support/allocation_count.hpp"

#include <haft/runtime/access.hpp>

#include <algorithm>
#include <numeric>
#include <optional>
#include <span>

namespace haft::test::ports {
namespace {

using row = dense<1024>;

class port_fixture : public import_fixture {
 public:
  alignas(4096) std::array<std::uint8_t, 8192> pages{};
  const std::span<std::uint8_t> first = std::span{pages}.first(1024);
  const std::span<std::uint8_t> second = std::span{pages}.subspan(4096, 1024);

  /// What must hold on every device. `elsewhere` is as long as a row.
  template <class Device>
  void check_round_trips(const typename Device::context& context, std::span<std::uint8_t> elsewhere, sharing how) {
    auto input = open_port<const std::uint8_t, Device>(context, row{}).value();
    auto output = open_port<std::uint8_t, Device>(context, row{}).value();
    std::iota(first.begin(), first.end(), std::uint8_t{0});
    std::span<std::uint8_t> from = first;
    std::span<std::uint8_t> to = elsewhere;
    for (int run = 1; run <= 3; ++run) {
      {
        const auto in = input.attach(from, access::read).value();
        auto out = output.attach(to, access::write).value();
        if (run == 1) CHECK(out.sharing() == how);
        REQUIRE(succeeds(copy(flip<0>(in.view()), out.view())));
        REQUIRE(succeeds(out.end()));
      }
      CHECK(to[0] == (run % 2 == 0 ? 0 : 255));
      CHECK(to[1020] == (run % 2 == 0 ? 252 : 3));
      std::swap(from, to);
    }

    auto both = output.attach(elsewhere, access::read_write).value();
    CHECK(fails(output.attach(first, access::read), errc::busy, {"attachment"}));
    {
      const auto mapped = map(both.view(), access::read_write).value();
      mapped(1) = static_cast<std::uint8_t>(mapped(1) / 2);
      CHECK(fails(both.end(), errc::busy));
    }
    CHECK(succeeds(both.end()));
    CHECK(elsewhere[1] == 127);
    CHECK(elsewhere[2] == 253);
    elsewhere[1] = 9;
    CHECK(succeeds(both.end()));
    CHECK(elsewhere[1] == 9);

    // A run that is given up leaves nothing of the one before in its caller's memory.
    std::ranges::fill(elsewhere, std::uint8_t{9});
    CHECK(succeeds(output.attach(elsewhere, access::write)));
    CHECK(succeeds(output.attach(elsewhere, access::write).value().end()));
    CHECK(std::ranges::count(elsewhere, 9) == 1024);
    check_dropped(output, elsewhere);

    CHECK(fails(output.attach(first.first(1023), access::write), errc::too_small, {"1024", "1023"}));
    CHECK(succeeds(output.attach(first, access::read)));
  }

  /// Attachments that are destroyed and never ended.
  void check_dropped(auto& output, std::span<std::uint8_t> memory) {
    {
      const auto out = output.attach(memory, access::write).value();
      REQUIRE(succeeds(fill(out.view(), 7)));
    }
    CHECK(std::ranges::count(memory, 7) == 1024);

    std::ranges::fill(memory, std::uint8_t{9});
    {
      const auto out = output.attach(memory, access::write).value();
      REQUIRE(succeeds(use(out.view(), access::write)));  // for a kernel that then could not be queued
    }
    CHECK(std::ranges::count(memory, 7) == 0);

    std::optional out = output.attach(memory, access::read_write).value();
    auto late = map(out->view(), access::read_write).value();
    out.reset();
    CHECK(fails(output.attach(memory, access::read), errc::busy));
    late(5) = 55;
    REQUIRE(succeeds(late.end()));
    CHECK(memory[5] == 55);
  }
};

TEST_CASE_METHOD(port_fixture, "a port on the host shares, and allocates nothing", "[all]") {
  check_round_trips<host>({}, second, sharing::shared);
  auto input = open_port<std::uint8_t, host>({}, row{}).value();
  CHECK(allocations_in([&] { input.attach(first, access::read).value().end().value(); }) == 0);
  CHECK(fails(port<std::uint8_t, row>().attach(first, access::read), errc::unbound, {"port"}));
}

TEST_CASE_METHOD(port_fixture, "a port on an OpenCL buffer copies in and back", "[all]") {
  check_round_trips<opencl::buffer>(gpu, second, sharing::copied);
}

TEST_CASE_METHOD(port_fixture, "a port delivers what is written through an any_tensor's use that outlasts it",
                 "[all]") {
  auto output = open_port<std::uint8_t, opencl::buffer>(gpu, row{}).value();
  std::optional out = output.attach(first, access::write).value();
  auto used = use<opencl::buffer>(any_tensor(out->view()), access::write).value();
  out.reset();
  const std::uint8_t value = 3;
  REQUIRE(clEnqueueFillBuffer(gpu.queue(), used.native(), &value, 1, 0, 1024, 0, nullptr, nullptr) == CL_SUCCESS);
  REQUIRE(succeeds(used.end()));
  CHECK(std::ranges::count(first, 3) == 1024);
}

TEST_CASE_METHOD(port_fixture, "a port shares what the driver can, and copies what it cannot", "[host]") {
  check_round_trips<opencl::imported_host>(gpu, second, sharing::shared);
  check_round_trips<opencl::imported_host>(gpu, std::span{pages}.subspan(4097, 1024),
                                           expected.host_alignment == 1 ? sharing::shared : sharing::copied);
}

TEST_CASE_METHOD(port_fixture, "a port on a device that shares nothing names the one to use", "[no-host]") {
  auto input = open_port<std::uint8_t, opencl::imported_host>(gpu, row{}).value();
  CHECK(fails(input.attach(first, access::read), errc::unsupported, {"opencl::buffer"}));
}

TEST_CASE_METHOD(port_fixture, "an attachment outlives its port, and an empty one calls no driver", "[all]") {
  const auto orphan = open_port<std::uint8_t, opencl::buffer>(gpu, row{})->attach(first, access::write).value();
  CHECK(succeeds(fill(orphan.view(), 7)));

  layer->forget_calls();
  auto empty = open_port<std::uint8_t, opencl::buffer>(gpu, dense<0>{}).value();
  CHECK(succeeds(empty.attach(std::span<std::uint8_t>{}, access::read_write).value().end()));
  CHECK(layer->total_calls() == 0);
}

}  // namespace
}  // namespace haft::test::ports
