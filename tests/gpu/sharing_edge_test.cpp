// Edges between GPUs' factories, on the simulated API.
#include "simulated_api.hpp"

#include <haft/runtime/runtime.hpp>

namespace haft::test::simulated::sharing_edge_test {
namespace {

struct two_gpus : fixture {
  const context producer = context::open({.makes_semaphores = true});
  const context consumer = context::open();
  const tensor_info info = tensor_info::make(dtype::i32, {16}).value();
  factory_registry registry;

  two_gpus() {
    add(producer, "private", {});
    add(producer, "shareable", {.allocator = core::shareable(producer)});
    add(consumer, "consumer", {});
    add(context::open({.gpu = 2}), "elsewhere", {});
  }

  void add(const context& in, const char* id, const factory_options& options) {
    registry.add(make_factory<buffer>(in, id, options).value()).value();
  }

  edge_plan plan(std::vector<std::string> from, const char* to) const {
    return plan_edge(registry, {"conv", std::move(from)}, {"relu", {to}}).value();
  }
};

TEST_CASE_METHOD(two_gpus, "an edge between GPUs takes the shareable factory by itself, and copies nothing") {
  const edge_plan chosen = plan({"private", "shareable"}, "consumer");
  REQUIRE(chosen.producer_factory == "shareable");
  REQUIRE(chosen.strategy == edge_strategy::exported);
  const factory maker = registry.find("shareable").value();
  const bool is_pooled = GENERATE(false, true);
  const any_tensor first = maker.pooled(info, lifetime{0, 1}).value();
  const any_tensor produced = (is_pooled ? maker.pooled(info, lifetime{0, 1}) : maker.allocate(info)).value();
  edge carried = edge::connect(registry, chosen, produced).value();
  REQUIRE(succeeds(registry.acquire()));

  const any_tensor seen = allocate<buffer>(consumer, tensor_info::make(dtype::i32, {3, 16}).value()).value();
  for (int frame = 0; frame < 3; ++frame) {
    REQUIRE(succeeds(fill(first, -1)));
    REQUIRE(succeeds(fill(produced, frame)));
    REQUIRE(carried.run().value() == edge_strategy::exported);
    REQUIRE(succeeds(copy(carried.output(), index(seen, 0, frame).value())));
    REQUIRE(succeeds(carried.release()));
  }
  CHECK(the_machine.host_waits == 0);
  for (int frame = 0; frame < 3; ++frame) CHECK(is_all(index(seen, 0, frame).value(), frame));
}

TEST_CASE_METHOD(two_gpus, "an edge between GPUs that cannot share is planned as a copy, with the reason") {
  CHECK(plan({"private"}, "consumer").reason == "\"private\" exports nothing");
  CHECK(plan({"shareable"}, "elsewhere").reason == "\"shareable\" and \"elsewhere\" are on different GPUs");
  CHECK(plan({"shareable"}, "elsewhere").strategy == edge_strategy::copy);
  CHECK(registry.find("shareable")->export_sources() == memory_source::shareable);
}

TEST_CASE_METHOD(two_gpus, "a deferred edge between GPUs asks the tensor whether it is shareable") {
  const edge_plan deferred = plan({std::string(deferred_factory)}, "consumer");
  const auto strategy_for = [&](const result<any_tensor>& given) {
    return edge::connect(registry, deferred, given.value()).value().plan().strategy;
  };
  const allocate_options shareable{.allocator = core::shareable(producer)};
  CHECK(strategy_for(allocate<buffer>(producer, info, shareable)) == edge_strategy::exported);
  CHECK(strategy_for(unallocated<buffer>(producer, info, shareable)) == edge_strategy::exported);
  CHECK(strategy_for(allocate<buffer>(producer, info)) == edge_strategy::copy);
  CHECK(strategy_for(unallocated<buffer>(producer, info)) == edge_strategy::copy);
}

TEST_CASE_METHOD(two_gpus, "an edge copies what a GPU refuses to share, and says so") {
  const bool is_refused = GENERATE(false, true);
  shared_state(consumer).own.can.imports_memory = !is_refused;
  const any_tensor produced = registry.find(is_refused ? "shareable" : "private")->allocate(info).value();
  edge carried = edge::connect(registry, plan({"shareable"}, "consumer"), produced).value();
  for (int frame = 0; frame < 2; ++frame) {
    REQUIRE(succeeds(fill(produced, frame)));
    CHECK(carried.run().value() == edge_strategy::copy);
    CHECK(carried.reason().find(is_refused ? "was refused" : "not shareable") != std::string::npos);
    CHECK(is_all(carried.output(), frame));
  }
}

TEST_CASE_METHOD(two_gpus, "an any_tensor is imported on another GPU context") {
  const any_tensor whole = registry.find("shareable")->allocate(info).value();
  REQUIRE(succeeds(fill(whole, 1)));
  REQUIRE(succeeds(fill(import_memory<buffer>(consumer, slice(whole, 0, 8, 8).value()).value(), 2)));
  CHECK(is_all(slice(whole, 0, 0, 8).value(), 1));
  CHECK(is_all(slice(whole, 0, 8, 8).value(), 2));
  CHECK(import_memory<buffer>(consumer, read_only(whole)).value().is_read_only());
  CHECK(import_memory<buffer>(consumer, slice(whole, 0, 0, 0).value()).value().empty());
  CHECK(fails(import_memory<buffer>(consumer, allocate(info).value()), errc::unsupported, {"host", "haft::copy"}));

  const shareable_memory tail = export_memory(read_only(slice(whole, 0, 8, 8).value())).value();
  CHECK((tail.size() == 32 && !tail.writable()));
  CHECK(is_all(import_memory<const int, buffer>(consumer, tail, row{8}).value(), 2));
  CHECK(fails(export_memory(allocate(info).value()), errc::unsupported, {"host"}));

  const auto typed = shareable_row(producer);
  REQUIRE(succeeds(fill(typed, 3)));
  CHECK(is_all(import_memory<buffer>(consumer, export_memory(typed).value(), info).value(), 3));
}

}  // namespace
}  // namespace haft::test::simulated::sharing_edge_test
