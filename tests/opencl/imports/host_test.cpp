// Each test is tagged with the drivers that it applies to; meson.build says which tags each mode of the layer runs.
#include "fixture.hpp"

#include <haft/memory/group.hpp>

#include <atomic>
#include <memory>
#include <span>

namespace haft::test::host_test {
namespace {

class host_fixture : public import_fixture {
 public:
  alignas(4096) std::array<std::uint8_t, 8192> pages{};

  std::span<std::uint8_t> part(std::size_t offset, std::size_t count) {
    return std::span{pages}.subspan(offset, count);
  }

  /// It also checks that asking beforehand gives the same answer.
  auto import_span(std::span<std::uint8_t> memory, bool allow_snapshot = false) const {
    const dense_nd<1> whole{memory.size()};
    const auto asked =
        unbound<std::uint8_t, opencl::imported_host>(gpu, whole)->can_bind(memory, {.allow_snapshot = allow_snapshot});
    auto tried = import_memory<opencl::imported_host>(gpu, memory, whole, {.allow_snapshot = allow_snapshot});
    CHECK(succeeds(asked).text == succeeds(tried).text);
    if (asked && tried) CHECK(*asked == tried->memory_info()->sharing);
    return tried;
  }
};

TEST_CASE_METHOD(host_fixture, "a context names its routes, and offers only those", "[all]") {
  memory_source offered = memory_source::native;
  for (const auto& [kind, name] : {std::pair{memory_source::host, expected.host_route},
                                   {memory_source::dma_buf, expected.dma_buf_route},
                                   {memory_source::protected_dma_buf, expected.protected_route}}) {
    if (name.empty()) {
      CHECK(fails(gpu.route(kind), errc::unsupported, {"unsupported", gpu.device().name}));
    } else {
      CHECK(gpu.route(kind).value().name == name);
      offered = offered | kind;
    }
  }
  CHECK(gpu.import_sources() == offered);
}

TEST_CASE_METHOD(host_fixture, "host memory that is reported as shared is shared both ways", "[host][arm-old]") {
  CHECK(gpu.route(memory_source::host).value().alignment == expected.host_alignment);
  const auto tensor = import_span(part(0, 4096)).value();
  CHECK(tensor.memory_info()->sharing == sharing::shared);
  CHECK(tensor.memory_info()->route == expected.host_route);
  pages[1] = 7;
  const auto first = slice<0>(tensor, 0, 4).value();
  CHECK(seen_by_device(first) == byte_list{0, 7, 0, 0});
  increment(first);
  REQUIRE(succeeds(gpu.finish()));
  CHECK(pages[1] == 8);
  CHECK(test::address_in(map(tensor, access::read).value()) == pages.data());
}

TEST_CASE_METHOD(host_fixture, "that USE_HOST_PTR succeeds is not taken for sharing", "[no-host]") {
  CHECK(succeeds(opencl::object<cl_mem>::create("clCreateBuffer", clCreateBuffer, gpu.native(),
                                                cl_mem_flags{CL_MEM_USE_HOST_PTR}, pages.size(), pages.data())));
  CHECK(fails(import_span(pages), errc::unsupported, {"unsupported", "allow_snapshot"}));
  CHECK(import_span(pages, true).value().memory_info()->sharing == sharing::copied);
  CHECK(fails(allocate<std::uint8_t, opencl::imported_host>(gpu, dense_nd<1>{4}), errc::unsupported));
}

TEST_CASE_METHOD(host_fixture, "memory that Intel's driver would copy is refused, or reported as copied", "[intel]") {
  CHECK(fails(import_span(part(16, 4096)), errc::misaligned, {"64", "got 16"}));
  CHECK(fails(import_span(part(0, 4000)), errc::misaligned, {"64", "got 4000"}));
  CHECK(import_span(part(16, 4096), true).value().memory_info()->sharing == sharing::copied);
  CHECK(import_span(part(0, 4000), true).value().memory_info()->sharing == sharing::copied);

  pages[64] = 3;
  CHECK(seen_by_device(slice<0>(import_span(part(64, 64)).value(), 0, 1).value()) == byte_list{3});
  const auto in_longer_memory = import_memory<opencl::imported_host>(gpu, part(0, 4090), dense_nd<1>{4000}).value();
  pages[3999] = 5;
  CHECK(seen_by_device(slice<0>(in_longer_memory, 3996, 4).value()) == byte_list{0, 0, 0, 5});
}

TEST_CASE_METHOD(host_fixture, "a source that is not allowed is refused, or becomes a read-only snapshot", "[all]") {
  CHECK(gpu.allowed_sources() == memory_source::all);
  gpu.allow_sources(~memory_source::host);
  CHECK(!contains(gpu.allowed_sources(), memory_source::host));
  CHECK(!contains(gpu.import_sources(), memory_source::host));
  CHECK(fails(import_span(pages), errc::unsupported, {"allow_sources"}));

  pages[0] = 1;
  const auto snapshot = import_span(part(0, 4), true).value();
  pages[0] = 2;
  CHECK(snapshot.memory_info()->sharing == sharing::copied);
  CHECK(seen_by_device(snapshot) == byte_list{1, 0, 0, 0});
  CHECK(values_of(snapshot) == byte_list{1, 0, 0, 0});
  CHECK(fails(map(snapshot, access::write), errc::read_only, {"snapshot"}));
  CHECK(fails(use(snapshot, access::write), errc::read_only, {"snapshot"}));
}

TEST_CASE_METHOD(host_fixture, "ending a binding that has a callback does not wait for its commands", "[host]") {
  std::atomic<bool> released = false;
  auto tensor =
      import_memory<opencl::imported_host>(gpu, pages, dense<8192>{}, {.on_release = [&] { released = true; }}).value();
  gate held(gpu);
  increment(tensor);
  REQUIRE(succeeds(tensor.unbind()));
  CHECK_FALSE(released);
  held.open();
  CHECK(eventually([&] { return released.load(); }));
  CHECK(pages[0] == 1);
  CHECK(layer->calls("clFinish") == 0);
}

TEST_CASE_METHOD(host_fixture, "each allocation has pages of its own, though they are large", "[arm-old]") {
  const pretended_page_size large(16384);
  std::vector<tensor<std::uint8_t, dense<4>, owned, opencl::imported_host>> made;
  for (int nth = 0; nth < 16; ++nth) {
    made.push_back(allocate<std::uint8_t, opencl::imported_host>(gpu, dense<4>{}).value());
    CHECK(detail::alignment_of(test::address_in(map(made.back(), access::read).value())) >= 16384);
  }
}

TEST_CASE_METHOD(host_fixture, "small allocations are each fit for import", "[host]") {
  const auto first = allocate<std::uint8_t, opencl::imported_host>(gpu, dense_nd<1>{4}).value();
  const auto second = allocate<std::uint8_t, opencl::imported_host>(gpu, dense_nd<1>{4}).value();
  const auto mine = [](const auto& tensor) { return test::address_in(map(tensor, access::read_write).value()); };
  write_ramp(first);
  std::fill_n(mine(second), 4, 9);  // after the mapping has ended, so only shared memory shows it
  CHECK(seen_by_device(first) == byte_list{0, 1, 2, 3});
  CHECK(seen_by_device(second) == byte_list(4, 9));
}

namespace {

/// Both are sub-buffers of four bytes, and `lowest` starts where their parent does.
void check_copies_arrive(const auto& lowest, const auto& other) {
  const auto mapped = map(lowest, access::read_write).value();
  const auto first = mapped.view();
  const auto arrives = [&](const auto& from, const auto& to, std::uint8_t value, auto send) {
    fill(to, 0).value();
    fill(from, value).value();
    send(from, to).value();
    return values_of(to) == byte_list(4, value);
  };
  const auto blocking = [](const auto& from, const auto& to) { return copy(from, to); };
  const auto queued = [](const auto& from, const auto& to) { return opencl::copy_async(from, to).value().wait(); };
  CHECK(arrives(lowest, other, 1, blocking));
  CHECK(arrives(first, other, 2, blocking));
  CHECK(arrives(other, first, 3, blocking));
  CHECK(arrives(first, other, 4, queued));
  CHECK(arrives(other, first, 5, queued));
}

}  // namespace

TEST_CASE_METHOD(opencl_fixture, "copies between an arena's first byte and another of its pieces arrive", "[pocl]") {
  const auto check = [&]<class Device>(memory_group<Device> group) {
    const auto add = [&] { return group.template add<std::uint8_t>(dense<4>{}, lifetime{0, 1}).value(); };
    const std::array pieces{add(), add()};
    group.acquire().value();
    const std::size_t lowest = group.plan()->offsets[0] == 0 ? 0 : 1;
    check_copies_arrive(pieces[lowest], pieces[1 - lowest]);
  };
  check(memory_group<opencl::buffer>(gpu));
  check(memory_group<opencl::imported_host>(gpu));
}

TEST_CASE_METHOD(opencl_fixture, "copies between a parent's first byte and a sub-buffer of the caller's arrive",
                 "[pocl]") {
  const std::size_t offset = gpu.device().buffer_alignment;
  const auto parent = allocate<std::uint8_t, opencl::buffer>(gpu, dense_nd<1>{offset + 4}).value();
  const auto piece_at = [&](std::size_t origin) {
    const auto used = use(slice(parent, {origin}, {4}).value(), access::read_write).value();
    const auto made = opencl::sub_buffer(gpu, used).value();
    return import_memory<std::uint8_t, opencl::buffer>(gpu, made.get(), dense<4>{}).value();
  };
  const std::array pieces{piece_at(0), piece_at(offset)};
  check_copies_arrive(pieces[0], pieces[1]);
}

TEST_CASE_METHOD(host_fixture, "two imports of overlapping host memory are never in use at once", "[host]") {
  const auto whole = import_span(pages).value();
  const auto half = import_span(part(4096, 4096)).value();
  const auto used = use(whole, access::read).value();
  CHECK(fails(use(half, access::read), errc::busy, {"same bytes"}));
}

TEST_CASE_METHOD(host_fixture, "Arm's host imports keep to its rules", "[arm]") {
  CHECK(fails(import_span(part(16, 64)), errc::misaligned, {"64", "got 16"}));
  const auto first = import_span(part(64, 64)).value();
  CHECK(last_call("clImportMemoryARM").properties == std::vector<std::int64_t>{0x40B2, 0x40B3});
  CHECK(fails(import_span(part(4096, 100)), errc::misaligned, {"64", "got 100"}));
  CHECK(fails(import_span(part(128, 64)), errc::misaligned, {"CL_INVALID_OPERATION", "one page"}));
  CHECK(import_span(part(128, 64), true).value().memory_info()->sharing == sharing::copied);

  layer->forget_calls();
  write_ramp(first);
  CHECK(values_of(first) == ramp<std::uint8_t>(64));
  CHECK(layer->calls("clEnqueueMapBuffer") == 0);
  const auto used = use(slice<0>(first, 0, 4).value(), access::read).value();
  CHECK(fails(map(slice<0>(first, 32, 4).value(), access::write), errc::busy));
}

TEST_CASE_METHOD(host_fixture, "a host import that fails at any call leaks nothing and runs no callback", "[host]") {
  std::atomic<int> released = 0;
  int imported = 0;
  CHECK(fail_each_call([&]() -> result<void> {
          HAFT_TRY(
              import_memory<opencl::imported_host>(gpu, pages, dense_nd<1>{4}, {.on_release = [&] { ++released; }}));
          ++imported;
          return {};
        }) >= 1);
  eventually([&] { return released == imported; });
  CHECK(released == imported);
  CHECK(fail_each_call([&]() -> result<void> {
          HAFT_TRY(allocate<std::uint8_t, opencl::imported_host>(gpu, dense_nd<1>{4}));
          return {};
        }) >= 1);
}

}  // namespace
}  // namespace haft::test::host_test
