#include "opencl_sweep.hpp"

#include <chrono>
#include <thread>

namespace haft::test::faults::async {
namespace {

using opencl::buffer;
using opencl::context;

void wait_for(trial& t, const opencl::event& done) {
  t.step([&] { return done.wait(); });
}

/// A user event that a thread completes when this goes, or as soon as anything waits: where haft cannot keep a record
/// of work, it waits for that instead.
class yielding_gate {
 public:
  yielding_gate(trial& t, const context& gpu, const layer::control& layer)
      : event_(t.step([&] { return opencl::object<cl_event>::create("a gate", clCreateUserEvent, gpu.native()); })) {
    const heap_watch unwatched(false);
    const auto waits = [&layer] { return layer.calls("clFinish") + layer.calls("clWaitForEvents"); };
    opener_ = std::thread([this, waits, before = waits()] {
      while (!is_due_ && waits() == before) std::this_thread::sleep_for(std::chrono::microseconds(100));
      while (clSetUserEventStatus(get(), CL_COMPLETE) != CL_SUCCESS) std::this_thread::yield();
    });
  }
  yielding_gate(const yielding_gate&) = delete;
  yielding_gate& operator=(const yielding_gate&) = delete;
  ~yielding_gate() {
    is_due_ = true;
    opener_.join();
  }

  cl_event get() const { return event_.get(); }

 private:
  opencl::object<cl_event> event_;
  std::atomic<bool> is_due_ = false;
  std::thread opener_;
};

TEST_CASE_METHOD(opencl_sweeps, "a chain of asynchronous copies survives each failure", "[buffer]") {
  cold([](trial& t, const context& gpu) {
    const auto first = new_matrix<buffer>(t, gpu, 4, 8, other);
    const auto second = new_matrix<buffer>(t, gpu, 4, 8, other);
    const auto output = new_matrix<host>(t, {}, 4, 8, other, tensor_memory());
    auto input = new_matrix<host>(t, {}, 4, 8, counting, tensor_memory());
    const auto sent = overwrite(t, first, other, [&] { return opencl::copy_async(input, first); });
    input = {};
    const auto moved = overwrite(t, second, other, [&] { return opencl::copy_async(first, second, sent); });
    const auto filled = overwrite(t, first, counting, [&] { return opencl::fill_async(first, 7, moved); });
    const auto download = [&] {
      auto done = opencl::copy_async(second, output, {moved, filled});
      if (!done && t.is_driver_down()) static_cast<void>(gpu.finish());  // its command may yet write `output`
      return done;
    };
    wait_for(t, overwrite(t, output, other, download));
    expect_values(t, output, counting);
    expect_values(t, first, slope{7});
  });
}

TEST_CASE_METHOD(opencl_sweeps, "an asynchronous conversion survives each failure", "[bus]") {
  const auto scenario = [](trial& t, const context& gpu) {
    const auto here = new_matrix<host, std::uint8_t>(t, {}, 4, 8, counting);
    const auto there = new_matrix<buffer>(t, gpu, 4, 8, other);
    wait_for(t, overwrite(t, there, other, [&] { return opencl::copy_async(here, there); }));
    expect_values(t, there, counting);
  };
  warm(scenario);
}

TEST_CASE_METHOD(opencl_sweeps, "a failure to say what the device can convert is the driver's error", "[bus]") {
  const context gpu = open_device();
  const auto here = whole(allocate<std::uint8_t>(dense_nd<2>{4, 8}).value());
  const auto there = whole(allocate<float, buffer>(gpu, dense_nd<2>{4, 8}).value());
  layer.fail_call("clGetDeviceInfo", 1, CL_OUT_OF_RESOURCES);
  CHECK(fails(opencl::copy_async(here, there), errc::driver, {"clGetDeviceInfo"}));
}

TEST_CASE_METHOD(opencl_sweeps, "an upload behind the caller's event survives each failure", "[buffer]") {
  host_frame frame{};
  cold([&](trial& t, const context& gpu) {
    const auto there = new_matrix<buffer>(t, gpu, 4, 8, other);
    auto input = t.step([&] { return import_memory(frame, dense_nd<2>{4, 8}, {.on_release = t.callback(0)}); });
    write(t, whole(input), counting);
    {
      const yielding_gate gate(t, gpu, layer);
      overwrite(t, there, other, [&] { return opencl::copy_async(whole(input), there, gate.get()); });
      t.step([&] { return input.unbind(); });
    }
    expect_values(t, there, counting);
  });
}

TEST_CASE_METHOD(opencl_sweeps, "a use that ends with the caller's event survives each failure", "[buffer]") {
  cold([&](trial& t, const context& gpu) {
    const auto memory = new_matrix<buffer>(t, gpu, 4, 8, counting);
    cl_mem native = t.step([&] { return use(memory, access::read); }).native();
    auto root = t.step(
        [&] { return import_memory<float, buffer>(gpu, native, dense_nd<2>{4, 8}, {.on_release = t.callback(0)}); });
    {
      const yielding_gate gate(t, gpu, layer);
      const auto done = t.step([&] { return opencl::event::share(gate.get()); });
      t.step([&] { return use(root, access::write).and_then([&](auto used) { return used.end(done); }); });
      t.step([&] { return root.unbind(); });
    }
    expect_values(t, memory, counting);
  });
}

TEST_CASE_METHOD(opencl_sweeps, "asynchronous mappings survive each failure", "[buffer]") {
  const box part = GENERATE(box{0, 0, 64, 64}, box{3, 6, 4, 8});
  cold([&](trial& t, const context& gpu) {
    const auto all = new_matrix<buffer>(t, gpu, 64, 64, counting);
    const auto view = cut(all, part);
    static_cast<void>(t.step([&] { return opencl::map_async(view, access::read_write); }));  // and abandons it
    wait_for(t, t.step([&]() -> result<opencl::event> {
      auto mapped = opencl::map_async(view, access::write).and_then([](auto pending) { return pending.wait(); });
      HAFT_TRY(mapped);
      paint(*mapped, other);
      return opencl::unmap_async(gpu, *mapped);
    }));
    expect_values(t, all, {counting, part, other});
  });
}

}  // namespace
}  // namespace haft::test::faults::async
