#include "support/opencl.hpp"
#include "runtime/support.hpp"

namespace runtime_opencl_test {
namespace {

using namespace haft;
using namespace haft::test;

TEST_CASE_METHOD(opencl_fixture, "an any_tensor goes to OpenCL and back", "[opencl]") {
  const any_tensor buffer = allocate<opencl::buffer>(gpu, f32_info({3, 2})).value();
  REQUIRE(succeeds(copy(permute(ramp_of<std::uint8_t>({2, 3}), {1, 0}).value(), buffer)));
  REQUIRE(succeeds(fill(index(buffer, 0, 1).value(), 9)));
  CHECK(read(clone<host>({}, clone(buffer).value()).value()) == floats{0, 3, 9, 9, 2, 5});

  auto used = use<opencl::buffer>(buffer, access::read).value();
  cl_mem native = used.native();
  REQUIRE(succeeds(used.end()));
  const any_tensor shared = import_memory<opencl::buffer>(gpu, native, f32_info({2}), {.origin = 4}).value();
  CHECK(read(shared) == floats{2, 5});
  const any_tensor borrowed = borrow<float, opencl::buffer>(gpu, native, dense<2>{}, 1).value();
  CHECK(read(borrowed) == floats{3, 9});
  CHECK(values_of(borrowed.as<tensor<float, dense<2>, passthrough, opencl::buffer>>().value()) == floats{3, 9});
}

TEST_CASE_METHOD(opencl_fixture, "requantizing in boxes changes nothing if the last box is refused", "[opencl]") {
  constexpr std::int64_t count = 600'000;
  const auto source = allocate<std::int8_t>(dense_nd<1>{count}).value();
  const auto destination = allocate<std::int8_t, opencl::buffer>(gpu, source.layout()).value();
  fill(source, 10).value();
  fill(destination, 1).value();
  const auto requantize = [&] {
    return copy(with_quantization(any_tensor(source), {.scales = {1.F}}).value(),
                with_quantization(any_tensor(destination), {.scales = {0.5F}}).value());
  };
  const auto ends = slice(destination, {0}, {2}, {count - 1}).value();
  auto reader = map(slice(destination, {count - 1}, {1}).value(), access::read).value();
  const result<void> beside_reader = requantize();
  CHECK(reader(0) == (beside_reader ? 20 : 1));
  reader.end().value();
  CHECK(values_of(ends) == std::vector<std::int8_t>(2, beside_reader ? 20 : 1));
  CHECK(succeeds(requantize()));
  CHECK(values_of(ends) == std::vector<std::int8_t>(2, 20));
}

TEST_CASE_METHOD(opencl_fixture, "an edge to OpenCL exports exactly where the driver shares host memory", "[opencl]") {
  factory_registry registry;
  registry.add(make_factory("cpu", {.granularity = 4096}).value()).value();
  registry.add(make_factory<opencl::buffer>(gpu, "buffer").value()).value();
  registry.add(make_factory<opencl::imported_host>(gpu, "shared").value()).value();
  CHECK((registry.find("buffer")->import_sources() & ~memory_source::shareable) == memory_source::native);
  const endpoint producer{"in", {"cpu"}};
  const endpoint consumer{"out", {"buffer", "shared"}};

  const any_tensor produced = registry.find("cpu")->allocate(f32_info({3})).value();
  auto connected = edge::connect(registry, plan_edge(registry, producer, consumer).value(), produced).value();
  const any_tensor result = registry.find("buffer")->allocate(f32_info({3})).value();
  for (const floats& frame : {floats{1, 2, 3}, floats{4, 5, 6}}) {
    holding(produced, frame);
    CHECK(connected.run().value() == (gpu.route(memory_source::host) ? edge_strategy::exported : edge_strategy::copy));
    REQUIRE(succeeds(copy(connected.output(), result)));
    REQUIRE(succeeds(connected.release()));
    holding(produced, floats(3));
    CHECK(read(result) == frame);
  }

  gpu.allow_sources(memory_source::none);
  CHECK(plan_edge(registry, producer, consumer)->strategy == edge_strategy::copy);
}

}  // namespace
}  // namespace runtime_opencl_test
