#include "files.hpp"
#include "support/allocation_count.hpp"

#include <haft/dma_buf/dma_buf.hpp>
#include <haft/memory/group.hpp>

#include <sys/eventfd.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <optional>

namespace haft::test::buffer_test {
namespace {

using dma_buf::buffer;
using dma_buf::fence;
using dma_buf::heap;
using namespace std::chrono_literals;

template <class T = std::uint8_t>
auto import_bytes(const buffer& from, std::int64_t count, import_options options = {}) {
  return import_memory<T, dma_buf::memory>({}, from, dense_nd<1>{count}, std::move(options));
}

/// An eventfd polls as a sync file does.
fence make_fence(bool signalled) { return fence::adopt(eventfd(signalled ? 1 : 0, EFD_CLOEXEC)); }

TEST_CASE("share duplicates an fd, and adopt takes it over") {
  unique_fd fd = memfd_of(byte_list(10));
  const int number = fd.get();
  {
    const buffer shared = buffer::share(number).value();
    CHECK(shared.fd() != number);
    CHECK((fcntl(shared.fd(), F_GETFD) & FD_CLOEXEC) != 0);
    CHECK(shared.size() == 10);
    CHECK(!shared.is_dma_buf());
  }
  CHECK(is_open(number));
  std::optional<buffer> adopted = buffer::adopt(fd.release()).value();
  CHECK(adopted->fd() == number);
  auto tensor = import_bytes(*adopted, 10).value();
  adopted.reset();
  CHECK(is_open(number));
  tensor = {};
  CHECK(!is_open(number));
}

TEST_CASE("an fd that is no buffer is refused, and stays the caller's") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const unique_fd reading(ends[0]);
  const unique_fd writing(ends[1]);
  CHECK(fails(buffer::adopt(ends[0]), errc::invalid_argument, {"not a dma-buf"}));
  CHECK(is_open(ends[0]));
  CHECK(fails(buffer::share(-1), errc::invalid_argument, {"fd -1 is not open"}));
  CHECK(
      fails(buffer::share(reopen(memfd_of(byte_list(1)).get(), O_WRONLY).get()), errc::invalid_argument, {"writing"}));
}

TEST_CASE("10,000 imports, half of them too large, leak no fd") {
  const unique_fd fd = memfd_of(byte_list(100, 7));
  const int before = open_fds();
  int read = 0;
  int refused = 0;
  for (int round = 0; round < 10'000; ++round) {
    const auto tensor = import_bytes(buffer::share(fd.get()).value(), 100 + (round % 2));
    if (fails(tensor, errc::too_small, {"101", "100"})) ++refused;
    if (tensor && map(*tensor, access::read).value()(99) == 7) ++read;
  }
  CHECK(read == 5000);
  CHECK(refused == 5000);
  CHECK(open_fds() == before);
}

TEST_CASE("a reused fd number is another buffer") {
  const unique_fd first = memfd_of(byte_list(4, 0x11));
  const unique_fd second = memfd_of(byte_list(4, 0x22));
  const auto old_tensor = import_bytes(buffer::share(first.get()).value(), 4).value();
  REQUIRE(dup2(second.get(), first.get()) == first.get());
  const auto new_tensor = import_bytes(buffer::share(first.get()).value(), 4).value();
  CHECK(values_of(new_tensor) == byte_list(4, 0x22));
  CHECK(values_of(old_tensor) == byte_list(4, 0x11));
}

TEST_CASE("a read-only fd or a sealed memfd gives only const tensors") {
  const unique_fd fd = memfd_of({1, 2, 3});
  const int seal = GENERATE(0, F_SEAL_WRITE, F_SEAL_FUTURE_WRITE);
  REQUIRE(fcntl(fd.get(), F_ADD_SEALS, seal) == 0);
  const buffer source = buffer::share(reopen(fd.get(), seal == 0 ? O_RDONLY : O_RDWR).get()).value();
  CHECK(!source.writable());
  CHECK(fails(import_bytes(source, 3), errc::read_only, {"const"}));
  CHECK(values_of(import_bytes<const std::uint8_t>(source, 3).value()) == byte_list{1, 2, 3});
}

TEST_CASE("a heap's memfd is zeroed, cannot shrink, and is shared with another process") {
  const auto tensor = allocate<std::uint8_t, dma_buf::memory>(heap::memfd(), dense_nd<1>{3}).value();
  CHECK(values_of(tensor) == byte_list(3));
  CHECK(tensor.memory_info()->route == "memfd");
  const int fd = use(tensor, access::write).value().native();
  CHECK(ftruncate(fd, 1) != 0);
  const pid_t child = fork();
  if (child == 0) _exit(pwrite(fd, "\5", 1, 1) == 1 ? 0 : 1);
  REQUIRE(waitpid(child, nullptr, 0) == child);
  CHECK(values_of(tensor) == byte_list{0, 5, 0});
}

TEST_CASE("a heap refuses what it cannot give") {
  CHECK(fails(heap("no-such-heap").allocate(1), errc::no_device, {"/dev/dma_heap/no-such-heap"}));
  CHECK(fails(heap("a/b").allocate(1), errc::invalid_argument, {"a/b"}));
  if (sizeof(void*) == 8) CHECK(fails(heap::memfd().allocate(SIZE_MAX / 2), errc::out_of_memory, {"machine's memory"}));
  CHECK(fails(heap::memfd().allocate(0), errc::invalid_argument, {"0 bytes"}));
  CHECK(fails(allocate<std::uint8_t, dma_buf::memory>(heap::memfd(), dense_nd<1>{1}, {.alignment = 8192}),
              errc::unsupported, {"4096", "8192"}));
  const allocator own = std::make_shared<allocator>();
  CHECK(fails(allocate<std::uint8_t, dma_buf::memory>(heap::memfd(), dense_nd<1>{1}, {.allocator = own}),
              errc::unsupported, {"no allocator"}));
}

TEST_CASE_METHOD(recorded_buffer,
                 "each mapping waits for fences, is then bracketed in its direction, and keeps the mmap") {
  const auto tensor = import_bytes(buffer, 4096).value();
  CHECK(system.take().empty());
  CHECK(values_of(tensor) == ramp<std::uint8_t>(4096));
  CHECK(system.take() == calls{"mmap", "poll in", "START READ", "END READ"});
  write_ramp(tensor, 5);
  CHECK(system.take() == calls{"poll out", "START WRITE", "END WRITE"});
  CHECK(map(tensor, access::read_write).value()(1) == 6);
  CHECK(system.take() == calls{"poll out", "START READ WRITE", "END READ WRITE"});
}

TEST_CASE_METHOD(recorded_buffer,
                 "a write to a part refreshes the caches first, so that no stale neighbour goes back") {
  const calls refreshed{"poll out", "START READ WRITE", "END READ WRITE"};
  const auto whole = import_bytes(buffer, 4096).value();
  write_ramp(whole);
  system.take();
  write_ramp(import_bytes(buffer, 4095).value());
  CHECK(system.take() == refreshed);
  fill(slice(whole, {0}, {2048}, {2}).value(), 1).value();
  CHECK(system.take() == refreshed);

  memory_group<dma_buf::memory> group(heap{});
  const auto piece = group.add<std::uint8_t>(dense<4>{}, lifetime{0, 1}).value();
  group.acquire(whole).value();
  write_ramp(piece);
  CHECK(system.take() == refreshed);
}

TEST_CASE_METHOD(recorded_buffer, "an interrupted sync is retried, and a failed one gives no pointer") {
  auto tensor = import_bytes(buffer, 4).value();
  system.fail_next({ENOMEM});
  CHECK(fails(map(tensor, access::read), errc::out_of_memory, {"mapping"}));
  system.fail_next({0, 0, EIO});
  const auto failed = map(tensor, access::write);
  REQUIRE(fails(failed, errc::driver, {"DMA_BUF_IOCTL_SYNC"}));
  CHECK(failed.error().driver_code() == EIO);
  CHECK(system.take() == calls{"mmap failed", "mmap", "poll out", "START READ WRITE failed"});

  system.fail_next({0, EINTR, EAGAIN, 0, EINTR});
  CHECK(values_of(tensor) == byte_list{0, 1, 2, 3});
  CHECK(system.take() ==
        calls{"poll in", "START READ EINTR", "START READ failed", "START READ", "END READ EINTR", "END READ"});

  system.fail_next({0, 0, EIO});
  CHECK(fails(map(tensor, access::write).value().end(), errc::driver));
  CHECK(succeeds(use(tensor, access::write)));
  CHECK(succeeds(tensor.unbind()));
}

TEST_CASE_METHOD(recorded_buffer, "a copy reads the whole tensor inside one bracket") {
  byte_list out(4096);
  REQUIRE(succeeds(copy(import_bytes(buffer, 4096).value(), borrow(out, dense_nd<1>{4096}).value())));
  CHECK(out == ramp<std::uint8_t>(4096));
  CHECK(system.take() == calls{"mmap", "poll in", "START READ", "END READ"});
}

TEST_CASE("a copy between two imports of one dma-buf needs a temporary only if they share elements") {
  const unique_fd fd = memfd_of(ramp<std::uint8_t>(8));
  const auto every_second = [&](std::int64_t first) {
    return slice(import_bytes(buffer::share(fd.get()).value(), 8).value(), {first}, {3}, {2}).value();
  };
  const auto from = every_second(0);
  const auto apart = every_second(1);
  CHECK(allocations_in([&] { copy(from, apart).value(); }) == 0);
  CHECK(read_file(fd.get(), 0, 8) == byte_list{0, 0, 2, 2, 4, 4, 6, 7});
  copy(from, every_second(2)).value();
  CHECK(read_file(fd.get(), 0, 8) == byte_list{0, 0, 0, 2, 2, 4, 4, 7});
}

TEST_CASE_METHOD(recorded_buffer, "no sync can drop what an open mapping has written") {
  const auto tensor = import_bytes(buffer, 4096).value();
  const auto written = import_bytes(GENERATE(true, false) ? buffer : buffer::share(fd.get()).value(), 4096).value();
  CHECK(values_of(tensor) == values_of(written));  // makes each mmap
  system.take();
  auto writer = map(written, access::write).value();
  CHECK(system.take() == calls{"poll out", "START WRITE"});
  auto first_reader = map(tensor, access::read).value();
  CHECK(system.take() == calls{"poll in", "END WRITE", "START READ WRITE"});
  auto second_reader = map(tensor, access::read).value();
  REQUIRE(succeeds(first_reader.end()));
  CHECK(system.take() == calls{"poll in"});
  REQUIRE(succeeds(writer.end()));
  CHECK(system.take() == calls{"END READ WRITE", "START READ"});
  CHECK(second_reader(3) == 3);
  REQUIRE(succeeds(second_reader.end()));
  CHECK(system.take() == calls{"END READ"});
}

TEST_CASE_METHOD(recorded_buffer, "the host and a device share a buffer only for reading") {
  const auto tensor = import_bytes(buffer, 4).value();
  const auto again = GENERATE(true, false) ? buffer : buffer::share(fd.get()).value();
  const auto other = import_bytes(again, 4, {.origin = 100}).value();
  {
    const auto mapped = map(tensor, access::read).value();
    CHECK(use(other, access::read).value().byte_offset() == 100);
    CHECK(fails(use(other, access::write), errc::busy, {"mapped"}));
  }
  const auto used = use(other, access::write).value();
  CHECK(used.native() == again.fd());
  CHECK(fails(map(tensor, access::read), errc::busy, {"in use"}));
}

TEST_CASE_METHOD(recorded_buffer, "a use waits for the fences in its way, and leaves its own") {
  const auto tensor = import_bytes(buffer, 4).value();
  system.fail_next({EINTR});
  CHECK(succeeds(use(tensor, access::read).value().end(make_fence(false))));
  CHECK(system.take() == calls{"poll in EINTR", "poll in", "attach READ"});
  CHECK(succeeds(use(tensor, access::write).value().end()));
  CHECK(system.take() == calls{"poll out"});

  system.fail_next({0, ENOTTY, 0, ENOMEM});  // a kernel before 6.0, and then a real failure
  CHECK(succeeds(use(tensor, access::write).value().end(make_fence(true))));
  CHECK(fails(use(tensor, access::write).value().end(make_fence(true)), errc::out_of_memory));
  CHECK(succeeds(map(tensor, access::write)));
}

TEST_CASE_METHOD(recorded_buffer, "a buffer's fences are waited for and added to by hand") {
  CHECK(buffer.wait(access_mode::write).value());
  CHECK(succeeds(buffer.attach_fence(make_fence(false), access_mode::read)));
  CHECK(system.take() == calls{"poll out", "attach READ"});
}

TEST_CASE("a fence is waited for with a limit, shared, and released") {
  fence pending = make_fence(false);
  const fence shared = fence::share(pending.fd()).value();
  CHECK(!pending.wait(0ms).value());
  CHECK(!pending.wait(-5ms).value());
  const unique_fd released(pending.release());
  REQUIRE(eventfd_write(released.get(), 1) == 0);
  CHECK(shared.wait().value());
  CHECK(fence::share(-1).value().wait().value());
  CHECK(fails(fence::share(INT_MAX), errc::invalid_argument, {"not open"}));
  CHECK(!buffer_of(byte_list(1)).export_fence(access_mode::write).value());
}

TEST_CASE_METHOD(recorded_buffer, "a fence whose work failed is an error") {
  const fence done = fence::share(fd.get()).value();
  CHECK(done.wait().value());
  system.report_failed_fence(ETIMEDOUT);
  const auto failed = done.wait();
  REQUIRE(fails(failed, errc::driver, {"fence"}));
  CHECK(failed.error().driver_code() == ETIMEDOUT);
}

TEST_CASE("a release callback runs once, after the last view and mapping, when the fd is closed") {
  const int before = open_fds();
  std::vector<int> fds_at_release;
  auto root =
      import_bytes(buffer_of({1, 2, 3, 4}), 4, {.on_release = [&] { fds_at_release.push_back(open_fds()); }}).value();
  auto tail = slice<0>(root, 2, 2).value();
  auto mapped = map(tail, access::read).value();
  root = {};
  CHECK(values_of(tail) == byte_list{3, 4});
  tail = {};
  CHECK(mapped(1) == 4);
  CHECK(fds_at_release.empty());
  REQUIRE(succeeds(mapped.end()));
  CHECK(fds_at_release == std::vector{before});
}

TEST_CASE_METHOD(recorded_buffer, "a release callback waits for the fence that a use ended with") {
  calls before_release;
  auto tensor = import_bytes(buffer, 4, {.on_release = [&] { before_release = system.take(); }}).value();
  REQUIRE(succeeds(use(tensor, access::read).value().end(make_fence(false))));
  REQUIRE(succeeds(tensor.unbind()));
  CHECK(before_release == calls{"poll in", "attach READ", "poll out"});
}

}  // namespace
}  // namespace haft::test::buffer_test
