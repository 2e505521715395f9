// Copies, fills and mappings that give events, and pinned memory.
#include "fixture.hpp"
#include "support/values.hpp"

#include <optional>
#include <thread>

namespace haft::test::async_test {
namespace {

using floats = std::vector<float>;
using row = dense<4>;

/// How often haft has waited for the device since the last time.
std::size_t waits(gl_watch& watch) {
  const auto counts = watch.take();
  return counts.finishes + counts.client_waits + counts.maps_of_queued_buffers;
}

TEST_CASE("a frame goes up, is converted and comes back with no wait until its event") {
  gles_fixture gl;
  const allocator memory = GENERATE(false, true) ? gles::pinned(gl.context) : allocator{};
  const auto frame = allocate<std::uint8_t>(dense<2, 3>{}, {.allocator = memory}).value();
  const auto scores = allocate<float>(dense<3, 2>{}, {.allocator = memory}).value();
  const auto input = gl.make<float>(dense<3, 2>{});
  const auto output = gl.make<float>(dense<3, 2>{});
  write_ramp(frame, 1);
  gl.watch.is_slow = true;

  const gles::event sent = gles::copy_async(permute<1, 0>(frame), input, affine{.scale = 2.F}).value();
  const gles::event moved = gles::copy_async(flip<0>(input), output, sent).value();
  const gles::event filled = gles::fill_async(index<0>(output, 1).value(), -1, {sent, moved}).value();
  const gles::event read = gles::copy_async(output, scores, filled.get()).value();
  CHECK_FALSE(read.is_complete().value());
  CHECK(waits(gl.watch) == 0);
  CHECK(succeeds(read.wait()));
  CHECK(values_of(scores) == floats{6, 12, -1, -1, 2, 8});
}

TEST_CASE("a download arrives by whichever call first sees it complete") {
  const gles_fixture gl;
  const auto source = gl.make<float>(row{});
  const auto other = gl.make<float>(row{});
  write_ramp(source, 1);
  floats values(8);
  const auto every_second = borrow(values, strided_nd<1>{{4}, {2}}).value();
  gl.watch.is_slow = true;
  const gles::event done = gles::copy_async(source, every_second).value();
  CHECK(succeeds(fill(source, 0)));

  SECTION("a wait for a later event") { CHECK(succeeds(gl.context.mark().value().share().value().wait())); }
  SECTION("finish") { CHECK(succeeds(gl.context.finish())); }
  SECTION("is_complete") {
    glFinish();
    CHECK(done.is_complete().value());
  }
  SECTION("an upload of the same memory") {
    CHECK(succeeds(gles::copy_async(every_second, other, done)));
    CHECK(values_of(other) == floats{1, 2, 3, 4});
  }
  CHECK(values == floats{1, 0, 2, 0, 3, 0, 4, 0});
}

TEST_CASE("a download that cannot be delivered fails its event, whichever call met the failure") {
  const gles_fixture gl;
  const auto source = gl.make<float>(row{});
  const auto here = allocate<float>(row{}).value();
  const gles::event before = gl.context.mark().value();
  gl.watch.is_slow = true;
  const gles::event done = gles::copy_async(source, here).value();
  gl.watch.fail_next = "glMapBufferRange";
  CHECK(fails(gl.context.finish(), errc::out_of_memory, {"glMapBufferRange"}));
  CHECK(fails(done.wait(), errc::out_of_memory));
  CHECK(fails(done.is_complete(), errc::out_of_memory));
  CHECK(succeeds(before.wait()));
}

TEST_CASE("an asynchronous copy keeps the host's memory, and its callback waits for the values") {
  const gles_fixture gl;
  const auto source = gl.make<float>(row{});
  write_ramp(source, 1);
  floats values(4);
  floats seen;
  auto imported = import_memory<float>(values, row{}, {.on_release = [&] { seen = values; }}).value();
  gl.watch.is_slow = true;
  const gles::event done = gles::copy_async(source, imported).value();
  imported = {};
  CHECK(seen.empty());
  CHECK(succeeds(done.wait()));
  CHECK(succeeds(gl.context.finish()));
  CHECK(seen == floats{1, 2, 3, 4});
}

TEST_CASE("an import with no callback has its values when it ends, even on a thread without the context") {
  const gles_fixture gl;
  const auto source = gl.make<float>(row{});
  write_ramp(source, 1);
  floats values(4);
  auto imported = import_memory<float>(values, row{}).value();
  gl.watch.is_slow = true;
  CHECK(succeeds(gles::copy_async(source, imported)));
  std::thread([&] { imported = {}; }).join();
  CHECK(values == floats{1, 2, 3, 4});
}

TEST_CASE("an event's callback runs in a later call, and never makes that call wait") {
  gles_fixture gl;
  const auto line = gl.make<float>(row{});
  int runs = 0;
  gl.watch.is_slow = true;
  const gles::event done = gles::fill_async(line, 1).value();
  CHECK(succeeds(done.on_complete([&] { ++runs; })));
  CHECK(succeeds(fill(line, 2)));
  CHECK(runs == 0);
  CHECK(waits(gl.watch) == 0);
  glFinish();
  CHECK(succeeds(fill(line, 3)));
  CHECK(runs == 1);
  CHECK(succeeds(gles::event{}.on_complete([&] { ++runs; })));
  CHECK(runs == 2);
}

TEST_CASE("an event's callback has run once the event is seen complete, and may destroy it") {
  const gles_fixture gl;
  const auto line = gl.make<float>(row{});
  gles::event done = gles::fill_async(line, 1).value();
  gl.watch.is_slow = true;
  CHECK(succeeds(done.on_complete([&] { done = {}; })));
  SECTION("by wait") { CHECK(succeeds(done.wait())); }
  SECTION("by is_complete") {
    glFinish();
    CHECK(done.is_complete().value());
  }
  SECTION("by a call that follows it") {
    glFinish();
    CHECK(succeeds(gles::fill_async(line, 2, done)));
  }
  CHECK_FALSE(done);
}

TEST_CASE("the end of a scope waits for a callback that owns the context") {
  const strict_watch watch;
  bool has_run = false;
  {
    const gles::context gpu = open_gles();
    const auto current = gpu.make_current().value();
    auto line = allocate<float, gles::buffer>(gpu, row{}).value();
    watch.is_slow = true;
    const gles::event done = gles::fill_async(line, 1).value();
    done.on_complete([&has_run, kept = std::move(line)] { has_run = true; }).value();
  }
  CHECK(has_run);
}

TEST_CASE("a wait that returns an earlier error has still delivered the download") {
  const gles_fixture gl;
  const auto source = gl.make<float>(row{});
  write_ramp(source, 1);
  floats values(4);
  gl.watch.is_slow = true;
  const gles::event done = gles::copy_async(source, borrow(values, row{}).value()).value();
  gl.watch.out_of_memory = true;
  CHECK(fails(GENERATE(false, true) ? done.wait() : gl.context.finish(), errc::out_of_memory, {"before this one"}));
  CHECK(values == floats{1, 2, 3, 4});
}

TEST_CASE("downloads into parts of one host tensor do not wait for each other") {
  gles_fixture gl;
  const auto source = gl.make<float>(dense<2, 2>{});
  const auto whole = allocate<float>(dense<2, 4>{}).value();
  write_ramp(source, 1);
  gl.watch.take();
  gl.watch.is_slow = true;
  for (const std::int64_t first : {0, 2})
    CHECK(succeeds(gles::copy_async(source, slice(whole, {0, first}, {2, 2}).value())));
  CHECK(waits(gl.watch) == 0);
  CHECK(succeeds(gl.context.finish()));
  CHECK(values_of(whole) == floats{1, 2, 1, 2, 3, 4, 3, 4});
}

TEST_CASE("an upload of ordinary memory is read only after the events that are not haft's own") {
  gles_fixture gl;
  const auto line = gl.make<float>(row{});
  const bool is_pinned = GENERATE(false, true);
  const auto sent = allocate<float>(row{}, {.allocator = is_pinned ? gles::pinned(gl.context) : allocator{}}).value();
  write_ramp(sent);
  const gles::event theirs = gl.context.adopt(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
  CHECK(succeeds(gles::copy_async(sent, line, theirs)));
  CHECK(waits(gl.watch) == (is_pinned ? 0 : 1));
}

TEST_CASE("a barrier makes the queue wait for each event that is not haft's own, and does not block") {
  gles_fixture gl;
  const gles::event first = gl.context.adopt(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
  const gles::event second = gl.context.adopt(glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0));
  const gles::event own = gl.context.mark().value();
  gl.watch.take();
  CHECK(succeeds(gl.context.barrier({first, own, gles::event{}, second.get()})));
  const auto counts = gl.watch.take();
  CHECK(counts.server_waits == 2);
  CHECK(counts.client_waits + counts.finishes == 0);
}

TEST_CASE("a pending mapping outlasts a wait on a thread without the context") {
  const gles_fixture gl;
  const auto line = gl.make<float>(row{});
  write_ramp(line);
  auto pending = gles::map_async(line, access::read).value();
  verdict refused{};
  std::thread([&] { refused = fails(pending.wait(), errc::invalid_state, {"no EGL context"}); }).join();
  CHECK(refused);
  CHECK(pending.wait().value()(3) == 3);
}

TEST_CASE("a mapping begins and ends with events, and one that is dropped changes nothing") {
  gles_fixture gl;
  const auto line = gl.make<float>(row{});
  const gles::event filled = gles::fill_async(line, 5).value();
  gl.watch.is_slow = true;
  static_cast<void>(gles::map_async(line, access::write).value());
  auto pending = gles::map_async(line, access::read_write, filled).value();
  CHECK(fails(gles::fill_async(line, 0), errc::busy));
  CHECK(waits(gl.watch) == 0);

  auto mapped = pending.wait().value();
  mapped(1) += 2;
  CHECK(succeeds(gles::unmap_async(gl.context, mapped).value().wait()));
  CHECK(contents_of<float>(use(line, access::read).value().native(), 4) == floats{5, 7, 5, 5});
}

TEST_CASE("pinned memory crosses the bus by one command, and outlives its context") {
  strict_watch watch;
  watch.has_no_extensions = GENERATE(false, true);
  tensor<float, row, owned> kept;
  {
    const gles::context gpu = open_gles();
    const auto current = gpu.make_current().value();
    const auto sent = allocate<float>(row{}, {.allocator = gles::pinned(gpu)}).value();
    kept = allocate<float>(row{}, {.allocator = gles::pinned(gpu)}).value();
    const auto line = allocate<float, gles::buffer>(gpu, row{}).value();
    write_ramp(sent, 1);
    watch.take();
    CHECK(succeeds(copy(sent, line)));
    CHECK(succeeds(copy(line, kept)));
    CHECK((watch.take().maps == 0) != watch.has_no_extensions);  // without GL_EXT_buffer_storage it is ordinary memory
  }
  CHECK(values_of(kept) == floats{1, 2, 3, 4});
  CHECK(watch.buffers.size() == (watch.has_no_extensions ? 0 : 1));
}

TEST_CASE("an asynchronous call says so if no shader of haft's can run") {
  const gles_fixture gl;
  const auto line = gl.make<float>(row{});
  {
    const compute_program deleted("#version 310 es\nlayout(local_size_x = 1) in;\nvoid main() {}");
    glUseProgram(deleted.name());
  }
  CHECK(fails(gles::fill_async(line, 1), errc::unsupported, {"current program", "blocking"}));
  CHECK(succeeds(fill(line, 1)));
}

}  // namespace
}  // namespace haft::test::async_test
