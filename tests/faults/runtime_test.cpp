#include "edges.hpp"

// NOLINTBEGIN(misc-const-correctness): it misses the changes that nested lambdas make
namespace haft::test::faults::at_run_time {
namespace {

TEST_CASE("a registry's groups survive each failure", "[host]") {
  const auto scenario = [](trial& t) { pooled_tensors<host>(t, {}, tensor_memory()); };
  sweep(allocator_fault(), scenario);
  sweep(heap_fault(), scenario);
}

TEST_CASE("a group that fails to be taken over is still the caller's", "[host]") {
  sweep(heap_fault(), [](trial& t) {
    memory_group<host> group;
    const auto only = t.step([&] { return group.add<float>(dense_nd<2>{4, 4}, lifetime{0, 1}); });
    const any_group erased = t.step([&] { return result<any_group>(any_group(std::move(group))); });
    t.step([&] { return erased.acquire(); });
    t.expect(only.has_memory());
  });
}

TEST_CASE("edges on the host survive each failure", "[host]") {
  const edge_strategy planned = GENERATE(edge_strategy::copy, edge_strategy::exported);
  const auto scenario = [&](trial& t) { frames_over_edge<host>(t, {}, planned, tensor_memory()); };
  sweep(allocator_fault(), scenario);
  sweep(heap_fault(), scenario);
}

TEST_CASE("an imported any_tensor survives each failure", "[host]") {
  std::array<host_frame, 2> frames{};
  sweep(heap_fault(), [&](trial& t) {
    const auto bound = t.step([&] { return import_memory(frames[0], floats_of(4, 8), {.on_release = t.callback(0)}); });
    write(t, typed<host>(t, bound), counting);
    const any_tensor twin = t.step([&] { return clone(bound); });
    t.step([&] { return bound.bind(frames[1], {.on_release = t.callback(1)}); },
           [&] { expect_values(t, typed<host>(t, bound), counting); });
    t.expect(t.runs_of(0) == 1 && t.runs_of(1) == 0);
    const auto mapped = t.step([&] { return map(twin, access::read); });
    t.expect(t.step([&] { return mapped.as<const float, dense_nd<2>>(); })(3, 7) == counting(3, 7));
  });
}

/// To copy it allocates.
tensor_info quantized_bytes(std::int64_t count) {
  return tensor_info::make(dtype::u8, {count})->with_quantization({.scales = {0.5F}}).value();
}

TEST_CASE("a quantized tensor that fails to be resized is as it was", "[host]") {
  const tensor_info plain = tensor_info::make(dtype::u8, {8}).value();
  const tensor_info quantized = quantized_bytes(4);
  sweep(heap_fault(), [&](trial& t) {
    any_tensor root = t.step([&] { return allocate(plain); });
    t.step([&] { return root.resize(quantized); }, [&] { t.expect(root.info() == plain); });
    t.expect(root.info() == quantized);
  });
}

TEST_CASE("an assignment that fails changes nothing", "[host]") {
  const result<tensor_info> plain = floats_of(4, 8);
  const result<tensor_info> quantized = quantized_bytes(4);
  sweep(heap_fault(), [&](trial& t) {
    const auto assign = [&](auto& to, const auto& from, auto is_as_before) {
      t.step(
          [&] {
            to = from;
            return result<void>{};
          },
          [&] { t.expect(is_as_before()); });
    };
    result<tensor_info> info = plain;
    assign(info, quantized, [&] { return *info == *plain; });
    t.expect(*info == *quantized);
    const any_tensor source = t.step([&] { return allocate(*quantized); });
    any_tensor target = t.step([&] { return allocate(*plain); });
    const auto root = target.root();
    assign(target, source, [&] { return target.info() == *plain && target.root() == root; });
    t.expect(target.info() == *quantized && target.root() == source.root());
  });
}

TEST_CASE("an edge of quantized tensors changes all at once or not at all", "[host]") {
  const std::array infos{quantized_bytes(8), quantized_bytes(4)};
  sweep(heap_fault(), [&](trial& t) {
    const factory_registry registry = two_factories<host>(t, {}, {}, {});
    const any_group group = registry.factories()[1].group().value();
    const edge_plan plan =
        t.step([&] { return plan_edge(registry, {"conv", {"cpu"}}, {"relu", {"consumer"}}, {.allow_import = false}); });
    const auto produce = [&](std::size_t nth) {
      any_tensor made = t.step([&] { return registry.factories()[0].allocate(infos[nth]); });
      const auto mapped = t.step([&] { return map(made, access::write); });
      std::fill_n(static_cast<std::uint8_t*>(mapped.data()), made.size(), static_cast<std::uint8_t>(nth));
      return made;
    };
    const std::array produced{produce(0), produce(1)};
    edge connected =
        t.step([&] { return edge::connect(registry, plan, produced[0], {.pooled = true, .steps = lifetime{0, 1}}); },
               [&] { t.expect(group.requests()->empty()); });
    t.step([&] { return registry.acquire(); });
    const auto expect_frame = [&](std::size_t nth) {
      t.step([&] { return connected.run(); });
      const auto mapped = t.step([&] { return map(connected.output(), access::read); });
      t.expect(mapped.info() == infos[nth] && *static_cast<const std::uint8_t*>(mapped.data()) == nth);
    };
    t.step([&] { return connected.reconnect(produced[1]); }, [&] { expect_frame(0); });
    expect_frame(1);
  });
}

TEST_CASE("what fails to keep a plug-in loaded still works", "[host]") {
  const auto loaded = std::make_shared<detail::library_state>();
  loaded->tie = [](const auto& self, std::shared_ptr<const void> object) -> std::shared_ptr<const void> {
    return std::make_shared<std::array<std::shared_ptr<const void>, 2>>(
        std::array<std::shared_ptr<const void>, 2>{self, std::move(object)});
  };
  const library code = detail::libraries::make(loaded);
  sweep(heap_fault(), [&](trial& t) {
    const auto keep_in = [&](auto& keeper) {
      t.step([&] {
        keeper.keep(code);
        return result<void>{};
      });
    };
    factory maker = t.step([] { return make_factory("cpu"); });
    any_tensor root = t.step([&] { return maker.allocate(floats_of(4, 8)); });
    keep_in(maker);
    keep_in(root);
    t.expect(maker.id() == "cpu" && !maker.group()->is_acquired() && root.has_memory());
  });
  CHECK(loaded.use_count() == 2);
}

}  // namespace
}  // namespace haft::test::faults::at_run_time
// NOLINTEND(misc-const-correctness)
