// Whatever a release callback or its captures do completes, or is an error. A test that hangs here is a failure.
#include "support/opencl.hpp"
#include "support/values.hpp"

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

namespace callback_test {
namespace {

using namespace haft;
using test::eventually;
using test::succeeds;
using test::values_of;
using floats = std::vector<float>;

constexpr int frames = 40;  // more than a driver has threads for callbacks
constexpr std::int64_t count = 1024;
const dense_nd<1> shape{count};

struct alignas(4096) plane {
  std::array<float, count> values{};

  ~plane() { std::fill_n(static_cast<volatile float*>(values.data()), count, -1.F); }
};

struct fixture : test::opencl_fixture {
  using device_tensor = tensor<float, dense_nd<1>, owned, opencl::buffer>;

  std::atomic<int> released = 0;
  const device_tensor scratch = new_tensor(gpu);

  static device_tensor new_tensor(const opencl::context& in) {
    return allocate<float, opencl::buffer>(in, shape).value();
  }

  /// Ends a binding that has this callback.
  void release_after_queue(release_callback callback) const {
    cl_mem native = use(scratch, access::read).value().native();
    import_memory<float, opencl::buffer>(gpu, native, shape, {.on_release = std::move(callback)}).value();
  }

  /// An import that has no callback, so its end waits for the device. Its memory is spoilt right after that.
  template <class Device>
  struct frame {
    plane memory;
    tensor<float, dense_nd<1>, imported, Device> import;
  };

  /// Each frame is given to a callback. Its copy is queued before or after the end of the binding that has the
  /// callback.
  template <class Device>
  void check_stream(const typename Device::context& in) {
    const bool is_used_later = GENERATE(false, true);
    std::vector<device_tensor> outputs;
    test::gate held(gpu);
    for (int nth = 0; nth < frames; ++nth) {
      auto next = std::make_shared<frame<Device>>();
      next->memory.values.fill(static_cast<float>(nth));
      next->import = import_memory<Device>(in, next->memory.values, shape).value();
      const auto send = [&] { opencl::copy_async(next->import, outputs.emplace_back(new_tensor(gpu))).value(); };
      if (!is_used_later) send();
      release_after_queue([this, next] { ++released; });
      if (is_used_later) send();
    }
    held.open();
    CHECK(eventually([&] { return released == frames; }));  // with no call of haft
    CHECK(succeeds(gpu.finish()));
    for (std::size_t nth = 0; nth < outputs.size(); ++nth) {
      CHECK(values_of(outputs[nth]) == floats(count, static_cast<float>(nth)));
    }
  }
};

TEST_CASE_METHOD(fixture, "a callback may own imports that wait for the device as they end") {
  SECTION("host memory that a copy is reading") { check_stream<host>({}); }
  SECTION("host memory that the device shares") {
    if (gpu.route(memory_source::host)) check_stream<opencl::imported_host>(gpu);
  }
}

TEST_CASE_METHOD(fixture, "a running callback may be the last to hold an import that gets new commands") {
  const device_tensor out = new_tensor(gpu);
  for (int nth = 0; nth < frames; ++nth) {
    auto next = std::make_shared<frame<host>>();
    next->memory.values.fill(static_cast<float>(nth));
    next->import = import_memory(next->memory.values, shape).value();
    std::atomic<bool> has_started = false;
    test::gate held(gpu);
    release_after_queue([&has_started, next] {
      has_started = true;
      std::this_thread::sleep_for(std::chrono::milliseconds(3));
    });
    fill(scratch, 0).value();
    held.open();
    REQUIRE(eventually([&] { return has_started.load(); }));
    opencl::copy_async(next->import, out).value();
    next.reset();
    REQUIRE(values_of(out) == floats(count, static_cast<float>(nth)));
    REQUIRE(succeeds(gpu.finish()));
  }
}

TEST_CASE_METHOD(fixture, "the queue moves on during a callback, if the driver has a second thread", "[threads]") {
  test::gate held(gpu);
  opencl::event later;
  std::atomic<bool> has_moved = false;
  release_after_queue([&] { has_moved = eventually([&] { return later.is_complete().value(); }); });
  later = opencl::fill_async(scratch, 1).value();
  held.open();
  CHECK(eventually([&] { return has_moved.load(); }));
  CHECK(succeeds(gpu.finish()));
}

TEST_CASE_METHOD(fixture, "a callback is not held up by later commands on other memory", "[threads]") {
  plane weights;
  const auto imported_weights = import_memory(weights.values, shape).value();
  test::gate held(gpu);
  release_after_queue([this] { ++released; });
  const test::gate later(gpu);
  opencl::copy_async(imported_weights, scratch).value();
  held.open();
  CHECK(eventually([&] { return released == 1; }));
}

TEST_CASE_METHOD(fixture, "a callback waits for the commands that it queues on an import that it owns, or is refused") {
  const device_tensor out = new_tensor(gpu);
  fill(out, 0).value();
  auto owned_frame = std::make_unique<frame<host>>();
  owned_frame->memory.values.fill(7);
  owned_frame->import = import_memory(owned_frame->memory.values, shape).value();
  std::atomic<errc> outcome{};
  test::gate held(gpu);
  release_after_queue([&, kept = std::move(owned_frame)] {
    const auto sent = opencl::copy_async(kept->import, out);
    if (!sent) outcome = sent.error().code();
    ++released;
  });
  held.open();
  REQUIRE(eventually([&] { return released == 1; }));
  REQUIRE(succeeds(gpu.finish()));
  CHECK(values_of(out) == floats(count, outcome == errc::invalid_state ? 0 : 7));
}

TEST_CASE_METHOD(fixture, "a callback may own an open use of an import that waits for the device as it ends") {
  if (!gpu.route(memory_source::host)) return;
  plane memory;
  test::gate held(gpu);
  release_after_queue(
      [this,
       used = use(import_memory<opencl::imported_host>(gpu, memory.values, shape).value(), access::read).value()] {
        ++released;
      });
  fill(scratch, 1).value();
  held.open();
  CHECK(eventually([&] { return released == 1; }));
  CHECK(succeeds(gpu.finish()));
}

TEST_CASE_METHOD(fixture, "a port says so if an attachment that a callback owned could not deliver") {
  floats answer(count);
  auto output = open_port<float, opencl::buffer>(gpu, shape).value();
  auto attached = output.attach(answer, access::write).value();
  fill(attached.view(), 7).value();
  release_after_queue([kept = std::move(attached)] {});
  REQUIRE(succeeds(gpu.finish()));
  CHECK(test::fails(output.attach(answer, access::write), errc::invalid_state, {"not delivered", "callback"}));
  CHECK(succeeds(output.attach(answer, access::write)));
}

TEST_CASE_METHOD(fixture, "a callback runs though another tensor of the same buffer stays in use") {
  const auto used = use(scratch, access::read).value();
  release_after_queue([this] { ++released; });
  CHECK(eventually([&] { return released == 1; }));
}

TEST_CASE_METHOD(fixture, "in a callback, calls that would wait for the device fail and the others work") {
  const device_tensor other = new_tensor(gpu);
  floats out(count);
  std::atomic<int> refusals = 0;
  std::atomic<int> fills = 0;
  const auto refused = [&](const auto& outcome) {
    refusals += !outcome && outcome.error().code() == errc::invalid_state ? 1 : 0;
  };
  const auto misbehave = [&] {
    refused(map(other, access::read));
    refused(copy(other, borrow(out, shape).value()));
    refused(gpu.finish());
    refused(opencl::context::open(gpu.device()));
    fills += fill(other, 5) ? 1 : 0;
  };
  const bool is_behind_work = GENERATE(false, true);
  test::gate held(gpu, is_behind_work ? gpu.queue() : nullptr);
  for (int nth = 0; nth < frames; ++nth) release_after_queue(misbehave);
  CHECK(succeeds(gpu.mark().value().on_complete(misbehave)));
  held.open();
  CHECK(succeeds(gpu.finish()));
  CHECK(eventually([&] { return fills == frames + 1; }));
  CHECK(refusals == 4 * (frames + 1));
  CHECK(values_of(other) == floats(count, 5));
}

TEST_CASE_METHOD(fixture, "finish sees out the callbacks that other callbacks let go of") {
  cl_mem native = use(scratch, access::read).value().native();
  release_callback chain = [this] { ++released; };
  for (int link = 0; link < frames; ++link) {
    chain = [this,
             next =
                 import_memory<float, opencl::buffer>(gpu, native, shape, {.on_release = std::move(chain)}).value()] {
      ++released;
    };
  }
  release_after_queue(std::move(chain));
  CHECK(succeeds(gpu.finish()));
  CHECK(released == frames + 1);
}

TEST_CASE_METHOD(fixture, "a callback that the driver delivers under one of haft's locks runs once that is free") {
  const opencl::event done = gpu.mark().value();
  done.wait().value();
  std::mutex mutex;
  {
    const detail::gpu::driver_call_lock held(mutex);
    CHECK(succeeds(done.on_complete([&] {
      mutex.lock();
      mutex.unlock();
      ++released;
    })));
    CHECK(released == 0);
  }
  CHECK(eventually([&] { return released == 1; }));
}

TEST_CASE_METHOD(fixture, "a callback may own the last copy of its own context") {
  std::optional other = test::open_device();
  std::optional<test::gate> held(*other);
  floats first(count, 1);
  floats second(count, 2);
  {
    const device_tensor there = new_tensor(*other);
    const auto send = [&](floats& memory, release_callback callback) {
      opencl::copy_async(import_memory(memory, shape, {.on_release = std::move(callback)}).value(), there).value();
    };
    send(first, [this, last = *other] { ++released; });
    send(second, [this] { ++released; });
  }
  other.reset();
  held.reset();
  CHECK(eventually([&] { return released == 2; }));
}

}  // namespace
}  // namespace callback_test
