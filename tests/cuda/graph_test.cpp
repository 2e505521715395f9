// What haft does while a stream is being captured in a CUDA graph.
#include "capture.hpp"

namespace haft::test::on_cuda::graph_test {
namespace {

TEST_CASE_METHOD(cuda_fixture, "a planned copy is captured, and runs at each launch of the graph") {
  const auto pixels = allocate<std::uint8_t, cuda::buffer>(gpu, dense<300, 400, 3>{}).value();
  const auto planes = allocate<float, cuda::buffer>(gpu, dense<3, 300, 400>{}).value();
  const auto kept = allocate<float, cuda::buffer>(gpu, dense<3, 300, 400>{}).value();
  const auto channels_first = reorder<hwc, chw>(pixels);
  const std::array scales{1.F, 2.F, 3.F};
  const auto plan = plan_copy(channels_first, planes, affine{.axis = 0, .scale = scales}).value();
  const bool is_warm = GENERATE(false, true);
  fill(pixels, 1).value();
  if (is_warm) plan.run(channels_first, planes).value();
  fill(kept, 0).value();

  if (played != nullptr) played->forget_calls();
  const captured_graph graph(gpu, gpu.stream(), [&] {
    CHECK(succeeds(plan.run(channels_first, planes)));
    CHECK(succeeds(copy(planes, kept)));
    CHECK(succeeds(fill(planes, 0)));
  });
  if (played != nullptr) {
    ++expected.modules;  // which is the graph's now
    for (const char* const name : {"cuMemAllocAsync", "cuEventRecord", "cuEventQuery", "cuStreamSynchronize"}) {
      CHECK(played->calls(name) == 0);
    }
  }
  CHECK(map(kept, access::read).value()(2, 299, 399) == 0);
  for (const int value : {5, 7}) {
    fill(pixels, value).value();
    graph.launch(gpu.stream());
    const floats found = values_of(kept);
    for (const float scale : scales) CHECK(std::ranges::count(found, static_cast<float>(value) * scale) == 120'000);
  }
}

TEST_CASE_METHOD(cuda_fixture, "a graph keeps its kernel and its lists, whatever becomes of haft's context") {
  const auto from = ramp_on_device(1, 8);
  const auto to = ramp_on_device(1, 8);
  gpu.finish().value();
  std::optional<captured_graph> graph;
  {
    const cu::stream_object stream = new_stream();
    const cuda::context passing = cuda::context::share(stream.get()).value();
    const auto same = [&](const auto& of) {
      return borrow<float, cuda::buffer>(passing, use(of, access::read_write).value().native(), dense<1, 8>{}).value();
    };
    const auto scale_by = [&](float scale) {
      const floats scales(8, scale);
      return copy(same(from), same(to), affine{.axis = 1, .scale = scales});
    };
    graph.emplace(gpu, stream.get(), [&] { CHECK(succeeds(scale_by(2))); });
    for (int other = 3; other < 20; ++other) scale_by(static_cast<float>(other)).value();
  }
  graph->launch(gpu.stream());
  CHECK(values_of(to) == floats{0, 2, 4, 6, 8, 10, 12, 14});
  ++expected.modules;
  ++expected.allocations;
}

TEST_CASE_METHOD(cuda_fixture, "tensors come and go during a capture, and none of that is in the graph") {
  auto freed = ramp_on_device(1, 4);
  auto pinned = allocate<float>(dense<1, 4>{}, {.allocator = cuda::pinned(gpu)}).value();
  const raw_memory memory(gpu, 16);
  bool is_released = false;
  auto lent =
      import_memory<float, cuda::buffer>(gpu, memory.get(), dense<1, 4>{}, {.on_release = [&] { is_released = true; }})
          .value();
  floats registered(4);
  auto shared = import_memory<cuda::imported_host>(gpu, registered, dense<1, 4>{}).value();
  fill(lent, 1).value();
  fill(shared, 1).value();
  add_one_late(freed);
  add_one_late(shared);

  tensor<float, dense<1, 4>, owned, cuda::buffer> made;
  const captured_graph graph(gpu, gpu.stream(), [&] {
    CHECK(succeeds(freed.free()));
    CHECK(succeeds(pinned.free()));
    CHECK(succeeds(lent.unbind()));
    CHECK(succeeds(shared.unbind()));
    made = allocate<float, cuda::buffer>(gpu, dense<1, 4>{}).value();
    CHECK(succeeds(fill(made, 3)));
    kernels.add_one(gpu.stream(), use(made, access::read_write).value());
  });
  CHECK(registered == floats(4, 2));
  CHECK_FALSE(is_released);
  for (int launch = 0; launch < 2; ++launch) {
    graph.launch(gpu.stream());
    CHECK(values_of(made) == floats(4, 4));
  }
  CHECK(is_released);
}

TEST_CASE_METHOD(cuda_fixture, "what a graph cannot hold is refused, and the capture goes on") {
  const auto root = ramp_on_device(2, 2);
  const auto other = ramp_on_device(2, 2);
  const auto here = allocate<float>(dense<2, 2>{}, {.allocator = cuda::pinned(gpu)}).value();
  const auto shareable = allocate<float, cuda::buffer>(gpu, dense<2, 2>{}, {.allocator = cuda::shareable(gpu)}).value();
  const cuda::event earlier = gpu.mark().value();
  const cu::stream_object aside = new_stream();
  const captured_graph graph(gpu, gpu.stream(), [&] {
    const auto is_refused = [](const auto& outcome) { return fails(outcome, errc::invalid_state, {"graph"}); };
    CHECK(is_refused(copy(here, root)));
    CHECK(is_refused(copy(permute<1, 0>(root), here)));
    CHECK(is_refused(copy(permute<1, 0>(root), root)));
    CHECK(is_refused(copy(root, shareable)));
    CHECK(is_refused(map(root, access::write)));
    CHECK(is_refused(cuda::fill_async(root, 9)));
    CHECK(is_refused(earlier.is_complete()));
    CHECK(is_refused(gpu.mark()));
    CHECK(is_refused(gpu.hold_back(aside.get())));
    CHECK(is_refused(gpu.finish()));
    CHECK(succeeds(gpu.barrier({earlier, gpu.mark(aside.get()).value()})));
    CHECK(succeeds(fill(other, 5)));
  });
  graph.launch(gpu.stream());
  CHECK(values_of(root) == floats{0, 1, 2, 3});
  CHECK(values_of(other) == floats(4, 5));
}

TEST_CASE_METHOD(cuda_fixture, "haft works as usual while another stream is being captured") {
  const cu::stream_object other = new_stream();
  const auto counted = ramp_on_device(1, 2);
  add_one_late(counted);
  const captured_graph graph(gpu, other.get(), [&] {
    kernels.add_one(other.get(), use(counted, access::read_write).value());
    const cuda::context passing = open_device();
    const auto pinned = allocate<float>(dense<2, 2>{}, {.allocator = cuda::pinned(passing)}).value();
    write_ramp(pinned);
    CHECK(values_of(clone(permute<1, 0>(clone<cuda::buffer>(passing, pinned).value())).value()) == floats{0, 2, 1, 3});
  });
  graph.launch(gpu.stream());
  CHECK(values_of(counted) == floats{2, 3});
}

TEST_CASE_METHOD(cuda_fixture, "a context that ends during a capture leaves its objects to the graph") {
  const auto from = ramp_on_device(1, 3);
  const auto to = ramp_on_device(1, 3);
  const captured_graph graph(gpu, gpu.stream(), [&] {
    const cuda::context passing = cuda::context::share(gpu.stream()).value();
    const auto same = [&](const auto& of) {
      return borrow<float, cuda::buffer>(passing, use(of, access::read_write).value().native(), dense<3>{}).value();
    };
    CHECK(succeeds(copy(flip<0>(same(from)), same(to))));
  });
  graph.launch(gpu.stream());
  CHECK(values_of(to) == floats{2, 1, 0});
  ++expected.contexts;
  ++expected.streams;
  ++expected.modules;
}

}  // namespace
}  // namespace haft::test::on_cuda::graph_test
