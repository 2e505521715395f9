#include "runtime/factories.hpp"

#if defined(__linux__)
#include <haft/dma_buf/dma_buf.hpp>
#endif

namespace runtime_edge_test {
namespace {

using namespace haft;
using namespace haft::test;

TEST_CASE_METHOD(factories, "the first rule that matches decides an edge") {
  CHECK(choice({"cpu"}, {"npu", "cpu"}) == "cpu direct cpu");
  CHECK(choice({"sealed"}, {"sealed"}) == "sealed direct sealed");
  CHECK(choice({"cpu"}, {"private", "npu"}) == "cpu exported npu");
  CHECK(choice({"cpu"}, {"npu"}, {.allow_import = false}) == "cpu copy npu");
  CHECK(choice({"npu"}, {"sealed", "cpu"}) == "npu copy cpu");

  CHECK(plan({"padded"}, {"npu"})->reason == "\"padded\" needs padding");
  CHECK(plan({"cpu"}, {"padded"})->reason == "\"padded\" needs padding");
  CHECK(plan({"private"}, {"npu"})->reason == "\"private\" exports nothing");
  CHECK(plan({"cpu"}, {"private"})->reason == "\"private\" does not import what \"cpu\" exports");

  CHECK(fails(plan({"sealed"}, {"cpu"}), errc::unsupported, {"\"conv\"", "\"relu\"", "producer's cannot be mapped"}));
  CHECK(fails(plan({"cpu"}, {"sealed"}), errc::unsupported, {"\"conv\"", "\"relu\""}));
  CHECK(fails(plan({"cpu"}, {"cpu", "gpu"}), errc::invalid_argument, {"\"relu\"", "no factory \"gpu\""}));
}

TEST_CASE_METHOD(factories, "a producer takes the factory with the fewest copies, and of equals its first") {
  const auto chosen = [&](std::vector<std::string> own, const std::vector<endpoint>& consumers) {
    return plan_output(registry, {"conv", std::move(own)}, consumers).value().factory;
  };
  const endpoint on_npu{"a", {"npu"}};
  const endpoint on_padded{"b", {"padded"}};
  CHECK(chosen({"padded", "npu"}, {on_npu, on_npu, on_padded}) == "npu");
  CHECK(chosen({"npu", "padded"}, {on_npu, on_padded, on_padded}) == "padded");
  CHECK(chosen({"padded", "npu"}, {on_npu, on_padded}) == "padded");
  CHECK(chosen({"npu", "padded"}, {on_npu, on_padded}) == "npu");
  CHECK(chosen({"private", "cpu", "npu"}, {on_npu}) == "cpu");
  CHECK(chosen({"sealed", "private"}, {on_npu}) == "private");
  CHECK(chosen({"npu", "cpu"}, {}) == "npu");
  CHECK(plan_output(registry, {"conv", {"cpu"}}, {on_npu, on_padded})->edges.at(1).strategy == edge_strategy::copy);
}

TEST_CASE_METHOD(factories, "an input takes a factory that imports the caller's memory") {
  const std::vector<std::string> all{"private", "padded", "cpu"};
  const auto chosen = [&](memory_source input, edge_options options = {}) {
    return plan_edge(registry, {.factories = all, .input = input}, {"conv", all}, options).value().producer_factory;
  };
  CHECK(chosen(memory_source::host) == "cpu");
  CHECK(chosen(memory_source::host, {.allow_import = false}) == "private");
  CHECK(chosen(memory_source::dma_buf) == "private");
  CHECK(chosen(memory_source::none) == "private");
}

TEST_CASE("a chain over four backends gets the factories and strategies of Arm NN's TensorHandleStrategyTest") {
  factory_registry registry;
  for (const char* id : {"a1", "a2", "b1", "c1"}) {
    registry.add(make_factory(id, {.imports = memory_source::none}).value()).value();
  }
  registry.add(make_factory("d1", {.exports = memory_source::none}).value()).value();
  const std::vector<std::string> on_a{"a1", "a2", "b1", "d1"};
  const std::vector<endpoint> chain{{.factories = on_a, .input = memory_source::host},
                                    {.factories = on_a},
                                    {.factories = {"b1"}},
                                    {.factories = {"c1"}},
                                    {.factories = {"d1"}},
                                    {.factories = {deferred_factory}}};
  std::vector<std::string> chosen;
  for (std::size_t layer = 0; layer + 1 < chain.size(); ++layer) {
    const edge_plan plan = plan_edge(registry, chain[layer], chain[layer + 1]).value();
    chosen.push_back(plan.producer_factory + " " + std::string(name_of(plan.strategy)));
  }
  CHECK(chosen == std::vector<std::string>{"d1 direct", "b1 direct", "b1 copy", "c1 exported", "d1 direct"});
}

TEST_CASE_METHOD(factories, "the id \"default\" is a side's own default") {
  const edge_plan made = plan_edge(registry, {"conv", {}, "cpu"}, {"relu", {default_factory}, "npu"}).value();
  CHECK((made.producer_factory == "cpu" && made.consumer_factory == "npu"));
  CHECK(fails(plan({"default"}, {"cpu"}), errc::invalid_argument, {"\"conv\"", "default"}));
}

TEST_CASE_METHOD(factories, "a deferred edge is decided from the caller's tensor") {
  CHECK(choice({"npu"}, {deferred_factory}) == "npu direct deferred");
  const auto strategy = [&](const any_tensor& given, std::vector<std::string> to) {
    const edge_plan open = plan({"deferred"}, std::move(to)).value();
    CHECK(open.strategy == edge_strategy::deferred);
    auto connected = edge::connect(registry, open, given).value();
    const edge_strategy taken = connected.run().value();
    CHECK(taken == connected.plan().strategy);
    CHECK(read(connected.output()) == read(given));
    return taken;
  };
  const any_tensor given = ramp_on("cpu", {2, 3});
  CHECK(strategy(given, {"npu", "private"}) == edge_strategy::direct);
  CHECK(strategy(given, {"deferred"}) == edge_strategy::direct);
  CHECK(strategy(given, {"npu"}) == edge_strategy::exported);
  CHECK(strategy(given, {"padded"}) == edge_strategy::copy);
  CHECK(strategy(ramp_on("npu", {2}), {"cpu"}) == edge_strategy::copy);
}

TEST_CASE_METHOD(factories, "an edge shares, imports or copies") {
  const any_tensor whole = ramp_on("cpu", {2, 3});
  const any_tensor produced = flip(index(whole, 0, 1).value(), 0).value();
  const auto [consumer, expected] =
      GENERATE(std::pair{"cpu", edge_strategy::direct}, std::pair{"npu", edge_strategy::exported},
               std::pair{"padded", edge_strategy::copy});
  auto connected = edge::connect(registry, plan({"cpu"}, {consumer}).value(), produced).value();
  const any_tensor output = connected.output();
  CHECK(registry.find(consumer)->is_home_of(output));
  CHECK(output.is_read_only());
  if (expected == edge_strategy::exported) CHECK(fails(map(output, access::read), errc::unbound, {"run()"}));
  for (const floats& frame : {floats{5, 4, 3}, floats{7, 8, 9}}) {
    holding(produced, frame);
    CHECK(connected.run().value() == expected);
    CHECK(read(output) == frame);
    CHECK((address_of(output) == address_of(produced)) == (expected != edge_strategy::copy));
    if (expected == edge_strategy::exported) CHECK(fails(whole.free(), errc::busy));
    REQUIRE(succeeds(connected.release()));
  }
  REQUIRE(succeeds(whole.free()));
  CHECK(fails(connected.run(), errc::unbound));
}

TEST_CASE_METHOD(factories, "memory that the consumer will not share is copied, and the edge says why") {
  const any_tensor pages = ramp_on("cpu", {128});
  const auto mapped = map(pages, access::read).value();
  const std::span<const float> aligned(static_cast<const float*>(mapped.data()), 128);
  const any_tensor input = unbound(f32_info({2})).value();
  auto connected = edge::connect(registry, plan({"deferred"}, {"npu"}).value(), input).value();

  input.bind(aligned.subspan(1)).value();
  CHECK(connected.run().value() == edge_strategy::copy);
  CHECK(connected.reason() == "the memory could not be shared: this device shares at 256 bytes");
  CHECK(read(connected.output()) == floats{1, 2});

  input.bind(aligned.subspan(64)).value();
  CHECK(connected.run().value() == edge_strategy::exported);
  CHECK(connected.reason() == connected.plan().reason);
  CHECK(read(connected.output()) == floats{64, 65});
}

TEST_CASE_METHOD(factories, "a refused export is copied whatever its strides") {
  const any_tensor whole = ramp_on("cpu", {2, 3});
  const any_tensor row = index(whole, 0, 1).value();
  floats memory{0, 1, 2, 3, 4};
  const any_tensor padded = borrow(std::span(memory).subspan(1), f32_info({2}).with_padding({1}, {1}).value()).value();
  const floats signal = ramp<float>(5);
  const any_tensor windows =
      borrow(std::span(signal).subspan(1), f32_info({2, 3}).with_strides({1, 1}).value()).value();
  registry.add(make_factory("pages", {.alignment = 4096}).value()).value();
  for (const any_tensor& produced :
       {flip(row, 0).value(), broadcast(row, {2, 3}).value(), padded, windows, flip(windows, 1).value()}) {
    auto connected = edge::connect(registry, plan({"cpu"}, {"pages"}).value(), produced).value();
    CHECK(connected.run().value() == edge_strategy::copy);
    CHECK(read(connected.output()) == read(produced));
  }
}

TEST_CASE_METHOD(factories, "a consumer without sub-tensors is not exported a strided tensor") {
  registry.add(make_factory("dense", {.sub_tensors = false}).value()).value();
  const any_tensor columns = permute(ramp_on("cpu", {2, 2}), {1, 0}).value();
  auto connected = edge::connect(registry, plan({"cpu"}, {"dense"}).value(), columns).value();
  CHECK(connected.run().value() == edge_strategy::copy);
  CHECK(connected.reason() == "\"dense\" has no sub-tensors");
  CHECK(connected.output().is_dense());
  CHECK(read(connected.output()) == floats{0, 2, 1, 3});
}

TEST_CASE_METHOD(factories, "a direct edge copies what lacks the consumer's padding") {
  const auto strategy = [&](const char* from, const any_tensor& produced) {
    auto connected = edge::connect(registry, plan({from}, {"padded"}).value(), produced).value();
    const edge_strategy taken = connected.run().value();
    CHECK(read(connected.output()) == read(produced));
    CHECK(connected.output().stride(0) > connected.output().extent(1));
    if (taken == edge_strategy::copy) CHECK(connected.reason().find("needs") != std::string::npos);
    return taken;
  };
  const any_tensor padded = ramp_on("padded", {3, 4});
  const any_tensor plain = ramp_on("cpu", {3, 4});
  for (const char* const from : {"padded", "deferred"}) {
    CHECK(strategy(from, padded) == edge_strategy::direct);
    CHECK(strategy(from, slice(padded, {1, 2}, {2, 2}).value()) == edge_strategy::direct);
    CHECK(strategy(from, permute(padded, {1, 0}).value()) == edge_strategy::copy);
    CHECK(strategy(from, flip(padded, 1).value()) == edge_strategy::copy);
    CHECK(strategy(from, plain) == edge_strategy::copy);
    CHECK(strategy(from, view(plain)) == edge_strategy::copy);
    CHECK(strategy(from, slice(plain, {1, 2}, {2, 2}).value()) == edge_strategy::copy);
  }
}

TEST_CASE_METHOD(factories, "a direct edge refuses memory that ends before the padding") {
  floats memory(8);
  const any_tensor produced = unbound(f32_info({2, 3}).with_padding({0, 0}, {0, 1}).value()).value();
  auto connected = edge::connect(registry, plan({"padded"}, {"padded"}).value(), view(produced)).value();
  produced.bind(std::span(memory).first(7)).value();
  CHECK(fails(connected.run(), errc::too_small, {"padding", "to 32 of 28"}));
  produced.bind(memory).value();
  CHECK(connected.run().value() == edge_strategy::direct);
}

TEST_CASE_METHOD(factories, "a consumer that takes any tensor is not held to the producer's needs") {
  const any_tensor columns = permute(ramp_on("padded", {2, 3}), {1, 0}).value();
  auto connected = edge::connect(registry, plan({"padded"}, {"deferred"}).value(), columns).value();
  CHECK(connected.run().value() == edge_strategy::direct);
  CHECK(address_of(connected.output()) == address_of(columns));
}

TEST_CASE_METHOD(factories, "a failed export leaves the output as it was") {
  const any_tensor produced = ramp_on("cpu", {3});
  auto connected = edge::connect(registry, plan({"cpu"}, {"npu"}).value(), produced).value();
  REQUIRE(succeeds(connected.run()));
  log = {refuse_imports};
  CHECK(fails(connected.run(), errc::driver, {"could not be shared", "or copied"}));
  CHECK(read(connected.output()) == floats{0, 1, 2});
  log.clear();
  {
    const auto open = map(connected.output(), access::read).value();
    CHECK(fails(connected.run(), errc::busy));
  }
  CHECK(connected.run().value() == edge_strategy::exported);
}

TEST_CASE_METHOD(factories, "a direct edge refuses memory without the factory's alignment or slack") {
  const factory_options strict{.alignment = 256, .tail_slack = 64, .padding = {.left = 1}};
  registry.add(make_factory("strict", strict).value()).value();
  const auto run = [&](const char* id, const any_tensor& produced) {
    return edge::connect(registry, plan({id}, {id}).value(), produced)->run();
  };
  const any_tensor own = ramp_on("strict", {4});
  CHECK(succeeds(run("strict", own)));
  CHECK(succeeds(run("strict", slice(own, {1}, {2}).value())));
  CHECK(fails(run("strict", allocate(own.info(), {.alignment = 256}).value()), errc::too_small, {"slack of 64"}));
  alignas(256) std::array<float, 3> memory{};
  CHECK(fails(run("cpu", borrow(memory, f32_info({2}), 1).value()), errc::misaligned, {"256"}));
}

TEST_CASE_METHOD(factories, "both ends of an edge can be pooled") {
  const any_tensor produced = registry.find("cpu")->pooled(f32_info({2}), lifetime{0, 2}).value();
  auto copied = edge::connect(registry, plan({"cpu"}, {"padded"}).value(), produced, {true, lifetime{1, 3}}).value();
  auto exported = edge::connect(registry, plan({"cpu"}, {"npu"}).value(), produced).value();
  CHECK_FALSE(copied.output().has_memory());
  registry.acquire().value();
  holding(produced, floats{1, 2});
  REQUIRE((copied.run() && exported.run()));
  CHECK(read(copied.output()) == floats{1, 2});
  CHECK(read(exported.output()) == floats{1, 2});
  CHECK(fails(registry.release(), errc::busy));
  exported.release().value();
  CHECK(succeeds(registry.release()));
}

TEST_CASE_METHOD(factories, "an edge refuses a tensor that its plan was not made for") {
  CHECK(fails(edge::connect(registry, plan({"cpu"}, {"npu"}).value(), ramp_on("npu", {2})), errc::invalid_argument,
              {"\"cpu\""}));

  CHECK(
      fails(edge::connect(registry, {edge_strategy::exported, "npu", "cpu"}, ramp_on("npu", {2})), errc::unsupported));
  CHECK(fails(edge::connect(registry, plan({"cpu"}, {"cpu"}).value(), {}), errc::unbound));
  CHECK(fails(edge::connect(registry, {edge_strategy::deferred, "npu", "cpu"}, ramp_on("npu", {2})),
              errc::invalid_argument, {"plan_edge"}));
}

#if defined(__linux__)
TEST_CASE("a piece of a dma-buf arena is exported as that dma-buf") {
  factory_registry registry;
  for (const char* id : {"camera", "encoder"})
    registry.add(make_factory<dma_buf::memory>(dma_buf::heap::memfd(), id).value()).value();
  const factory camera = registry.find("camera").value();
  CHECK(camera.export_sources() == memory_source::dma_buf);
  const std::array pieces{camera.pooled(f32_info({2}), lifetime{0, 1}).value(),
                          camera.pooled(f32_info({2}), lifetime{0, 1}).value()};
  registry.acquire().value();
  holding(pieces[0], floats{1, 2});
  holding(pieces[1], floats{3, 4});
  for (const any_tensor& piece : pieces) {
    auto connected =
        edge::connect(registry, plan_edge(registry, {"in", {"camera"}}, {"out", {"encoder"}}).value(), piece).value();
    CHECK(connected.run().value() == edge_strategy::exported);
    CHECK(address_of(connected.output()) == address_of(piece));
  }
}

TEST_CASE("a refused export of a dma-buf is copied into another") {
  factory_registry registry;
  for (const char* id : {"camera", "encoder"})
    registry.add(make_factory<dma_buf::memory>(dma_buf::heap::memfd(), id, {.alignment = 64}).value()).value();
  const any_tensor frame = holding(registry.find("camera")->allocate(f32_info({3})).value(), floats{1, 2, 3});
  const edge_plan plan = plan_edge(registry, {"in", {"camera"}}, {"out", {"encoder"}}).value();
  auto connected = edge::connect(registry, plan, slice(frame, {1}, {2}).value()).value();
  CHECK(connected.run().value() == edge_strategy::copy);
  CHECK(read(connected.output()) == floats{2, 3});
}
#endif

}  // namespace
}  // namespace runtime_edge_test
