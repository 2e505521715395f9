// The layer's control and its core rules. These tests run in every mode.
#include "fixture.hpp"

#include <algorithm>
#include <atomic>
#include <thread>

namespace haft::test::layer::core_test {

TEST_CASE_METHOD(fixture, "the device reports its mode's identity", "[core]") {
  struct identity {
    std::string_view mode;
    cl_uint vendor_id;
    std::string_view last_extension;
    cl_version version;
  };
  constexpr std::array<identity, 5> identities{{
      {"intel", 0x8086, "cl_khr_external_memory", CL_MAKE_VERSION(0, 9, 1)},
      {"arm", 0x13B5, "cl_arm_import_memory_protected", CL_MAKE_VERSION(1, 1, 0)},
      {"arm-1.0", 0x13B5, "cl_arm_import_memory_protected", CL_MAKE_VERSION(1, 0, 0)},
      {"khr", 0xFFF0, "cl_khr_external_memory_dma_buf", CL_MAKE_VERSION(1, 0, 0)},
      {"qcom", 0x5143, "cl_qcom_dmabuf_host_ptr", CL_MAKE_VERSION(1, 0, 0)},
  }};
  const bool has_khr = mode == "khr" || mode == "intel";
  cl_device_id gpu = nullptr;
  CHECK((clGetDeviceIDs(platform, CL_DEVICE_TYPE_GPU, 1, &gpu, nullptr) == CL_SUCCESS) == (mode != "strict"));
  CHECK((device_value<cl_device_type>(CL_DEVICE_TYPE) == CL_DEVICE_TYPE_GPU) == (mode != "strict"));
  CHECK((device_value<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE) == (mode != "discrete"));
  CHECK((device_value<cl_uint>(0x204F) == 0x2067) == has_khr);
  CHECK((extension<void()>("clEnqueueAcquireExternalMemObjectsKHR") != nullptr) == has_khr);
  CHECK((extension<void()>("clImportMemoryARM") != nullptr) == mode.starts_with("arm"));

  const auto names = device_value<std::array<char, 4096>>(CL_DEVICE_EXTENSIONS);
  const auto versions = device_value<std::array<cl_name_version, 64>>(CL_DEVICE_EXTENSIONS_WITH_VERSION);
  for (const identity& expected : identities) {
    if (expected.mode != mode) continue;
    CHECK(device_value<cl_uint>(CL_DEVICE_VENDOR_ID) == expected.vendor_id);
    CHECK(std::string_view(names.data()).ends_with(expected.last_extension));
    CHECK(std::any_of(versions.begin(), versions.end(), [&](const cl_name_version& listed) {
      return listed.name == expected.last_extension && listed.version == expected.version;
    }));
  }
}

TEST_CASE_METHOD(fixture, "objects count for as long as the application holds them", "[core]") {
  auto buffer = make_buffer(1024);
  auto part = make_part(buffer, 512, 4);
  auto kernel = make_successor(buffer, part);
  auto gate = make_gate();
  clRetainMemObject(buffer.get());
  clReleaseMemObject(buffer.get());
  CHECK(layer.live() == object_counts{.buffers = 2, .events = 1, .queues = 1, .contexts = 1, .kernels = 1});

  cl_mem released = buffer.get();
  buffer.reset();
  CHECK(layer.live().buffers == 1);
  CHECK(fill(part, 1) == CL_SUCCESS);
  CHECK(refused(clReleaseMemObject(released), CL_INVALID_MEM_OBJECT, "released already"));
  part.reset();
  CHECK(refused(clRetainMemObject(released), CL_INVALID_MEM_OBJECT, "has been released"));
  CHECK(refused(run(kernel), CL_INVALID_KERNEL_ARGS, "argument 0"));

  cl_event gone = gate.get();
  clSetUserEventStatus(gone, CL_COMPLETE);
  gate.reset();
  CHECK(refused(clWaitForEvents(1, &gone), CL_INVALID_EVENT, "has been released"));
}

TEST_CASE_METHOD(fixture, "calls are counted and logged, and the chosen one fails once", "[core]") {
  const auto buffer = make_buffer(64);
  layer.fail_call("clEnqueueMapBuffer", 2, CL_MAP_FAILURE);
  std::uint8_t* const first = map(buffer, CL_MAP_WRITE, 8, 16);
  CHECK(map(buffer, CL_MAP_READ) == nullptr);
  CHECK(error == CL_MAP_FAILURE);
  CHECK_FALSE(layer.cancel_failure());
  CHECK(layer.calls("clEnqueueMapBuffer") == 2);
  CHECK(layer.total_calls() == 3);
  REQUIRE(layer.maps().size() == 1);
  CHECK(layer.maps()[0].address == first);
  const call logged = layer.log().at(1);
  CHECK((logged.function == "clEnqueueMapBuffer" && logged.buffer == buffer.get() && logged.blocking));
  CHECK((logged.flags == CL_MAP_WRITE && logged.offset == 8 && logged.size == 16));
  CHECK(unmap(buffer, first) == CL_SUCCESS);

  layer.fail_any_call(2, CL_OUT_OF_RESOURCES);
  CHECK(make_buffer(4) != nullptr);  // Its release does not count.
  CHECK(clFlush(queue.get()) == CL_OUT_OF_RESOURCES);
  layer.fail_any_call(1, CL_OUT_OF_RESOURCES);
  CHECK(layer.cancel_failure());
  CHECK(clFlush(queue.get()) == CL_SUCCESS);
}

TEST_CASE_METHOD(fixture, "USE_HOST_PTR shares or copies as the mode says, and maps keep a copy current", "[core]") {
  const auto [offset, size] =
      GENERATE(std::pair{0U, 4096U}, std::pair{64U, 4096U}, std::pair{32U, 4096U}, std::pair{0U, 4000U});
  const bool shared = mode == "strict" || (mode == "intel" && offset != 32 && size == 4096);
  two_pages host{};
  host[offset] = 3;
  const auto buffer = make_buffer(size, CL_MEM_USE_HOST_PTR, &host[offset]);
  CHECK(read(buffer) == 3);
  fill(buffer, 7);
  CHECK(host[offset] == (shared ? 7 : 3));

  std::uint8_t* const mapped = map(buffer, CL_MAP_READ | CL_MAP_WRITE, 1, 2);
  REQUIRE(mapped == &host[offset + 1]);
  CHECK(mapped[0] == 7);
  mapped[1] = 9;
  unmap(buffer, mapped);
  CHECK(read(buffer, 2) == 9);
}

TEST_CASE_METHOD(fixture, "only events may be released while a watched user event is not set", "[core]") {
  layer.watch_user_events(true);
  const auto gate = make_gate();
  layer.watch_user_events(false);
  make_buffer(4).reset();
  CHECK(violated("user event"));
  clSetUserEventStatus(gate.get(), CL_COMPLETE);
  make_buffer(4).reset();
}

TEST_CASE_METHOD(fixture, "a small upload is read when it is queued, as on NVIDIA", "[discrete]") {
  const auto buffer = make_buffer(4);
  const auto gate = make_gate();
  cl_event opened = gate.get();
  std::uint8_t value = 1;
  clEnqueueWriteBuffer(queue.get(), buffer.get(), CL_FALSE, 0, 1, &value, 1, &opened, nullptr);
  value = 2;
  clSetUserEventStatus(opened, CL_COMPLETE);
  CHECK(read(buffer) == 1);
}

TEST_CASE_METHOD(fixture, "a destructor callback makes Intel's driver wait in the release", "[intel]") {
  auto buffer = make_buffer(4);
  const auto gate = make_gate();
  cl_event opened = gate.get();
  const std::uint8_t value = 1;
  clSetMemObjectDestructorCallback(buffer.get(), [](cl_mem, void*) {}, nullptr);
  clEnqueueFillBuffer(queue.get(), buffer.get(), &value, 1, 0, 4, 1, &opened, nullptr);
  buffer.reset();
  CHECK(violated("wait for the GPU"));
  clSetUserEventStatus(opened, CL_COMPLETE);
}

TEST_CASE_METHOD(fixture, "a discarding map is poisoned, and a moving map is new each time", "[core]") {
  const auto buffer = make_buffer(64);
  fill(buffer, 5, 64);
  std::uint8_t* const first = map(buffer, CL_MAP_WRITE_INVALIDATE_REGION, 4, 2);
  CHECK(first[0] == poison);
  first[0] = 6;
  unmap(buffer, first);
  CHECK(std::array{read(buffer, 3), read(buffer, 4), read(buffer, 5), read(buffer, 6)} == std::array{5, 6, 0xDB, 5});

  const bool moves = mode == "discrete" || mode.starts_with("arm");
  std::uint8_t* const second = map(buffer, CL_MAP_READ, 4, 2);
  CHECK(second[0] == 6);
  CHECK((second != first) == moves);
  CHECK(first[0] == (moves ? poison : 6));
  unmap(buffer, second);
}

TEST_CASE_METHOD(fixture, "a map that is not to block waits in the queue for its events", "[core]") {
  const auto buffer = make_buffer(4);
  const auto gate = make_gate();
  cl_event opened = gate.get();
  cl_event ready = nullptr;
  const std::uint8_t seven = 7;
  clEnqueueFillBuffer(queue.get(), buffer.get(), &seven, 1, 0, 4, 1, &opened, nullptr);
  void* const mapped =
      clEnqueueMapBuffer(queue.get(), buffer.get(), CL_FALSE, CL_MAP_READ, 0, 4, 0, nullptr, &ready, &error);
  const owner<cl_event> held{ready, clReleaseEvent};

  cl_int status = CL_COMPLETE;
  cl_command_type type = 0;
  clGetEventInfo(ready, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
  clGetEventInfo(ready, CL_EVENT_COMMAND_TYPE, sizeof type, &type, nullptr);
  CHECK(status > CL_COMPLETE);
  CHECK(type == CL_COMMAND_MAP_BUFFER);
  clSetUserEventStatus(opened, CL_COMPLETE);
  clWaitForEvents(1, &ready);
  CHECK(*static_cast<std::uint8_t*>(mapped) == 7);
  unmap(buffer, mapped);
}

TEST_CASE_METHOD(fixture, "a map whose event to wait for fails can still be unmapped", "[core]") {
  const auto buffer = make_buffer(4);
  const auto gate = make_gate();
  cl_event opened = gate.get();
  cl_event ready = nullptr;
  void* const mapped =
      clEnqueueMapBuffer(queue.get(), buffer.get(), CL_FALSE, CL_MAP_READ, 0, 4, 1, &opened, &ready, &error);
  const owner<cl_event> held{ready, clReleaseEvent};
  clSetUserEventStatus(opened, CL_OUT_OF_RESOURCES);
  CHECK(clWaitForEvents(1, &ready) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  CHECK(unmap(buffer, mapped) == CL_SUCCESS);
}

TEST_CASE_METHOD(fixture, "a mapping excludes what the specification says it does", "[core]") {
  auto buffer = make_buffer(2048);
  const auto left = make_part(buffer, 0, 1024);
  const auto middle = make_part(buffer, 512, 1024);
  const auto right = make_part(buffer, 1024, 1024);
  fill(buffer, 1, 2048);

  std::uint8_t* mapped = map(left, CL_MAP_WRITE);
  CHECK(refused(map(buffer, CL_MAP_WRITE, 3), CL_INVALID_OPERATION, "overlap"));
  CHECK(refused(map(left, CL_MAP_READ), CL_INVALID_OPERATION, "overlap"));
  CHECK(unmap(left, map(left, CL_MAP_WRITE, 4)) == CL_SUCCESS);
  CHECK(refused(read(left, 100), CL_INVALID_OPERATION, "while it is mapped for writing"));
  CHECK(refused(read(buffer, 2000), CL_INVALID_OPERATION, "mapped for writing"));
  CHECK(refused(successor(middle, right), CL_INVALID_OPERATION, "overlapping sub-buffer"));
  CHECK(fill(right, 2) == CL_SUCCESS);
  unmap(left, mapped);
  CHECK(refused(unmap(left, mapped), CL_INVALID_VALUE, "not mapped"));

  mapped = map(left, CL_MAP_READ);
  CHECK(unmap(left, map(left, CL_MAP_READ)) == CL_SUCCESS);
  CHECK(successor(left, right) == CL_SUCCESS);
  CHECK(refused(successor(right, left), CL_INVALID_OPERATION, "mapped for reading"));
  CHECK(refused(copy(right, left), CL_INVALID_OPERATION, "mapped for reading"));
  mapped[0] = 99;
  unmap(left, mapped);
  CHECK(violated("read-only mapping of [0, 4) was written to"));

  buffer = make_buffer(4);
  map(buffer, CL_MAP_WRITE);
  buffer.reset();
  CHECK(violated("still mapped"));
}

TEST_CASE_METHOD(fixture, "sizes, alignments and flags are checked", "[core]") {
  const auto buffer = make_buffer(2048, CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY);
  const std::size_t alignment = mode == "discrete" ? 512 : 128;
  const auto part = make_part(buffer, alignment, 64);
  REQUIRE(part != nullptr);
  CHECK(refused(make_part(buffer, alignment / 2, 64), CL_MISALIGNED_SUB_BUFFER_OFFSET, "not a multiple"));
  CHECK(refused(make_part(part, 0, 4), CL_INVALID_MEM_OBJECT, "nest"));
  CHECK(refused(make_part(buffer, 0, 4, CL_MEM_READ_WRITE), CL_INVALID_VALUE, "widen"));
  CHECK(refused(make_part(buffer, 0, 0), CL_INVALID_BUFFER_SIZE, "zero"));
  CHECK(refused(make_buffer(0), CL_INVALID_BUFFER_SIZE, "zero"));
  CHECK(refused(make_buffer(4, CL_MEM_USE_HOST_PTR), CL_INVALID_HOST_PTR, "host pointer"));
  CHECK(refused(fill(buffer, 1, 0), CL_INVALID_VALUE, "zero"));
  CHECK(refused(fill(part, 1, 65), CL_INVALID_VALUE, "outside"));
  CHECK(refused(run(make_successor(buffer, part), 0), CL_INVALID_GLOBAL_WORK_SIZE, "zero"));
  CHECK(refused(read(part), CL_INVALID_OPERATION, "host access"));
  CHECK(refused(map(buffer, CL_MAP_READ), CL_INVALID_OPERATION, "host access"));
  CHECK(refused(map(buffer, CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION), CL_INVALID_VALUE, "map flags"));
  CHECK(refused(copy(part, part), CL_MEM_COPY_OVERLAP, "overlap"));
  CHECK(refused(clEnqueueFillBuffer(queue.get(), buffer.get(), "abc", 3, 0, 3, 0, nullptr, nullptr), CL_INVALID_VALUE,
                "the driver found"));

  const auto other = make_buffer(64);
  const auto copy_rect = [&](const owner<cl_mem>& from, std::size_t slice) {
    const std::array<std::size_t, 3> origin{};
    const std::array<std::size_t, 3> region{4, 2, 2};
    return clEnqueueCopyBufferRect(queue.get(), from.get(), other.get(), origin.data(), origin.data(), region.data(), 8,
                                   slice, 0, 0, 0, nullptr, nullptr);
  };
  CHECK(copy_rect(buffer, 16) == CL_SUCCESS);
  CHECK(refused(copy_rect(buffer, 20), CL_INVALID_VALUE, "slice pitch"));
  CHECK(refused(copy_rect(buffer, 2040), CL_INVALID_VALUE, "outside"));
  CHECK(refused(copy_rect(part, 16), CL_INVALID_OPERATION, "sub-buffer"));
}

TEST_CASE_METHOD(fixture, "one command can't use two buffers over the same host memory", "[core]") {
  two_pages host{};
  const auto low = make_buffer(4096, CL_MEM_USE_HOST_PTR, host.data());
  const auto across = make_buffer(4096, CL_MEM_USE_HOST_PTR, &host[2048]);
  const auto high = make_buffer(4096, CL_MEM_USE_HOST_PTR, &host[4096]);
  CHECK(copy(low, high) == CL_SUCCESS);
  CHECK(refused(copy(low, across), CL_INVALID_OPERATION, "overlapping host memory"));
}

TEST_CASE_METHOD(fixture, "commands on two queues can't race over a buffer and its part", "[core]") {
  const auto buffer = make_buffer(1024);
  const auto left = make_part(buffer, 0, 512);
  const auto right = make_part(buffer, 512, 512);
  CHECK(refused(fill_on_two_queues(left, buffer, 512), CL_INVALID_OPERATION, "races"));
  CHECK(refused(fill_on_two_queues(buffer, buffer, 3), CL_INVALID_OPERATION, "races"));
  CHECK(fill_on_two_queues(left, buffer, 512, true) == CL_SUCCESS);
  CHECK(fill_on_two_queues(left, right, 0) == CL_SUCCESS);
  CHECK(fill_on_two_queues(buffer, buffer, 4) == CL_SUCCESS);
}

TEST_CASE_METHOD(fixture, "a callback can't block", "[core]") {
  struct attempt {
    cl_command_queue queue;
    std::atomic<cl_int> code = 1;

    static void make(void* self) {
      auto& made = *static_cast<attempt*>(self);
      made.code = clFinish(made.queue);
    }
    cl_int outcome() const {
      while (code == 1) std::this_thread::yield();
      return code;
    }
  };
  attempt on_event{queue.get()};
  const auto gate = make_gate();
  clSetEventCallback(gate.get(), CL_COMPLETE, [](cl_event, cl_int, void* data) { attempt::make(data); }, &on_event);
  clSetUserEventStatus(gate.get(), CL_COMPLETE);
  CHECK(refused(on_event.outcome(), CL_INVALID_OPERATION, "in a callback"));

  attempt on_release{queue.get()};
  clSetMemObjectDestructorCallback(make_buffer(4).get(), [](cl_mem, void* data) { attempt::make(data); }, &on_release);
  CHECK(refused(on_release.outcome(), CL_INVALID_OPERATION, "in a callback"));
}

TEST_CASE_METHOD(fixture, "threads with a queue each map their own parts of one buffer", "[core]") {
  constexpr std::uint8_t rounds = 200;
  const auto buffer = make_buffer(3);
  fill(buffer, 0, 3);
  const std::array queues{make_queue(), make_queue(), make_queue()};
  const auto count_up = [&](std::size_t index) {
    for (int round = 0; round < rounds; ++round) {
      void* const mapped = clEnqueueMapBuffer(queues[index].get(), buffer.get(), CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                              index, 1, 0, nullptr, nullptr, nullptr);
      if (mapped != nullptr) ++*static_cast<std::uint8_t*>(mapped);
      clEnqueueUnmapMemObject(queues[index].get(), buffer.get(), mapped, 0, nullptr, nullptr);
    }
    clFinish(queues[index].get());
  };
  std::array threads{std::thread(count_up, 0), std::thread(count_up, 1), std::thread(count_up, 2)};
  for (std::thread& thread : threads) thread.join();
  CHECK(std::array{read(buffer, 0), read(buffer, 1), read(buffer, 2)} == std::array<int, 3>{rounds, rounds, rounds});
  CHECK(layer.calls("clEnqueueMapBuffer") == 600);
}

}  // namespace haft::test::layer::core_test
