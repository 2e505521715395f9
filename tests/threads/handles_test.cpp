#include "races.hpp"

#include <haft/copy/copy_plan.hpp>

#ifdef __linux__
#include <haft/dma_buf/dma_buf.hpp>
#endif

#include <array>
#include <memory>
#include <numeric>

namespace haft::test::threads::handles {
namespace {

TEST_CASE("threads write disjoint views of one root") {
  write_disjoint_views<host>({}, 300);
#ifdef __linux__
  write_disjoint_views<dma_buf::memory>(dma_buf::heap::memfd(), 300);
#endif
}

TEST_CASE("threads read and write different channels of one image") {
  constexpr std::int64_t side = 96;
  std::vector<std::uint8_t> pixels(side * side * 4);
  const auto channels = [&](std::int64_t first, std::int64_t count) {
    return borrow(pixels, strided_nd<3>{{side, side, count}, {side * 4, 4, 1}}, first).value();
  };
  findings found;
  together(2, [&](int k) {
    const std::int64_t count = k == 0 ? 1 : 3;  // alpha is the first channel
    const auto own = channels(k, count);
    std::vector<std::uint8_t> memory(pixels.size());
    const auto packed = borrow(memory, strided_nd<3>{{side, side, count}, {side * count, count, 1}}).value();
    const auto planes = borrow(memory, strided_nd<3>{{side, side, count}, {side, 1, side * side}}).value();
    const auto turned = borrow(memory, strided_nd<3>{{side, side, count}, {count, side * count, 1}}).value();
    found.passed(fill(own, k + 1));
    for (const auto& other : {packed, planes, turned}) {
      found.passed(copy(own, other));
      found.passed(copy(other, own, affine{.scale = 2}));
      found.passed(copy(own, other, affine{.bias = 1}));
      found.passed(copy(other, own));
    }
  });
  std::size_t right = 0;
  for (std::size_t at = 0; at < pixels.size(); ++at) right += pixels[at] == (at % 4 == 0 ? 15 : 23) ? 1U : 0U;
  CHECK(right == pixels.size());
}

TEST_CASE("the thread that drops the last view runs the callback, once and after all writes") {
  for (int round = 0; round < 50; ++round) {
    std::array<std::int32_t, 4> memory{};
    int calls = 0;
    int sum = 0;
    const auto add_up = [&] {
      ++calls;
      sum = std::accumulate(memory.begin(), memory.end(), 0);
    };
    std::vector<row_on<sub_view>> views(4, view(import_memory(memory, row{4}, {.on_release = add_up}).value()));
    together(4, [&](int k) {
      std::vector<row_on<sub_view>> copies(8, std::exchange(views[static_cast<std::size_t>(k)], {}));
      const auto mapped = map(copies.back(), access::read_write).value();
      copies.clear();
      mapped(k) = k + 1;
    });
    REQUIRE(calls == 1);
    REQUIRE(sum == 10);
  }
}

TEST_CASE("free beside mappings succeeds or is busy") {
  race_with_free<host>({}, 200);
#ifdef __linux__
  race_with_free<dma_buf::memory>(dma_buf::heap::memfd(), 50);
#endif
}

TEST_CASE("unbind beside mappings succeeds or is busy, and its callback may free the memory") {
  int bindings = 0;
  int callbacks = 0;
  auto root = unbound<std::int32_t>(row{64}).value();
  const auto bind = [&] {
    auto memory = std::make_unique<std::array<std::int32_t, 64>>();
    const std::span<std::int32_t> frame = *memory;
    ++bindings;
    return root.bind(frame, {.on_release = [&callbacks, until_released = std::move(memory)] { ++callbacks; }});
  };
  REQUIRE(succeeds(bind()));
  race_for_memory<host>(halves(root), 200, [&] { return root.unbind(); }, bind);
  CHECK(callbacks == bindings - 1);
}

TEST_CASE("a mapping beside two threads that bind sees one whole frame, never none") {
  findings found;
  quiet_count frames;
  quiet_count bound;
  quiet_count busy;
  quiet_count released;
  auto root = unbound<std::int32_t>(row{64}).value();
  const auto bind = [&] {
    std::vector<std::int32_t> memory(64, frames.add());
    const std::span<std::int32_t> frame = memory;
    const auto outcome = root.bind(frame, {.on_release = [&released, kept = std::move(memory)] { released.add(); }});
    (found.passed(outcome, {errc::busy}) ? bound : busy).add();
  };
  bind();
  together(4, [&](int k) {
    for (; !found.any() && std::min(bound.get(), busy.get()) < 200; std::this_thread::yield()) {
      if (k < 2) {
        bind();
      } else if (const auto mapped = map(root, access::read); found.passed(mapped)) {
        const std::int32_t frame = (*mapped)(0);
        if (frames.get() % 2 == 0) std::this_thread::yield();
        found.expect(holds_only(*mapped, frame), "the frame changed under a mapping");
      }
    }
  });
  CHECK(released.get() == bound.get() - 1);
}

TEST_CASE("release_if_unused takes no memory from a view that another thread takes meanwhile") {
  auto root = allocate<std::int32_t>(row{4}).value();
  findings found;
  quiet_count turns;
  together(2, [&](int k) {
    while (!found.any() && turns.add() < 100'000) {
      if (k == 0) {
        if (const auto gone = root.release_if_unused(); found.passed(gone) && *gone) found.passed(root.allocate());
      } else if (const auto kept = view(root); kept.has_memory()) {
        found.passed(map(kept, access::read));
      }
    }
  });
}

/// Has `run` transpose 1 MiB, with a bias of 1, and checks each element.
template <class Run>
bool transposes(const Run& run) {
  constexpr std::size_t side = 512;
  std::vector<float> in(side * side);
  std::vector<float> out(side * side);
  std::iota(in.begin(), in.end(), 0.F);
  const dense_nd<2> square{side, side};
  if (!run(permute<1, 0>(borrow(in, square).value()), borrow(out, square).value())) return false;
  for (std::size_t i = 0; i < out.size(); ++i) {
    if (out[i] != in[(i % side * side) + (i / side)] + 1) return false;
  }
  return true;
}

TEST_CASE("threads run one copy plan at once, with and without an executor") {
  const auto square = unallocated<float>(dense_nd<2>{512, 512}).value();
  const auto plan = plan_copy(permute<1, 0>(square), square, affine{.bias = 1}).value();
  quiet_count tasks;
  const auto on_threads = [&](std::size_t count, executor::task task) {
    together(static_cast<int>(count), [&](int k) {
      tasks.add();
      task(static_cast<std::size_t>(k));
    });
  };
  findings found;
  together(3, [&](int k) {
    const executor spread = k == 0 ? executor{} : executor{4, on_threads};
    found.expect(transposes([&](const auto& in, const auto& out) { return plan.run(in, out, spread); }),
                 "the plan gave wrong values");
  });
  CHECK(tasks.get() >= 4);
}

TEST_CASE("an executor's tasks copy a tensor onto itself, reversed") {
  constexpr std::int32_t count = 1 << 18;
  std::vector<std::int32_t> values(count);
  std::iota(values.rbegin(), values.rend(), 0);
  const auto all = borrow(values, row{count}).value();
  std::size_t most = 0;
  const auto on_threads = [&](std::size_t tasks, executor::task task) {
    most = std::max(most, tasks);
    together(static_cast<int>(tasks), [&](int k) { task(static_cast<std::size_t>(k)); });
  };
  REQUIRE(succeeds(copy(flip<0>(all), all, executor{4, on_threads})));
  CHECK(most > 1);
  std::int32_t next = 0;
  CHECK(std::all_of(values.begin(), values.end(), [&](std::int32_t value) { return value == next++; }));
}

}  // namespace
}  // namespace haft::test::threads::handles
