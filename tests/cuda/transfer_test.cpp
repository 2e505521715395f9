// Copies across the bus, from pageable and from pinned memory, while the stream is idle and while it is busy.
#include "fixture.hpp"

namespace haft::test::on_cuda::transfer_test {
namespace {

using box = tensor<float, strided_nd<3>, sub_view, cuda::buffer>;
using host_box = tensor<float, strided_nd<3>, sub_view>;

/// The last elements of a larger tensor, so that nothing follows its last row.
template <class Parent>
auto corner_of(const Parent& parent, const std::array<std::int64_t, 3>& extents) {
  return slice(parent, {parent.extent(0) - extents[0], parent.extent(1) - extents[1], parent.extent(2) - extents[2]},
               {extents[0], extents[1], extents[2]})
      .value();
}

TEST_CASE_METHOD(cuda_fixture, "a run, rows and slices cross the bus as they lie") {
  using three = std::array<std::int64_t, 3>;
  const three extents = GENERATE(three{1, 1, 700}, three{1, 5, 300}, three{3, 5, 300});
  const bool is_pinned = GENERATE(false, true);
  const bool blocks = GENERATE(false, true);
  CAPTURE(extents[0], extents[1], is_pinned, blocks);
  shared_state(gpu).cu.bus.relay_bytes = GENERATE(1000, 5000);
  const allocate_options options{.allocator = is_pinned ? cuda::pinned(gpu) : allocator{}};
  const auto sent = allocate<float>(dense_nd<3>{4, 6, 710}, options).value();
  const auto back = allocate<float>(dense_nd<3>{3, 8, 701}, options).value();
  const auto there = allocate<float, cuda::buffer>(gpu, dense_nd<3>{3, 7, 705}).value();
  const auto delay = ramp_on_device(1, 1);
  write_ramp(sent, 1);
  fill(back, 0).value();
  fill(there, 0).value();

  const host_box from = corner_of(sent, extents);
  const box between = corner_of(there, extents);
  const host_box to = corner_of(back, extents);
  add_one_late(delay);
  if (played != nullptr) played->forget_calls();
  if (blocks) {
    REQUIRE(succeeds(copy(from, between)));
    REQUIRE(succeeds(copy(between, to)));
  } else {
    REQUIRE(succeeds(cuda::copy_async(from, between)));
    REQUIRE(succeeds(cuda::copy_async(between, to).value().wait()));
  }
  if (played != nullptr) {
    CHECK(played->calls("cuLaunchKernel") == 0);
    CHECK((played->calls("cuLaunchHostFunc") != 0) == (!is_pinned && !blocks));
  }
  CHECK(values_of(to) == values_of(from));
  CHECK(std::ranges::count(values_of(there), 0.F) == there.size() - from.size());
  CHECK(std::ranges::count(values_of(back), 0.F) == back.size() - from.size());
}

TEST_CASE_METHOD(cuda_fixture, "asynchronous calls wait for nothing, even with pageable memory") {
  const auto first = ramp_on_device(1, 3);
  const auto second = ramp_on_device(1, 3);
  const auto between = allocate<float>(dense<1, 3>{}).value();
  const auto chain = [&] {
    kernels.add_one(gpu.stream(), use(first, access::read_write).value(), 10 * late);
    cuda::copy_async(first, between).value();
    cuda::copy_async(between, second).value();  // which has to read what the download will write
    return cuda::map_async(second, access::read).value();
  };
  chain().wait().value().end().value();  // the first takes pinned memory, and that may wait
  if (played != nullptr) played->hold(true);
  auto pending = chain();
  CHECK_FALSE(pending.ready().is_complete().value());
  CHECK(pending.wait().value()(0, 2) == 4);
}

TEST_CASE_METHOD(cuda_fixture, "a blocking upload reads what a queued download writes") {
  const auto first = ramp_on_device(1, 3);
  const auto second = ramp_on_device(1, 3);
  const auto between = allocate<float>(dense<1, 3>{}).value();
  add_one_late(first);
  REQUIRE(succeeds(cuda::copy_async(first, between)));
  REQUIRE(succeeds(copy(between, second)));
  CHECK(values_of(second) == floats{1, 2, 3});
}

TEST_CASE_METHOD(cuda_fixture, "memory that the caller has pinned goes straight to the bus") {
  using pinned_object = cu::object<void*, &cu::function_table::cuMemFreeHost>;
  const auto pinned = pinned_object::create(native_of(gpu), "cuMemHostAlloc", cu::cuMemHostAlloc, 12U, 0U).value();
  const auto here = borrow(std::span(static_cast<float*>(pinned.get()), 3), dense<1, 3>{}).value();
  const auto root = allocate<float, cuda::buffer>(gpu, dense<1, 3>{}).value();
  fill(root, 1).value();
  add_one_late(root);
  REQUIRE(succeeds(cuda::copy_async(root, here).value().wait()));
  CHECK(values_of(here) == floats(3, 2));
  if (played != nullptr) CHECK(played->calls("cuLaunchHostFunc") == 0);
}

TEST_CASE_METHOD(cuda_fixture, "pinned memory that is freed lives on for its transfer") {
  const auto root = ramp_on_device(1, 3);
  add_one_late(root);
  {
    const auto pinned = allocate<float>(dense<1, 3>{}, {.allocator = cuda::pinned(gpu)}).value();
    write_ramp(pinned, 5);
    REQUIRE(succeeds(cuda::copy_async(pinned, root)));
  }
  CHECK(values_of(root) == floats{5, 6, 7});
}

TEST_CASE_METHOD(cuda_fixture, "dense copies and fills of narrow elements need no compiler") {
  const auto check_fill = [&]<class T>(T value) {
    const auto root = allocate<T, cuda::buffer>(gpu, dense<5>{}).value();
    fill(root, 0).value();
    fill(slice<0, 1, 3>(root), value).value();
    CHECK(values_of(clone(root).value()) == std::vector<T>{0, value, value, value, 0});
  };
  check_fill(std::uint8_t{0x12});
  check_fill(std::uint16_t{0x1234});
  check_fill(std::uint32_t{0x12345678});
  if (played != nullptr) CHECK(played->calls("nvrtcCreateProgram") == 0);
  check_fill(std::uint64_t{0x123456789abcdef0});
  if (played != nullptr) CHECK(played->calls("nvrtcCreateProgram") == 1);
}

}  // namespace
}  // namespace haft::test::on_cuda::transfer_test
