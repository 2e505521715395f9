#include "scenarios.hpp"

#include <haft/memory/plan.hpp>

// NOLINTBEGIN(misc-const-correctness): it misses the changes that nested lambdas make
namespace haft::test::faults::on_host {
namespace {

void sweep_memory(const std::function<void(trial&)>& scenario) {
  sweep(allocator_fault(), scenario);
  sweep(heap_fault(), scenario);
}

TEST_CASE("host roots survive each failure", "[host]") {
  sweep_memory([](trial& t) { roots<host>(t, {}, tensor_memory()); });
  sweep(heap_fault(), [](trial& t) { roots<host>(t, {}); });
}

TEST_CASE("host copies survive each failure", "[host]") {
  sweep(heap_fault(), [](trial& t) {
    copies_in_place<host>(t, {});
    conversion<host>(t, {});
  });
}

TEST_CASE("a transpose in place, which needs a temporary, survives each failure", "[host]") {
  sweep(heap_fault(), [](trial& t) {
    const auto all = new_matrix<host>(t, {}, 96, 96, counting);
    overwrite(t, all, counting, [&] { return copy(whole(permute<1, 0>(all)), all); });
    expect_values(t, all, counting.transposed());
  });
}

TEST_CASE("host imports survive each failure", "[host]") {
  std::array<host_frame, 2> frames{};
  sweep(heap_fault(), [&](trial& t) {
    imports<host, std::span<float>>(t, {}, [&](std::size_t nth) { return std::span<float>(frames[nth]); });
  });
}

TEST_CASE("a vector that fails to be adopted is still the caller's", "[host]") {
  sweep(heap_fault(), [](trial& t) {
    auto elements = t.step([] { return result<std::vector<float>>(std::vector<float>(32, 7)); });
    const float* const first = elements.data();
    const auto root = t.step([&] { return adopt(std::move(elements), dense_nd<2>{4, 8}); },
                             [&] { t.expect(elements.size() == 32 && elements.data() == first); });
    t.expect(elements.empty() && t.step([&] { return use(root, access::read); }).native() == first);
    expect_values(t, whole(root), slope{7});
  });
}

TEST_CASE("host ports survive each failure", "[host]") {
  host_frame frame{};
  sweep(heap_fault(), [&](trial& t) { ports<host>(t, {}, frame); });
}

TEST_CASE("a planned copy survives each failure", "[host]") {
  const std::array<float, 4> bias{0, 1, 2, 3};
  sweep(heap_fault(), [&](trial& t) {
    const auto all = new_matrix<host>(t, {}, 4, 8, counting);
    const auto plan = t.step([&] { return plan_copy(all, all, affine{.axis = 0, .scale = 2, .bias = bias}); });
    overwrite(t, all, counting, [&] { return plan.run(all, all); });
    expect_values(t, all, slope{0, 21, 2});
  });
}

TEST_CASE("host groups survive each failure", "[host]") {
  const bool separate = GENERATE(false, true);
  sweep_memory([&](trial& t) { groups<host>(t, {}, {.separate = separate, .allocator = tensor_memory()}); });
}

TEST_CASE("a growing root keeps its values through each failure", "[host]") {
  const std::size_t capacity = GENERATE(0U, 1024U);  // into new memory, or within its own
  sweep_memory([&](trial& t) {
    const strided_nd<2> layout = dense<6, 8>{};
    auto root = t.step([&] { return allocate<float>(layout, {.capacity = capacity, .allocator = tensor_memory()}); });
    write(t, whole(root), counting);
    const auto has_old_values = [&] { expect_values(t, cut(whole(root), {0, 0, 6, 8}), counting); };
    t.step([&] { return grow<1>(root, 9); },
           [&] {
             t.expect(root.layout() == layout);
             has_old_values();
           });
    t.step([&] { return grow<0>(root, 7); }, has_old_values);
    has_old_values();
  });
}

TEST_CASE("a group with parts plans again through each failure", "[host]") {
  const bool separate = GENERATE(false, true);
  sweep_memory([&](trial& t) {
    memory_group<host> group({.separate = separate, .allocator = tensor_memory()});
    auto both = t.step([&] { return group.add<float>(dense_nd<2>{4, 8}, lifetime{1, 2}); });
    const auto half = t.step([&] { return group.add<float>(dense_nd<2>{2, 8}, lifetime{0, 2}); });
    t.step([&] { return group.put_inside(half, both, 64); });
    for (const std::int64_t rows : {6, 4, 9}) {
      t.step([&] { return group.resize(both, dense_nd<2>{rows, 8}); });
      t.step([&] { return group.acquire(); }, [&] { t.expect(!half.has_memory()); });
      write(t, whole(half), counting);
      expect_values(t, cut(whole(both), {2, 0, 2, 8}), counting);
      t.step([&] { return group.release({.keep_arena = true}); });
    }
  });
}

TEST_CASE("a group that fails to give its plan stays open to declarations", "[host]") {
  sweep(heap_fault(), [](trial& t) {
    memory_group<host> group;
    const auto only = t.step([&] { return group.add<float>(dense_nd<2>{4, 4}, lifetime{0, 1}); });
    const auto plan = t.step([&] { return group.plan(); }, [&] { t.expect(group.used_at(only, 0).has_value()); });
    t.expect(plan.arena_bytes == 64);
  });
}

TEST_CASE("a refusal keeps its code when there is no memory for its message", "[host]") {
  std::array<float, 3> too_few{};
  std::optional<errc> code;
  heap_fault().order(1, lasting::until_returned);
  {
    const heap_watch watch(true);
    const auto refused = borrow(too_few, dense_nd<2>{2, 2});
    const auto copied = refused;  // NOLINT(performance-unnecessary-copy-initialization)
    if (!copied) code = copied.error().code();
  }
  heap_fault().cancel();
  CHECK(code == errc::too_small);
}

}  // namespace
}  // namespace haft::test::faults::on_host
// NOLINTEND(misc-const-correctness)
