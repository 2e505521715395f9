#include "edges.hpp"
#include "runtime/plugins/folder.hpp"

// NOLINTBEGIN(misc-const-correctness): it misses the changes that nested lambdas make
namespace haft::test::faults::plugged_in {
namespace {

TEST_CASE_METHOD(plugin_folder, "a plug-in and its tensors survive each failure", "[host]") {
  const auto scenario = [&](trial& t) {
    const plugin loaded = t.step([&] { return loader.load(working); }, [&] { t.expect(!is_loaded()); });
    const factory& maker = loaded.factories[0];
    const any_tensor member = t.step([&] { return maker.pooled(floats_of(4, 8), lifetime{0, 1}); },
                                     [&] { t.expect(maker.group()->requests()->empty()); });
    t.step([&] { return maker.group()->acquire(); });
    write(t, typed<host>(t, member), counting);
    expect_values(t, typed<host>(t, t.step([&] { return clone(member); })), counting);
  };
  sweep(heap_fault(), scenario, {.afterwards = [&] { REQUIRE_FALSE(is_loaded()); }});
}

TEST_CASE_METHOD(plugin_folder, "to retire a library needs no memory", "[host]") {
  const auto scenario = [&](trial& t) {
    const plugin loaded = t.step([&] { return loader.load(working); });
    loaded.object.as<plugin_services>().value()->code.delay_unload();
  };
  const auto unload = [&] {
    REQUIRE(is_loaded());
    REQUIRE(loader.unload_retired() == 1);
    REQUIRE_FALSE(is_loaded());
  };
  sweep(heap_fault(), scenario, {.afterwards = unload});
}

}  // namespace
}  // namespace haft::test::faults::plugged_in
// NOLINTEND(misc-const-correctness)
