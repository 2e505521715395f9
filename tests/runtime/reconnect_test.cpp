// Edges whose producer changes its shape.
#include "runtime/factories.hpp"

namespace runtime_reconnect_test {
namespace {

using namespace haft;
using namespace haft::test;

TEST_CASE_METHOD(factories, "after a resize an edge fails until it is reconnected") {
  const auto [consumer, expected] =
      GENERATE(std::pair{"cpu", edge_strategy::direct}, std::pair{"npu", edge_strategy::exported},
               std::pair{"padded", edge_strategy::copy});
  any_tensor produced = allocate(f32_info({2, 3}), {.alignment = 256, .capacity = 64}).value();
  holding(produced, ramp<float>(6));
  auto connected = edge::connect(registry, plan({"cpu"}, {consumer}).value(), produced).value();
  REQUIRE(succeeds(produced.resize(f32_info({2, 3}))));
  REQUIRE(succeeds(connected.run()));

  for (const integers& shape : {integers{1, 2}, integers{4, 4}, integers{0}, integers{5}}) {
    REQUIRE(succeeds(produced.resize(f32_info(shape))));
    CHECK(fails(connected.run(), errc::invalid_state, {"resized", "reconnect"}));
    REQUIRE(succeeds(connected.reconnect(produced)));
    const floats frame(static_cast<std::size_t>(produced.size()), static_cast<float>(shape[0]));
    holding(produced, frame);
    CHECK(connected.run().value() == expected);
    CHECK(listed(connected.output().extents()) == shape);
    CHECK(read(connected.output()) == frame);
  }
}

TEST_CASE_METHOD(factories, "an edge sees a resize through a typed cast") {
  const any_tensor produced = ramp_on("cpu", {4});
  auto connected = edge::connect(registry, plan({"cpu"}, {"cpu"}).value(), produced).value();
  auto typed = produced.as<tensor<float, dense_nd<1>>>().value();
  REQUIRE(succeeds(typed.resize(dense_nd<1>{2})));
  CHECK(fails(connected.run(), errc::invalid_state));
}

TEST_CASE_METHOD(factories, "an output that was replaced has no memory") {
  auto connected = edge::connect(registry, plan({"cpu"}, {"padded"}).value(), ramp_on("cpu", {2})).value();
  const any_tensor earlier = connected.output();
  REQUIRE(succeeds(connected.reconnect(ramp_on("cpu", {100}))));
  CHECK_FALSE(earlier.has_memory());
}

TEST_CASE_METHOD(factories, "a failed reconnect leaves the edge as it was") {
  const any_tensor produced = ramp_on("padded", {2, 2});
  auto direct = edge::connect(registry, plan({"padded"}, {"padded"}).value(), produced).value();
  CHECK(fails(direct.reconnect(ramp_of({2, 2})), errc::unsupported, {"needs a padding of [0, 0, 0, 1]", "copies"}));
  CHECK(fails(direct.reconnect(ramp_on("npu", {2})), errc::invalid_argument, {"another device"}));
  CHECK(fails(direct.reconnect({}), errc::unbound));

  auto copied = edge::connect(registry, plan({"padded"}, {"cpu"}).value(), produced, {true, lifetime{0, 1}}).value();
  registry.acquire().value();
  CHECK(fails(copied.reconnect(ramp_on("padded", {2, 3})), errc::too_small, {"24", "16"}));

  for (edge* const one : {&direct, &copied}) {
    REQUIRE(succeeds(one->run()));
    CHECK(read(one->output()) == floats{0, 1, 2, 3});
  }
}

}  // namespace
}  // namespace runtime_reconnect_test
