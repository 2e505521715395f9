// Which calls reach the driver, and what happens when one fails. These run under the test layer.
#include "support/opencl.hpp"
#include "support/values.hpp"

#include <haft/memory/group.hpp>

#include <vector>

namespace calls_test {
namespace {

using namespace haft;
using test::fails;
using test::succeeds;
using test::values_of;
using floats = std::vector<float>;

struct fixture : test::opencl_fixture {
  tensor<float, dense_nd<1>, owned, opencl::buffer> root = allocate<float, opencl::buffer>(gpu, dense_nd<1>{4}).value();

  fixture() {
    REQUIRE(layer != nullptr);
    test::write_ramp(root, 1);
    layer->forget_calls();
  }

  std::vector<cl_bitfield> map_flags() const {
    std::vector<cl_bitfield> flags;
    for (const auto& call : layer->log()) {
      if (call.function == "clEnqueueMapBuffer") flags.push_back(call.flags);
    }
    return flags;
  }
};

}  // namespace

TEST_CASE_METHOD(fixture, "mappings of one root share a driver mapping, and a failed one is not counted", "[layer]") {
  layer->fail_call("clEnqueueMapBuffer", 1, CL_MAP_FAILURE);
  const auto refused = map(root, access::read);
  CHECK(fails(refused, errc::driver, {"clEnqueueMapBuffer", "CL_MAP_FAILURE"}));
  CHECK(refused.error().driver_code() == CL_MAP_FAILURE);
  CHECK(succeeds(use(root, access::write)));

  layer->forget_calls();
  auto first = map(root, access::read).value();
  auto second = map(slice(root, {1}, {3}).value(), access::read).value();
  CHECK(succeeds(use(root, access::read)));
  first.end().value();
  CHECK(second(2) == 4);
  CHECK(layer->calls("clEnqueueUnmapMemObject") == 0);
  second.end().value();
  CHECK(layer->calls("clEnqueueMapBuffer") == 1);
  CHECK(layer->calls("clEnqueueUnmapMemObject") == 1);
  CHECK(succeeds(root.free()));
}

TEST_CASE_METHOD(fixture, "only a write of every byte lets the driver discard", "[layer]") {
  map(root, access::read).value().end().value();
  map(root, access::read_write).value().end().value();
  map(slice(root, {0}, {2}, {3}).value(), access::write).value().end().value();
  map(flip<0>(root), access::write).value().end().value();
  CHECK(map_flags() == std::vector<cl_bitfield>{CL_MAP_READ, CL_MAP_READ | CL_MAP_WRITE, CL_MAP_READ | CL_MAP_WRITE,
                                                CL_MAP_WRITE_INVALIDATE_REGION});
}

TEST_CASE_METHOD(fixture, "a failed unmap is reported, and made good at the next access", "[layer]") {
  auto mapped = map(root, access::read_write).value();
  mapped(0) = 9;
  layer->fail_call("clEnqueueUnmapMemObject", 1, CL_OUT_OF_RESOURCES);
  CHECK(fails(mapped.end(), errc::driver, {"clEnqueueUnmapMemObject"}));
  CHECK(succeeds(use(root, access::read)));
  CHECK(layer->maps().empty());
  CHECK(values_of(root) == floats{9, 2, 3, 4});
}

TEST_CASE_METHOD(fixture, "a contiguous copy or fill is one command, over the view's own bytes", "[layer]") {
  floats host_side{7, 8};
  const auto on_host = borrow(host_side, dense_nd<1>{2}).value();
  const auto head = slice(root, {0}, {2}).value();
  const auto tail = slice(root, {2}, {2}).value();
  copy(on_host, head).value();
  copy(head, tail).value();
  fill(head, 5).value();
  copy(slice(root, {1}, {2}).value(), on_host).value();
  CHECK(host_side == floats{5, 7});

  std::vector<std::string_view> commands;
  for (const auto& call : layer->log()) {
    if (call.function.starts_with("clEnqueue") && call.size == 8) commands.push_back(call.function);
  }
  CHECK(commands == std::vector<std::string_view>{"clEnqueueWriteBuffer", "clEnqueueCopyBuffer", "clEnqueueFillBuffer",
                                                  "clEnqueueReadBuffer"});
  CHECK(map_flags().empty());
}

TEST_CASE_METHOD(fixture, "views that interleave and share no element are copied with no temporary", "[layer]") {
  const auto cache = allocate<float, opencl::buffer>(gpu, dense<4, 8, 64>{}).value();
  test::write_ramp(cache);
  floats expected = values_of(cache);
  for (std::size_t at = 0; at < expected.size(); ++at) expected[at] = expected[at | 256U];
  layer->forget_calls();
  copy(slice<1>(cache, 4, 4).value(), slice<1>(cache, 0, 4).value()).value();
  CHECK(layer->calls("clCreateBuffer") == 0);
  CHECK(layer->calls("clEnqueueNDRangeKernel") + layer->calls("clEnqueueNativeKernel") == 1);
  CHECK(values_of(cache) == expected);
}

TEST_CASE_METHOD(fixture, "an empty tensor calls no driver", "[layer]") {
  const dense_nd<2> none{0, 6};
  {
    const auto made = allocate<float, opencl::buffer>(gpu, none, {.tail_slack = 16}).value();
    const auto borrowed = borrow<float, opencl::buffer>(gpu, nullptr, none).value();
    const auto shared = import_memory<opencl::imported_host>(gpu, std::span<float>{}, none).value();
    copy(made, borrowed).value();
    copy(shared, made).value();
    fill(made, 1).value();
    map(borrowed, access::write).value().end().value();
    CHECK(opencl::sub_buffer(gpu, use(made, access::write).value()).value().get() == nullptr);
    memory_group<opencl::buffer> group(gpu);
    group.add<float>(none, lifetime{0, 1}).value();
    group.acquire().value();
  }
  CHECK(layer->total_calls() == 0);
}

TEST_CASE_METHOD(fixture, "each call of a scenario may fail, and then it is an error with nothing left behind",
                 "[layer]") {
  const auto scenario = [&]() -> result<floats> {
    const auto other = opencl::context::open();
    HAFT_TRY(other);
    memory_group<opencl::buffer> group(*other);
    const auto a = group.add<float>(dense_nd<1>{4}, lifetime{0, 1}).value();
    const auto b = group.add<float>(dense_nd<1>{4}, lifetime{0, 1}).value();
    HAFT_TRY(group.acquire());
    HAFT_TRY(fill(b, 0));
    HAFT_TRY(copy(flip<0>(root), a));
    HAFT_TRY(copy(a, b));
    auto reader = map(slice(b, {1}, {3}).value(), access::read);
    HAFT_TRY(reader);
    HAFT_TRY(fill(slice(b, {0}, {1}).value(), 9));
    HAFT_TRY(reader->end());
    floats out(4);
    HAFT_TRY(copy(b, borrow(out, dense_nd<1>{4}).value()));
    return out;
  };
  const auto is_unharmed = [&] { CHECK(values_of(root) == floats{1, 2, 3, 4}); };
  CHECK(test::fail_each_call(*layer, scenario, floats{9, 3, 2, 1}, is_unharmed) > 30);
}

TEST_CASE_METHOD(fixture, "a buffer across a bus is moved there before its first sub-buffer is made", "[layer]") {
  const auto arena = allocate<float, opencl::buffer>(gpu, dense_nd<1>{1024}).value();
  memory_group<opencl::buffer> group(gpu);
  const auto piece = group.add<float>(dense_nd<1>{100}, lifetime{0, 1}).value();
  group.add<float>(dense_nd<1>{200}, lifetime{0, 1}).value();
  const std::size_t each = gpu.device().unified_memory ? 0 : 1;

  group.acquire(arena).value();
  CHECK(layer->calls("clEnqueueMigrateMemObjects") == each);
  CHECK(succeeds(opencl::sub_buffer(gpu, use(piece, access::write).value())));
  CHECK(layer->calls("clEnqueueMigrateMemObjects") == each);
  CHECK(succeeds(opencl::sub_buffer(gpu, use(root, access::write).value())));
  CHECK(layer->calls("clEnqueueMigrateMemObjects") == 2 * each);
}

TEST_CASE_METHOD(fixture, "an arena's sub-buffers are released newest first, and reused until then", "[layer]") {
  const auto arena = allocate<float, opencl::buffer>(gpu, dense_nd<1>{1024}).value();
  memory_group<opencl::buffer> older(gpu);
  memory_group<opencl::buffer> newer(gpu);
  for (const int count : {100, 200}) {
    older.add<float>(dense_nd<1>{count}, lifetime{0, 1}).value();
    newer.add<float>(dense_nd<1>{count + 150}, lifetime{0, 1}).value();
  }
  older.acquire(arena).value();
  newer.acquire(arena).value();
  older.release().value();
  older.acquire(arena).value();
  older.release().value();
  newer.release().value();

  std::vector<cl_mem> made;
  std::vector<cl_mem> released;  // by the last release of each
  for (const auto& call : layer->log()) {
    if (call.function == "clCreateSubBuffer") made.insert(made.begin(), call.buffer);
    if (call.function != "clReleaseMemObject") continue;
    std::erase(released, call.buffer);
    released.push_back(call.buffer);
  }
  CHECK(made.size() == 4);
  CHECK(released == made);
}

TEST_CASE_METHOD(fixture, "a sub-buffer that is given back during a newer one's release waits for that", "[layer]") {
  const auto arena = allocate<float, opencl::buffer>(gpu, dense_nd<1>{1024}).value();
  cl_mem parent = use(arena, access::read).value().native();
  detail::cl::piece_stack stack;
  std::shared_ptr<void> older = stack.lend({parent, 0, 1024, 0}).value();
  std::shared_ptr<void> newer = stack.lend({parent, 512, 1024, 0}).value();

  std::vector<std::string> released;
  std::function<void()> of_older = [&] { released.emplace_back("older"); };
  std::function<void()> of_newer = [&] {
    older.reset();  // as another thread might
    released.emplace_back("newer");
  };
  const auto call = [](cl_mem /*buffer*/, void* function) { (*static_cast<std::function<void()>*>(function))(); };
  REQUIRE(clSetMemObjectDestructorCallback(static_cast<cl_mem>(older.get()), call, &of_older) == CL_SUCCESS);
  REQUIRE(clSetMemObjectDestructorCallback(static_cast<cl_mem>(newer.get()), call, &of_newer) == CL_SUCCESS);
  newer.reset();
  CHECK(released == std::vector<std::string>{"newer", "older"});
}

}  // namespace calls_test
