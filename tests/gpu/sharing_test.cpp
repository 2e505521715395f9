// Shareable memory on the simulated API: the order of the work, the lifetime of the memory, and what is refused.
#include "simulated_api.hpp"

#include <haft/memory/group.hpp>

#include <thread>

namespace haft::test::simulated::sharing_test {
namespace {

TEST_CASE_METHOD(fixture, "semaphores order each hand-over, and the host waits for none") {
  const context maker = context::open({.makes_semaphores = true});
  const context reader = context::open();
  const auto written = shareable_row(maker);
  const auto read = import_memory<buffer>(reader, written).value();
  CHECK(read.memory_info().value().sharing == sharing::shared);
  CHECK(read.memory_info().value().route == "opaque fd");

  // Each copy has to follow its fill, and come before the next.
  const auto seen = allocate<int, buffer>(reader, dense_nd<2>{5, 16}).value();
  for (int frame = 0; frame < 5; ++frame) {
    REQUIRE(succeeds(fill(written, frame + 1)));
    REQUIRE(succeeds(copy(read, index<0>(seen, frame).value())));
  }
  CHECK(the_machine.host_waits == 0);
  for (int frame = 0; frame < 5; ++frame) CHECK(is_all(index<0>(seen, frame).value(), frame + 1));
}

TEST_CASE_METHOD(fixture, "shareable memory counts once, where it was made, for as long as anybody has it") {
  const context maker = context::open();
  const context reader = context::open();
  std::optional read = import_memory<buffer>(reader, shareable_row(maker)).value();
  CHECK(maker.live_bytes() == 16 * sizeof(int));
  CHECK(reader.peak_bytes() == 0);
  read.reset();
  CHECK(maker.live_bytes() == 0);
}

TEST_CASE_METHOD(fixture, "a producer that runs far ahead needs only a few semaphores") {
  const context maker = context::open({.makes_semaphores = true});
  const context reader = context::open();
  const auto written = shareable_row(maker);
  const auto read = import_memory<buffer>(reader, written).value();
  const auto seen = allocate<int, buffer>(reader, dense_nd<2>{100, 16}).value();
  for (int frame = 0; frame < 100; ++frame) {
    REQUIRE(succeeds(fill(written, frame)));
    REQUIRE(succeeds(copy(read, index<0>(seen, frame).value())));
  }
  CHECK(the_machine.live_semaphores == 2 * 2 * 8);  // two directions, each with both ends of eight
  CHECK(open_exports() == 1);
  for (int frame = 0; frame < 100; ++frame) CHECK(is_all(index<0>(seen, frame).value(), frame));
}

TEST_CASE_METHOD(fixture, "without semaphores the host waits, and only for the work on that memory") {
  const bool has_maker = GENERATE(false, true);
  const context first = context::open({.makes_semaphores = has_maker});
  const context second = context::open({.imports_semaphores = !has_maker});
  const auto written = shareable_row(first);
  const auto read = import_memory<buffer>(second, written).value();
  const auto unrelated = allocate<int, buffer>(first, row{4}).value();
  REQUIRE(succeeds(fill(written, 7)));
  const event later = core::fill_async(unrelated, 1).value();

  REQUIRE(succeeds(use(read, access::read)));
  CHECK(the_machine.host_waits == 1);
  CHECK(the_machine.live_semaphores == 0);
  CHECK(!later.is_complete().value());
  CHECK(is_all(read, 7));
}

TEST_CASE_METHOD(fixture, "the context that made the memory supplies semaphores for two others") {
  const context heap = context::open({.makes_semaphores = true});
  const context first = context::open();
  const context second = context::open();
  const auto written = allocate<int, buffer>(first, row{16}, {.allocator = core::shareable(heap)}).value();
  const auto read = import_memory<buffer>(second, written).value();
  REQUIRE(succeeds(fill(written, 3)));
  REQUIRE(succeeds(use(read, access::read)));
  CHECK(the_machine.host_waits == 0);
  CHECK(the_machine.imports == 2);
  CHECK(is_all(read, 3));
}

TEST_CASE_METHOD(fixture, "mappings and transfers on either side see the other's writes") {
  const context first = context::open({.makes_semaphores = GENERATE(false, true)});
  const context second = context::open();
  const auto one = shareable_row(first);
  const auto other = import_memory<buffer>(second, one).value();
  REQUIRE(succeeds(fill(one, 1)));
  {
    const auto mapped = map(other, access::read_write).value();
    CHECK(mapped(15) == 1);
    for (std::int64_t i = 0; i < 16; ++i) mapped(i) = 2;
  }
  CHECK(map(one, access::read).value()(15) == 2);

  const std::vector<int> threes(16, 3);
  const event sent = core::copy_async(borrow(threes, row{16}).value(), one).value();
  CHECK(core::map_async(other, access::read).value().wait().value()(0) == 3);
  CHECK(sent.is_complete().value());
}

TEST_CASE_METHOD(fixture, "one context at a time has shareable memory open") {
  const context first = context::open();
  const context second = context::open();
  const auto one = shareable_row(first);
  const auto other = import_memory<buffer>(second, one).value();
  const auto check_refused = [&] {
    CHECK(fails(use(other, access::read), errc::busy, {"another context"}));
    CHECK(fails(map(other, access::read), errc::busy, {"another context"}));
    CHECK(fails(fill(other, 9), errc::busy, {"another context"}));
    CHECK(fails(core::fill_async(other, 9), errc::busy, {"another context"}));
  };
  REQUIRE(succeeds(fill(one, 4)));
  {
    const auto used = use(one, access::read).value();
    CHECK(succeeds(use(one, access::read)));
    check_refused();
  }
  {
    const auto mapped = map(one, access::read).value();
    CHECK(fails(use(one, access::write), errc::busy));
    check_refused();
  }
  CHECK(is_all(other, 4));
}

TEST_CASE_METHOD(fixture, "the memory and its pending writes outlive the tensor and the context that made it") {
  const context reader = context::open();
  auto read = unbound<int, buffer>(reader, row{16}).value();
  {
    const context maker = context::open({.makes_semaphores = true});
    const auto written = shareable_row(maker);
    REQUIRE(succeeds(read.bind(export_memory(written).value())));
    REQUIRE(succeeds(fill(read, 1)));
    REQUIRE(succeeds(fill(written, 2)));
    CHECK(the_machine.live_semaphores == 2);
  }
  CHECK(the_machine.live_buffers == 1);
  CHECK(the_machine.live_semaphores == 0);
  CHECK(is_all(read, 2));
  REQUIRE(succeeds(read.unbind()));
  CHECK(the_machine.live_buffers == 0);
  CHECK(open_exports() == 0);
}

TEST_CASE_METHOD(fixture, "a context imports an allocation once, and unbinding does not wait") {
  const context first = context::open({.makes_semaphores = true});
  const context second = context::open();
  const auto written = shareable_row(first);
  for (int frame = 0; frame < 3; ++frame)
    REQUIRE(succeeds(fill(import_memory<buffer>(second, written).value(), frame)));
  CHECK(the_machine.imports == 2);
  CHECK(the_machine.host_waits == 0);
  CHECK(is_all(written, 2));
}

TEST_CASE_METHOD(fixture, "a view and a pooled tensor are imported as the same elements") {
  const context first = context::open();
  const context second = context::open();
  memory_group<buffer> group(first, {.allocator = core::shareable(first)});
  const auto before = group.add<int>(row{16}, lifetime{0, 1}).value();
  const auto pooled = group.add<int>(row{16}, lifetime{0, 1}).value();
  REQUIRE(succeeds(group.acquire()));
  REQUIRE(succeeds(fill(before, 1)));
  REQUIRE(succeeds(fill(pooled, 2)));

  for (const auto& view : {flip<0>(slice(before, {4}, {3}).value()), flip<0>(slice(pooled, {4}, {3}).value())}) {
    const auto theirs = import_memory<buffer>(second, view).value();
    map(theirs, access::read_write).value()(0) += 10;
  }
  CHECK(map(before, access::read).value()(6) == 11);
  CHECK(map(pooled, access::read).value()(6) == 12);
  CHECK(is_all(slice(pooled, {0}, {6}).value(), 2));
  CHECK(import_memory<buffer>(second, slice(pooled, {0}, {0}).value()).value().empty());
}

TEST_CASE_METHOD(fixture, "an fd and a description reopen a tensor's memory from its first byte") {
  const context first = context::open();
  const auto written = shareable_row(first);
  REQUIRE(succeeds(fill(written, 1)));
  REQUIRE(succeeds(fill(slice(written, {12}, {4}).value(), 2)));
  REQUIRE(succeeds(first.finish()));
  const shareable_memory sent = export_memory(read_only(slice(written, {12}, {4}).value())).value();
  CHECK(sent.size() == 16);
  static_assert(std::is_trivially_copyable_v<shareable_memory::description>);

  const context second = context::open();
  const shareable_memory got = shareable_memory::share(sent.fd(), sent.describe()).value();
  CHECK(is_all(import_memory<const int, buffer>(second, got, row{4}).value(), 2));
  CHECK(fails(import_memory<const int, buffer>(second, got, row{5}), errc::too_small, {"20", "16"}));
  CHECK(fails(import_memory<int, buffer>(second, got, row{4}), errc::read_only));

  shareable_memory::description wrong = sent.describe();
  wrong.bytes = 17;
  CHECK(fails(shareable_memory::share(sent.fd(), wrong), errc::invalid_argument, {"17", "48", "64"}));
  CHECK(fails(shareable_memory::share(sent.fd(), {}), errc::invalid_argument));
  CHECK(fails(shareable_memory::share(-1, sent.describe()), errc::invalid_argument, {"not open"}));
}

TEST_CASE_METHOD(fixture, "an import of shareable memory that cannot share says why") {
  const context first = context::open({.driver = 1});
  const auto written = shareable_row(first);
  const auto import_on = [&](abilities can) { return import_memory<buffer>(context::open(can), written); };
  CHECK(fails(import_on({.gpu = 0xab}), errc::unsupported, {"another GPU", "ab000000"}));
  CHECK(fails(import_on({.driver = 2}), errc::unsupported, {"another driver"}));
  CHECK(fails(import_on({.imports_memory = false}), errc::driver, {"refused"}));

  const context second = context::open();
  const auto plain = allocate<int, buffer>(first, row{4}).value();
  CHECK(fails(import_memory<buffer>(second, plain), errc::unsupported, {"not shareable", "vulkan::shareable"}));
  CHECK(fails(export_memory(unallocated<int, buffer>(first, row{4}).value()), errc::unbound));
  CHECK(fails(allocate<int>(row{4}, {.allocator = core::shareable(first)}), errc::unsupported, {"GPU"}));
  CHECK(second.import_sources() == memory_source::shareable);
  second.allow_sources(~memory_source::shareable);
  CHECK(fails(import_memory<buffer>(second, written), errc::unsupported, {"switched off"}));
}

TEST_CASE_METHOD(fixture, "threads that copy from shareable memory on several contexts take turns") {
  const context maker = context::open({.makes_semaphores = true});
  const auto written = shareable_row(maker);
  REQUIRE(succeeds(fill(written, 5)));
  std::atomic<int> right = 0;
  const auto read = [&] {
    for (int turn = 0; turn < 20; ++turn) {
      const context own = context::open();
      const auto mine = import_memory<buffer>(own, written).value();
      for (int again = 0; again < 3; ++again) right += is_all(mine, 5) ? 1 : 0;
    }
  };
  std::array threads{std::thread(read), std::thread(read), std::thread(read)};
  for (std::thread& one : threads) one.join();
  CHECK(right == 180);
}

TEST_CASE_METHOD(fixture, "threads that copy between two shareable allocations in opposite directions both finish") {
  const std::array contexts{context::open({.makes_semaphores = true}), context::open()};
  const std::array rows{shareable_row(contexts[0], 32), shareable_row(contexts[0], 32)};
  for (const std::size_t side : {0U, 1U}) REQUIRE(succeeds(fill(rows[side], side + 1)));
  std::atomic<int> right = 0;
  const auto copy_half = [&](std::size_t side) {
    const auto half_of = [&](const auto& whole) {
      return slice(import_memory<buffer>(contexts[side], whole).value(), {side == 0 ? 0 : 16}, {16}).value();
    };
    const auto from = half_of(rows[side]);
    const auto to = half_of(rows[1 - side]);
    for (int turn = 0; turn < 2000; ++turn) copy(from, to).value();
    right += is_all(to, side == 0 ? 1 : 2) ? 1 : 0;
  };
  std::array threads{std::thread(copy_half, 0U), std::thread(copy_half, 1U)};
  for (std::thread& one : threads) one.join();
  CHECK(right == 2);
}

TEST_CASE_METHOD(fixture, "hand-overs keep their order after each failure") {
  const bool has_maker = GENERATE(false, true);
  for (faults::fault* const of : std::array<faults::fault*, 2>{&faults::heap_fault(), &the_machine.calls}) {
    faults::sweep(*of, [&](faults::trial& t) {
      const auto open = [&](abilities can) { return t.step([&] { return result<context>(context::open(can)); }); };
      const context first = open({.makes_semaphores = has_maker});
      const context second = open({});
      const auto one =
          t.step([&] { return allocate<int, buffer>(first, row{4}, {.allocator = core::shareable(first)}); });
      const auto other = t.step([&] { return import_memory<buffer>(second, one); });
      const auto seen = t.step([&] { return allocate<int, buffer>(second, dense_nd<2>{2, 4}); });
      for (const int frame : {0, 1}) {
        t.step([&] { return fill(one, frame + 1); });
        t.step([&] { return copy(other, *index<0>(seen, frame)); });
      }
      std::array<int, 8> found{};  // NOLINT(misc-const-correctness): the copy writes it
      const auto on_host = *borrow(found, dense_nd<2>{2, 4});
      t.step([&] { return copy(seen, on_host); });
      t.expect(found == std::array{1, 1, 1, 1, 2, 2, 2, 2});
    });
  }
}

}  // namespace
}  // namespace haft::test::simulated::sharing_test
