// CUDA's side of shareable memory. tests/gpu has the core's side.
#include "other_api.hpp"

namespace haft::test::on_cuda::sharing_test {
namespace {

auto shareable_ramp(const cuda::context& gpu) {
  auto made = allocate<float, cuda::buffer>(gpu, dense<1, 4>{}, {.allocator = cuda::shareable(gpu)}).value();
  write_ramp(made);
  return made;
}

TEST_CASE_METHOD(cuda_fixture,
                 "memory that CUDA exports is the same bytes in another context, and outlives the first") {
  static_cast<void>(shareable_ramp(gpu));  // a real driver opens files of its own the first time
  const std::ptrdiff_t fds = open_fds();
  {
    auto read = unbound<float, cuda::buffer>(gpu, dense<1, 4>{}).value();
    {
      const auto written = shareable_ramp(open_device());
      const shareable_memory exported = export_memory(written).value();
      CHECK((::fcntl(exported.fd(), F_GETFD) & FD_CLOEXEC) != 0);
      REQUIRE(succeeds(read.bind(exported)));
      add_one_late(read);
      CHECK(values_of(written) == floats{1, 2, 3, 4});
      fill(slice<1, 0, 1>(written), 9).value();
    }
    CHECK(values_of(read) == floats{9, 2, 3, 4});
    add_one_late(read);
  }
  gpu.finish().value();
  if (played != nullptr) CHECK(open_fds() == fds);
}

TEST_CASE_METHOD(cuda_fixture, "an fd and a description are enough to import it, and wrong ones are errors") {
  const auto written = shareable_ramp(gpu);
  gpu.finish().value();
  const shareable_memory exported = export_memory(written).value();
  const auto import = [&](int fd, const shareable_memory::description& sent) {
    return import_memory<float, cuda::buffer>(gpu, shareable_memory::share(fd, sent).value(), dense<4>{});
  };
  shareable_memory::description sent = exported.describe();
  CHECK(values_of(import(exported.fd(), sent).value()) == floats{0, 1, 2, 3});

  const detail::sys::unique_fd empty(::memfd_create("no memory", MFD_CLOEXEC));
  CHECK(fails(import(empty.get(), sent), errc::driver, {"cuMemImportFromShareableHandle"}));
  sent.allocation.bytes *= 2;
  CHECK(fails(import(exported.fd(), sent), errc::driver, {"cuMemMap"}));
  sent.allocation.is_from_cuda = 0;
  CHECK(fails(import(empty.get(), sent), errc::driver, {"cuImportExternalMemory"}));
  CHECK(values_of(written) == floats{0, 1, 2, 3});
}

TEST_CASE_METHOD(cuda_fixture, "a device that exports nothing says so, as does another GPU", "[stand-in]") {
  if (played == nullptr) return;
  const cuda::context older = cuda::context::open("Older").value();
  CHECK(fails(allocate<float, cuda::buffer>(older, dense<4>{}, {.allocator = cuda::shareable(older)}),
              errc::unsupported, {"vulkan::shareable"}));
  CHECK(fails(import_memory<cuda::buffer>(older, shareable_ramp(gpu)), errc::unsupported, {"another GPU"}));
}

TEST_CASE_METHOD(cuda_fixture, "another API's memory is imported, and lives on for its commands", "[stand-in]") {
  if (played == nullptr) return;
  const std::ptrdiff_t fds = open_fds();
  {
    const shareable_memory given = opaque_memory(gpu, 16).value();
    const detail::sys::unique_fd kept = detail::sys::unique_fd::duplicate(given.fd()).value();
    fill(import_memory<float, cuda::buffer>(gpu, given, dense<4>{}).value(), 6).value();
    gpu.finish().value();
    float last = 0;
    CHECK(::pread(kept.get(), &last, sizeof last, 12) == sizeof last);
    CHECK(last == 6);
    fill(import_memory<float, cuda::buffer>(gpu, given, dense<4>{}).value(), 7).value();
  }
  CHECK(played->live().shared == expected.shared + 1);
  gpu.finish().value();
  CHECK(open_fds() == fds);
}

TEST_CASE_METHOD(cuda_fixture, "imported semaphores order two streams, and live on for their commands", "[stand-in]") {
  if (played == nullptr) return;
  const cuda::context reader = open_device();
  const auto written = ramp_on_device(1, 1);
  const auto read =
      borrow<float, cuda::buffer>(reader, use(written, access::read).value().native(), dense<1>{}).value();
  const auto seen = allocate<float, cuda::buffer>(reader, dense<1>{}).value();
  semaphore_maker maker;
  played->forget_calls();
  {
    detail::gpu::semaphore_ring ring(*shared_state(gpu).driver, *shared_state(reader).driver);
    fill(written, 8).value();
    REQUIRE(ring.order({}, {}, &maker));
    copy(read, seen).value();
  }
  CHECK(played->stalls() == 0);
  CHECK(played->live().shared == expected.shared + 2);
  CHECK(values_of(seen) == floats{8});
}

}  // namespace
}  // namespace haft::test::on_cuda::sharing_test
