// Opening and sharing a context, its events, and what happens when the device is lost.
#include "fixture.hpp"
#include "support/joining_thread.hpp"

#include <deque>
#include <thread>

namespace haft::test::on_cuda::context_test {
namespace {

CUcontext current_context() {
  CUcontext found = nullptr;
  must(cu::cuCtxGetCurrent(&found));
  return found;
}

/// A context that is not the primary one, and is current while this lives.
class own_context {
 public:
  own_context() {
    must(cu::cuInit(0));
    must(raw_function<CUresult (*)(CUcontext*, unsigned, CUdevice)>("cuCtxCreate_v2")(&handle, 0, 0));
  }
  own_context(const own_context&) = delete;
  own_context& operator=(const own_context&) = delete;
  ~own_context() { HAFT_TEST_RAW(cuCtxDestroy)(handle); }

  CUcontext handle = nullptr;
};

/// An upload, a kernel and a download.
void check_it_works(const cuda::context& gpu) {
  const floats given{1, 2, 3, 4, 5, 6};
  const auto first = clone<cuda::buffer>(gpu, borrow(given, dense<2, 3>{}).value()).value();
  const auto second = allocate<float, cuda::buffer>(gpu, dense<3, 2>{}).value();
  REQUIRE(succeeds(copy(permute<1, 0>(first), second)));
  CHECK(values_of(second) == floats{1, 4, 2, 5, 3, 6});
}

TEST_CASE_METHOD(driver_watch, "a device is opened by its name or its description") {
  const std::vector<cuda::device_info> all = cuda::devices().value();
  const cuda::context last = cuda::context::open(all.back()).value();
  CHECK(last.device().ordinal == std::ssize(all) - 1);
  CHECK(last.device().uuid == all.back().uuid);
  CHECK(last.device().compute_capability >= 50);
  check_it_works(last);
  CHECK(cuda::context::open("nvidia").value().device().ordinal == 0);
  CHECK(fails(cuda::context::open("no such GPU"), errc::no_device, {"no such GPU", all[0].name}));
}

TEST_CASE_METHOD(driver_watch, "an open context is the primary one, with a stream of its own") {
  const cuda::context first = open_device();
  const cuda::context second = open_device();
  CUcontext primary = nullptr;
  must(cu::cuDevicePrimaryCtxRetain(&primary, 0));
  must(cu::cuDevicePrimaryCtxRelease(0));
  CHECK(first.native() == primary);
  CHECK(second.native() == primary);
  CHECK(first.stream() != second.stream());
}

TEST_CASE_METHOD(driver_watch, "the thread's current context and its mode of capture stay as they were") {
  check_it_works(open_device());
  CHECK(current_context() == nullptr);
  const own_context other;
  check_it_works(open_device());
  CHECK(current_context() == other.handle);
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  must(cu::cuThreadExchangeStreamCaptureMode(&mode));
  CHECK(mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

TEST_CASE_METHOD(cuda_fixture, "the caller's stream is shared, and may go before the pinned memory does") {
  tensor<float, dense<4>> pinned;
  {
    const cu::stream_object stream = new_stream();
    const cuda::context shared = cuda::context::share(stream.get()).value();
    CHECK(shared.native() == gpu.native());
    CHECK(shared.stream() == stream.get());
    check_it_works(shared);
    pinned = allocate<float>(dense<4>{}, {.allocator = cuda::pinned(shared)}).value();
  }
  write_ramp(pinned);
}

TEST_CASE_METHOD(driver_watch, "a shared primary context stays alive after its owner has released it") {
  const cuda::context shared = cuda::context::share(open_device().native(), nullptr).value();
  CHECK(shared.stream() == CU_STREAM_LEGACY);
  check_it_works(shared);
}

TEST_CASE_METHOD(cuda_fixture, "a default stream is that of the current context") {
  CHECK(fails(cuda::context::share(CU_STREAM_LEGACY), errc::invalid_state, {"cudaSetDevice"}));
  CHECK(fails(cuda::context::share(nullptr, gpu.stream()), errc::invalid_argument, {"null"}));
  const own_context other;
  CHECK(fails(cuda::context::share(other.handle, gpu.stream()), errc::invalid_argument, {"another context"}));
  const cuda::context shared = cuda::context::share(GENERATE(CU_STREAM_LEGACY, CU_STREAM_PER_THREAD)).value();
  CHECK(shared.native() == other.handle);
  check_it_works(shared);
}

TEST_CASE_METHOD(cuda_fixture, "work in the per-thread stream keeps its order when other threads take part") {
  const cuda::context shared = cuda::context::share(gpu.native(), CU_STREAM_PER_THREAD).value();
  const auto first = allocate<float, cuda::buffer>(shared, dense<1, 4>{}).value();
  const auto second = allocate<float, cuda::buffer>(shared, dense<1, 4>{}).value();
  fill(first, 1).value();
  kernels.add_one(CU_STREAM_PER_THREAD, use(first, access::read_write).value(), late);
  result<void> copied;
  std::thread([&] { copied = copy(first, second); }).join();
  REQUIRE(succeeds(copied));
  kernels.add_one(CU_STREAM_PER_THREAD, use(second, access::read_write).value());
  CHECK(values_of(second) == floats(4, 3));
}

TEST_CASE_METHOD(cuda_fixture, "a use on another stream is ordered at both ends, and the host waits at neither") {
  const cu::stream_object other = new_stream();
  const auto root = ramp_on_device(1, 3);
  const auto seen = ramp_on_device(1, 3);
  add_one_late(root);
  if (played != nullptr) played->forget_calls();

  auto used = use(root, access::read_write).value();
  REQUIRE(succeeds(gpu.hold_back(other.get())));
  kernels.add_one(other.get(), used, late);
  REQUIRE(succeeds(used.end(gpu.mark(other.get()).value())));
  REQUIRE(succeeds(copy(root, seen)));
  if (played != nullptr) CHECK(played->stalls() == 0);
  CHECK(values_of(seen) == floats{2, 3, 4});
}

TEST_CASE_METHOD(cuda_fixture, "the caller's event may be destroyed as soon as a call has taken it") {
  const cu::stream_object other = new_stream();
  const auto root = ramp_on_device(1, 3);
  const auto seen = ramp_on_device(1, 3);
  gpu.finish().value();
  kernels.add_one(other.get(), use(root, access::read_write).value(), late);
  cu::event_object done = shared_state(gpu).cu.stream.record(other.get()).value();
  if (GENERATE(false, true)) {
    const cuda::event adopted = gpu.adopt(done.release()).value();
    CHECK(fails(gpu.adopt(adopted.get()), errc::invalid_argument, {"already"}));
    REQUIRE(succeeds(cuda::copy_async(root, seen, adopted)));
  } else {
    REQUIRE(succeeds(cuda::copy_async(root, seen, done.get())));
    done = {};
  }
  CHECK(values_of(seen) == floats{1, 2, 3});
}

TEST_CASE_METHOD(cuda_fixture, "one context waits for the event of another") {
  const cuda::context other = open_device();
  const auto root = ramp_on_device(1, 3);
  const auto same = borrow<float, cuda::buffer>(other, use(root, access::read).value().native(), dense<1, 3>{}).value();
  add_one_late(root);
  const cuda::event done = gpu.mark().value();
  bool has_called_back = false;
  REQUIRE(succeeds(done.on_complete([&] { has_called_back = true; })));
  REQUIRE(succeeds(other.barrier(done)));
  CHECK(values_of(same) == floats{1, 2, 3});
  CHECK(done.is_complete().value());
  CHECK(has_called_back);
}

TEST_CASE_METHOD(cuda_fixture, "several threads use one context at once") {
  std::array<floats, 4> found;
  {
    std::deque<joining_thread> threads;
    for (std::size_t nth = 0; nth < found.size(); ++nth) {
      threads.emplace_back([&, nth] {
        for (int round = 0; round < 20; ++round) {
          const floats given{1, 2, 3, static_cast<float>(nth)};
          const auto first = allocate<float, cuda::buffer>(gpu, dense<2, 2>{}).value();
          cuda::copy_async(borrow(given, dense<2, 2>{}).value(), first).value();
          found[nth] = values_of(clone(permute<1, 0>(first)).value());
        }
      });
    }
  }
  for (std::size_t nth = 0; nth < found.size(); ++nth) CHECK(found[nth] == floats{1, 3, 2, static_cast<float>(nth)});
}

TEST_CASE_METHOD(driver_watch, "a context that cannot be made current is an error", "[stand-in]") {
  if (played == nullptr) return;
  const cuda::context gpu = open_device();
  played->fail(1, true, CUDA_ERROR_DEINITIALIZED, "cuCtxPushCurrent");
  CHECK(fails(allocate<float, cuda::buffer>(gpu, dense<4>{}), errc::driver, {"cuMemAllocAsync", "(4)"}));
  played->fail(0, false, CUDA_SUCCESS);
  CHECK(current_context() == nullptr);
}

TEST_CASE_METHOD(driver_watch, "a lost device fails every call, and still runs the release callbacks", "[stand-in]") {
  if (played == nullptr) return;
  int released = 0;
  {
    const cuda::context gpu = open_device();
    floats memory(4);
    const auto here = import_memory(memory, dense<2, 2>{}).value();
    const auto root = allocate<float, cuda::buffer>(gpu, dense<2, 2>{}).value();
    floats registered(4);
    const auto shared =
        import_memory<cuda::imported_host>(gpu, registered, dense<2, 2>{}, {.on_release = [&] { ++released; }}).value();
    copy(permute<1, 0>(shared), root).value();
    const cuda::event done = cuda::copy_async(root, here).value();
    done.on_complete([&] { ++released; }).value();

    played->lose_device(true);
    const auto is_lost = [](const auto& outcome) { return fails(outcome, errc::driver, {"ILLEGAL_ADDRESS"}); };
    CHECK(is_lost(done.wait()));
    CHECK(is_lost(done.is_complete()));
    CHECK(is_lost(copy(here, root)));
    CHECK(is_lost(copy(root, here)));
    CHECK(is_lost(copy(permute<1, 0>(shared), root)));
    CHECK(is_lost(cuda::copy_async(here, root)));
    CHECK(is_lost(fill(root, 1)));
    CHECK(is_lost(map(root, access::read)));
    CHECK(is_lost(map(shared, access::read)));
    CHECK(is_lost(allocate<float, cuda::buffer>(gpu, dense<4>{})));
    CHECK(is_lost(gpu.mark()));
    CHECK(is_lost(gpu.finish()));
  }
  played->lose_device(false);
  CHECK(released == 2);
}

// This runs in a process of its own, on a driver of a version for which the machine has no NVRTC.
TEST_CASE_METHOD(cuda_fixture, "without NVRTC a kernel is an error, and plain transfers work", "[.no-nvrtc]") {
  if (played == nullptr || cu::nvrtc(gpu.device().driver_version).missing == nullptr) {
    WARN("this machine has an NVRTC for that driver");
    return;
  }
  const auto root = ramp_on_device(2, 3);
  const auto other = clone(root).value();
  REQUIRE(succeeds(fill(index<0>(other, 0).value(), 7)));
  CHECK(values_of(clone<host>({}, other).value()) == floats{7, 7, 7, 3, 4, 5});
  CHECK(fails(copy(flip<1>(root), other), errc::no_device, {"NVRTC", "CUDA 11"}));
  CHECK(values_of(other) == floats{7, 7, 7, 3, 4, 5});
}

}  // namespace
}  // namespace haft::test::on_cuda::context_test
